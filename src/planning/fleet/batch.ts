import { isDeepStrictEqual } from 'node:util';
import { newId } from '../../journal/history.ts';
import type { Batch, Journal, Operation } from '../../journal/record.ts';
import { HISTORY_LENGTH, readJournal } from '../../journal/store.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import type { Plan } from '../../model/plan.ts';
import { listOf } from '../../model/wording.ts';
import { splitSetKey } from '../../model/workload.ts';
import type { JournalAtPlanning } from '../read-unlocked.ts';
import { proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';

// A batch is one command run on several StatefulSets. Running it again continues where it stopped, so that a relative
// size such as +10Gi is not added twice.

export const hasGoal = (operation: Operation | undefined, goal: Goal): operation is Operation =>
  operation !== undefined && isDeepStrictEqual(operation.goal, JSON.parse(JSON.stringify(goal)));

const isRelative = ({ volumes = [] }: Goal): boolean => volumes.some(({ size }) => size && !('to' in size));

export const newBatch = (goal: Goal): Batch => ({
  id: newId(),
  startedAt: new Date().toISOString(),
  members: isRelative(goal) ? [] : undefined,
});

/** All operations of a batch share one list of members, which is complete before the first operation is saved. */
export function addToBatch(batch: Batch | undefined, { namespace, name }: Journal): void {
  const key = setKey(namespace, name);
  if (!batch?.members?.includes(key)) batch?.members?.push(key);
}

/**
 * Whether a StatefulSet has reached the batch's goal, either in the batch or by a separate command since the batch
 * started.
 */
export const hasReachedGoal = ({ history }: Journal, goal: Goal, batch: Batch): boolean =>
  history.some(
    (each) =>
      each.state === 'done' && hasGoal(each, goal) && (each.batch?.id === batch.id || each.startedAt > batch.startedAt),
  );

function isBehind(journal: Journal, goal: Goal, batch: Batch): boolean {
  const { namespace, name, history } = journal;
  const isHistoryTruncated =
    history.length >= HISTORY_LENGTH && history.every(({ startedAt }) => startedAt > batch.startedAt);
  return (
    (batch.members ?? []).includes(setKey(namespace, name)) &&
    !hasReachedGoal(journal, goal, batch) &&
    !isHistoryTruncated
  );
}

/** The unfinished batch with this goal on these StatefulSets, if there is one. */
export function unfinishedBatch(journals: Journal[], goal: Goal): Batch | undefined {
  const open = journals.map(({ operation }) => operation).find((each) => hasGoal(each, goal) && each.batch);
  if (open) return open.batch;
  // No operation is open: the batch may have stopped between two StatefulSets, or at one whose operation is closed.
  const closed = journals.flatMap(({ history }) => history);
  const latest = closed
    .filter((each) => each.batch?.members && hasGoal(each, goal))
    .sort((a, b) => b.startedAt.localeCompare(a.startedAt))[0]?.batch;
  if (!latest || closed.some(({ batch }) => batch?.id === latest.id && batch.givenUp)) return undefined;
  return journals.some((journal) => isBehind(journal, goal, latest)) ? latest : undefined;
}

/** Plans `abandon` for a StatefulSet whose own operation is closed, but whose batch is unfinished. */
export async function planAbandonOfBatch(
  { cluster }: Session,
  { journal, basis }: JournalAtPlanning,
): Promise<PlannedChange | undefined> {
  const { goal, batch } = journal.history.findLast((each) => each.batch?.members) ?? {};
  if (!goal || !batch?.members) return undefined;
  const members = batch.members.map(splitSetKey);
  const journals = await Promise.all(members.map(async (set) => (await readJournal(cluster, set)).journal));
  if (unfinishedBatch(journals, goal)?.id !== batch.id) return undefined;
  const behind = journals.filter((each) => isBehind(each, goal, batch)).map(({ name }) => name);
  const message = `This abandons the ${goal.command} of several StatefulSets that was started at ${batch.startedAt}. Not done: ${listOf(behind)}. If you run that command again, it will start from the beginning.`;
  const findings: Finding[] = [{ id: 'abandons', severity: 'info', message, fix: '' }];
  return { result: proposedResult(journal, { findings }), order: { to: 'give-up-batch', basis } };
}

/** The plan of the same relative resize, if that failed last time. Some PVCs may have been expanded even so. */
export function earlierAttempt({ history }: Journal, goal: Goal): Plan | undefined {
  const last = history.at(-1);
  return isRelative(goal) && hasGoal(last, goal) && last.state === 'failed' && !last.batch?.givenUp
    ? last.plan
    : undefined;
}
