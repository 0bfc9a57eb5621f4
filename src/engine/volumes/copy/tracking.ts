import type { Pod } from '../../../model/objects.ts';
import { TRACKER } from '../../../mover/spec/names.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import type { Run } from '../../context/run.ts';

/** What the container runtime said, if it can't start a source's tracker. That keeps the mover itself from starting. */
export function trackerStartFailure(source: Pod | undefined): string | undefined {
  // If the mover has already started, a failed tracker only means that writes are no longer traced.
  if (source?.status?.containerStatuses?.some(({ state }) => state?.running ?? state?.terminated)) return undefined;
  const { state, lastState } = source?.status?.initContainerStatuses?.find(({ name }) => name === TRACKER) ?? {};
  const failed = [state?.waiting, state?.terminated, lastState?.terminated].find((each) =>
    /^(Create|Run)ContainerError$|^StartError$/.test(each?.reason ?? ''),
  );
  return failed && (failed.message ?? failed.reason);
}

const warned = new WeakMap<Run['operation'], Set<string>>();

/** Says each reason once for each PVC. */
export function warnUntracked(run: Run, claim: string, reason: string): void {
  const message = `Writes to ${claim} are not tracked: ${reason}. The final pass reads every changed file whole.`;
  const fix = 'The estimate and --max-downtime allow for that.';
  const said = warned.get(run.operation) ?? new Set();
  if (said.has(message)) return;
  warned.set(run.operation, said.add(message));
  run.emit({ type: 'finding', finding: { id: 'writes-untracked', severity: 'warning', message, fix } });
}

/** Why a source that has caught up, or is in its final pass, can't skip blocks although it has a tracker. */
export const untrackedReason = ({ tracking, caughtUp, holdId }: MoverReport): string | undefined =>
  caughtUp || holdId ? tracking?.reason : undefined;
