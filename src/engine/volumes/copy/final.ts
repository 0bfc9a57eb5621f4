import { NO_POD_PREFIX } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { count } from '../../../model/wording.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { leastSecondsFor } from '../../../mover/spec/copy-time.ts';
import { SIGNAL } from '../../../mover/spec/names.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import { TurnAborted } from '../../context/errors.ts';
import type { Run, WaitResult } from '../../context/run.ts';
import { ensureFenced } from '../fence.ts';
import { boundVolumeOf, readEndpoints } from '../staging/endpoints.ts';
import { routeFinder, type Route } from '../staging/route.ts';
import { copiedVolumesOf, type CopiedVolume } from './lookups.ts';
import { ProgressEvents, progressKeyOf } from './progress.ts';
import { readMovers } from './remove.ts';
import { MoverSupervisor, type MoverState } from './supervisor.ts';

/** Poll quickly for this long. For a longer copy, the time saved isn't worth so many requests. */
const EAGER_MS = 15_000;

/** Estimates from this pass's rate once it has one, and until then from the rates of the earlier passes. */
function leastSecondsLeft(report: MoverReport): number {
  const { phase, backlog, bytesTotal: bytes = 0, filesTotal: files = 0, largeTotal: large = 0 } = report;
  if (phase !== 'copying') return 0;
  if (report.phaseSeconds >= 2 && report.bytesPerSecond) return (bytes - report.bytesDone) / report.bytesPerSecond / 2;
  const isMeasured = backlog && backlog.fileRate + backlog.writeRate + backlog.scanRate > 0;
  return isMeasured ? leastSecondsFor(backlog, { bytes, files, large }) - report.phaseSeconds : 0;
}

/**
 * Makes the new volumes equal to the old ones while the replica is held and stopped. Until a PVC is deleted, any pod
 * can mount it and write to it unnoticed. So a final pass is trusted only if this process saw it end.
 */
export async function ensureFinalCopy(
  run: Run,
  replica: ReplicaPlan,
  foresee: (seconds: number) => void,
): Promise<void> {
  const hold = encodeURIComponent(recordOf(run.operation, replica).holdId ?? '');
  // There is no pod to hold, so the PVC is fenced as soon as its mover has it mounted. No new pod is scheduled with it then.
  const fencesEarly = !isStatefulSet(replica.name) && hold.startsWith(NO_POD_PREFIX);
  const watched = new Set<CopiedVolume>();
  const pending = new Map(
    copiedVolumesOf(replica).map((volume) => [volume, new MoverSupervisor(run, replica, { kind: 'final', hold })]),
  );
  const findRoute = routeFinder(run, replica);
  const events = new ProgressEvents(run, replica.name);

  async function advance(
    volume: CopiedVolume,
    supervisor: MoverSupervisor,
    finding: Promise<Route>,
  ): Promise<MoverState> {
    const [{ staging, ...old }, route, movers] = await Promise.all([
      readEndpoints(run, replica, volume, fencesEarly),
      finding,
      readMovers(run, volume.claim),
    ]);
    if (
      !staging ||
      staging.metadata.deletionTimestamp ||
      !old.swap.newVolume ||
      boundVolumeOf(staging) !== old.swap.newVolume
    ) {
      throw new Problem('failed', `The new volume for ${volume.claim} was deleted or replaced during the copy.`, {
        id: 'claim-changed',
      });
    }
    if (old.claim.metadata.deletionTimestamp && !movers.source?.spec.nodeName)
      throw new TurnAborted(
        `The mover pod of ${volume.claim} has stopped, so the run will put the PVC back and try again.`,
      );
    const state = await supervisor.advance({ ...old, staging }, route, movers);

    if ('report' in state && state.report.phase === 'done' && state.report.holdId === hold) {
      if (!watched.has(volume) && movers.source?.metadata.annotations?.[SIGNAL]?.startsWith('final ')) {
        throw new TurnAborted(
          `The run was interrupted after the final copy of ${volume.claim}, which may have changed since, so the run will try ${replica.name} again.`,
        );
      }
      const { verifiedBytes, readBytes, writtenBytes } = state.report;
      Object.assign(old.swap, { verifiedBytes, readBytes, writtenBytes });
      pending.delete(volume);
    }
    const isRunning = movers.source?.status?.phase === 'Running' && !movers.source.metadata.deletionTimestamp;
    if (fencesEarly && !old.claim.metadata.deletionTimestamp && (isRunning || !pending.has(volume)))
      await ensureFenced(run, replica, { plan: volume, record: old.swap });
    watched.add(volume);
    return state;
  }

  async function look(until: number): Promise<WaitResult<undefined>> {
    const finding = findRoute();
    const states = await Promise.all([...pending].map(([volume, supervisor]) => advance(volume, supervisor, finding)));
    if (pending.size === 0 || performance.now() > until) return { done: undefined };
    const reports = states
      .flatMap((state) => ('report' in state ? [state.report] : []))
      .filter((report) => report.holdId === hold);
    const changed = reports.reduce((total, { filesTotal = 0 }) => total + filesTotal, 0);
    if (changed > 0) events.step('final-copy', `${count(changed, 'file')} to check`);
    events.progress(reports);
    foresee(Math.max(0, ...reports.map(leastSecondsLeft)));
    const waiting = states.find((state) => 'wait' in state);
    return {
      ...(waiting ?? { wait: { reason: 'the final copy', isForCopy: true } }),
      progress: progressKeyOf(reports),
    };
  }

  if (pending.size > 0) events.step('final-copy');
  const eagerUntil = performance.now() + EAGER_MS;
  if (pending.size > 0) await run.until(replica.name, () => look(eagerUntil), { everyMs: 80 });
  if (pending.size > 0) await run.until(replica.name, () => look(Infinity), { everyMs: 500 });
}
