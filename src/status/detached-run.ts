import type { Journal } from '../journal/record.ts';
import type { RunnerReport } from '../journal/run-report.ts';
import { hasClosed } from '../model/change-window.ts';

/** A runner reports on the StatefulSet that it works on every 10 seconds. This allows for its pod to be replaced. */
const LONGEST_SILENCE_MS = 120_000;

/** Whether a runner has yet to finish with a StatefulSet. It reports on one that is queued only once. */
export function isPending(
  { ending, phase, before, after, at }: RunnerReport,
  journal: Journal | undefined,
  now: number,
): boolean {
  if (ending) return false;
  if (phase === 'running') return now - at < LONGEST_SILENCE_MS;
  const window = before.terms?.window;
  const isCopiedAhead = after?.outcome === 'waiting' && window?.startAt !== undefined;
  // The runner does nothing to a StatefulSet that someone else has worked on meanwhile.
  const wasOvertaken = journal?.history.some(({ finishedAt = '' }) => Date.parse(finishedAt) > at);
  return (!after || isCopiedAhead) && !hasClosed(window, now) && !wasOvertaken;
}
