import { isDeepStrictEqual } from 'node:util';
import { newId } from '../../journal/history.ts';
import type { Batch, Journal, Operation } from '../../journal/record.ts';
import { HISTORY_LENGTH, readJournal } from '../../journal/store.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import { listOf } from '../../model/wording.ts';
import type { Seen } from '../read-unlocked.ts';
import { proposal, type Session } from '../session.ts';
import type { Job } from '../submission.ts';

// A command that is given again goes on where it stopped. That matters most for a relative size, such as +10Gi.

export const hasGoal = (operation: Operation | undefined, goal: Goal): operation is Operation =>
  operation !== undefined && isDeepStrictEqual(operation.goal, JSON.parse(JSON.stringify(goal)));

const isRelative = ({ size }: Goal): boolean => size !== undefined && !('to' in size);

export const newBatch = (goal: Goal): Batch => ({
  id: newId(),
  startedAt: new Date().toISOString(),
  members: isRelative(goal) ? [] : undefined,
});

/** The operations of a batch share its list, which is whole before the first of them is stored. */
export function enlist(batch: Batch | undefined, { namespace, name }: Journal): void {
  const key = setKey(namespace, name);
  if (!batch?.members?.includes(key)) batch?.members?.push(key);
}

/** Whether a StatefulSet has had the batch's goal: from the batch, or by itself since that began. */
export const isServed = ({ history }: Journal, goal: Goal, batch: Batch): boolean =>
  history.some(
    (each) =>
      each.state === 'done' && hasGoal(each, goal) && (each.batch?.id === batch.id || each.startedAt > batch.startedAt),
  );

function lags(journal: Journal, goal: Goal, batch: Batch): boolean {
  const { namespace, name, history } = journal;
  const hasForgotten =
    history.length >= HISTORY_LENGTH && history.every(({ startedAt }) => startedAt > batch.startedAt);
  return (batch.members ?? []).includes(setKey(namespace, name)) && !isServed(journal, goal, batch) && !hasForgotten;
}

/** The batch that this goal has begun on these StatefulSets, and not got through. */
export function unfinishedBatch(journals: Journal[], goal: Goal): Batch | undefined {
  const open = journals.map(({ operation }) => operation).find((each) => hasGoal(each, goal) && each.batch);
  if (open) return open.batch;
  // It has stopped between two StatefulSets, or at one whose operation is closed.
  const closed = journals.flatMap(({ history }) => history);
  const latest = closed
    .filter((each) => each.batch?.members && hasGoal(each, goal))
    .sort((a, b) => b.startedAt.localeCompare(a.startedAt))[0]?.batch;
  if (!latest || closed.some(({ batch }) => batch?.id === latest.id && batch.givenUp)) return undefined;
  return journals.some((journal) => lags(journal, goal, latest)) ? latest : undefined;
}

/** For `abandon` of a StatefulSet whose own part is closed, in a batch that hasn't got through. */
export async function batchJob({ cluster }: Session, { journal, basis }: Seen): Promise<Job | undefined> {
  const { goal, batch } = journal.history.findLast((each) => each.batch?.members) ?? {};
  if (!goal || !batch?.members) return undefined;
  const members = batch.members
    .map((key) => key.split('/'))
    .map(([namespace = '', name = '']) => ({ namespace, name }));
  const journals = await Promise.all(members.map(async (set) => (await readJournal(cluster, set)).journal));
  if (unfinishedBatch(journals, goal)?.id !== batch.id) return undefined;
  const behind = journals.filter((each) => lags(each, goal, batch)).map(({ name }) => name);
  const message = `The ${goal.command} of many StatefulSets begun at ${batch.startedAt} is given up, without ${listOf(behind)}. The same command will begin anew.`;
  const findings: Finding[] = [{ id: 'abandons', severity: 'info', message, fix: '' }];
  return { result: proposal(journal, { findings }), order: { to: 'give-up-batch', basis } };
}

/** The aim of this same relative resize, if the cluster refused it last time. Some claims may have grown all the same. */
export function earlierAim({ history }: Journal, goal: Goal): string | undefined {
  const last = history.at(-1);
  return isRelative(goal) && hasGoal(last, goal) && last.state === 'failed' && !last.batch?.givenUp
    ? last.plan.size
    : undefined;
}
