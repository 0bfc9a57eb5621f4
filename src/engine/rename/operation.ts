// A rename as an operation. It holds the locks of both names and is in both journals, so that either name finds it,
// and nothing else is done to either until it has ended.
import { beginOperation, closeOperation } from '../../journal/history.ts';
import { awaitUnlocked, LockLost } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import type { Journal, Operation } from '../../journal/record.ts';
import { readRenameState } from '../../journal/rename-mark.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournalMap } from '../../journal/store.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { LEASES } from '../../kube/kinds.ts';
import type { Lease } from '../../model/objects.ts';
import type { SetResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import { otherEndOf, transferOf, type RenamePlan, type RenameTarget } from '../../model/rename.ts';
import { unfinishedOperationError } from '../../planning/commands/unfinished.ts';
import { isNamespaceGone } from '../../planning/inventory/rename.ts';
import type { PlanPrecondition } from '../../planning/read-unlocked.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import type { Run } from '../context/run.ts';
import { underLock, withoutLock, type EngineSession, type Locked } from '../context/under-lock.ts';
import { updateWith } from '../context/updating.ts';
import { withRecoveryAdvice } from '../operation/report.ts';
import { withRun } from '../operation/with-run.ts';
import { describeOutcome, describeWhereDataIs } from './outcome.ts';
import { endRenameOutage, removeRemains, transferVolumes } from './transfer.ts';
import { ensureMarked } from './volumes.ts';

/** A holder's identity, without the part that differs between the two locks of one process. */
const processOf = (lease: Lease | undefined): string | undefined => lease?.spec.holderIdentity?.split(', run ')[0];

/** Takes the other name's lock. If the process that held this name's lock is known to be dead, there is no second wait. */
async function underOtherLock(
  session: EngineSession,
  own: PlanPrecondition,
  { namespace, name }: RenameTarget,
  work: (locked: Locked) => Promise<void>,
): Promise<void> {
  const { cluster } = session;
  const other = { namespace, name };
  if (await isNamespaceGone(cluster, namespace)) return work(withoutLock(session, other));
  const lease = await cluster.get(LEASES, journalMetadata(namespace, name));
  const staleLease =
    processOf(lease) === processOf(own.staleLease) ? lease : await awaitUnlocked(cluster, other, session);
  const journalVersion = (await readJournalMap(cluster, other))?.metadata.resourceVersion;
  await underLock({ ...session, watchdog: undefined, emit: () => {} }, { ...other, staleLease, journalVersion }, work);
}

const isOfRename = (operation: Operation | undefined, { id }: RenamePlan): operation is Operation =>
  operation?.plan.rename?.id === id;

/** Makes a copy of `operation` this journal's unfinished one, and returns the copy. A rollback closes its rename first. */
function enter(journal: Journal, operation: Operation, rename: RenamePlan): Operation {
  const { namespace, name, operation: open } = journal;
  const { isRebinding, outage } = open ?? operation;
  const own = { ...operation, isRebinding, outage, plan: { ...operation.plan, namespace, name } };
  if (open && Boolean(open.plan.undoes) === Boolean(own.plan.undoes)) return (journal.operation = own);
  if (open) {
    // The rollback takes over an outage that is still going on.
    own.outage = outage?.stoppedAt === undefined ? undefined : { ...outage, seconds: 0 };
    Object.assign(open, { isRebinding: undefined, hadFailed: true });
    closeOperation(journal, 'undone');
  }
  // The journal of one name may have been closed just before a crash.
  journal.history = journal.history.filter(({ id }) => id !== own.id);
  for (const earlier of journal.history)
    if (isOfRename(earlier, rename) && !earlier.plan.undoes) earlier.state = 'undone';
  beginOperation(journal, own);
  return own;
}

/**
 * Closes the other name's journal first. If the process dies between the two saves, this name's journal still has the
 * unfinished rename.
 */
async function close(
  both: Locked[],
  rename: RenamePlan,
  state: (operation: Operation) => 'done' | 'undone' | 'abandoned',
): Promise<void> {
  for (const { journal, save } of both.toReversed()) {
    if (!isOfRename(journal.operation, rename)) continue;
    journal.operation.isRebinding = undefined;
    closeOperation(journal, state(journal.operation));
    await save();
  }
}

async function explain(run: Run, session: EngineSession, rename: RenamePlan, error: unknown): Promise<Problem> {
  const { kind, message, details } = asProblem(error);
  const data = await describeWhereDataIs(run, rename).catch(() => 'No PV has been deleted.');
  return withRecoveryAdvice(new Problem(kind, message, { ...details, data }), session, run.operation);
}

async function operate(
  session: EngineSession,
  order: WorkOrderTo<'rename'>,
  [locked, other]: [Locked, Locked],
  result: SetResult,
): Promise<void> {
  const rename = order.operation.plan.rename as RenamePlan;
  const isBack = order.action === 'undo';
  const foreign = [locked, other]
    .map(({ journal }) => journal.operation)
    .find((open) => open && !isOfRename(open, rename));
  if (foreign) throw unfinishedOperationError(session, foreign);

  // The PVs are marked first, because a journal that they don't confirm could be neither resumed nor rolled back.
  const update = updateWith(locked.cluster);
  await ensureMarked(update, rename, isBack ? 'undoing' : 'renaming', order.action === 'begin');
  const operation = enter(locked.journal, order.operation, rename);
  const copy = enter(other.journal, operation, rename);
  async function save(): Promise<void> {
    await locked.save();
    Object.assign(copy, { isRebinding: operation.isRebinding, outage: operation.outage });
    await other.save();
  }

  const settings = settingsFrom(session.given, operation.settings);
  await withRun({ session, locked: { ...locked, save }, settings, result }, operation, async (run) => {
    try {
      // This --accept is never taken from the journal.
      await transferVolumes(run, rename, isBack, session.given.accept?.includes('replaces-data') ?? false);
      await ensureMarked(update, rename, isBack ? 'undone' : 'renamed');
      copy.outage = operation.outage;
      await close([locked, other], rename, () => (operation.abandoning && !isBack ? 'abandoned' : 'done'));
    } catch (error) {
      if (error instanceof LockLost && locked.lock.lost.aborted) throw error;
      // Report the original error. If the pods can't be started either, the watchdog and `resume` try again.
      await endRenameOutage(run.uninterruptible(), rename).catch(() => {});
      result.replicas = replicaResults(operation);
      throw await explain(run, session, rename, error);
    }
  });
  result.replicas = replicaResults(operation);
  Object.assign(result, await describeOutcome(session, rename, transferOf(rename, isBack), isBack));
}

export function carryOutRename(session: EngineSession, order: WorkOrderTo<'rename'>, result: SetResult): Promise<void> {
  const { basis, action } = order;
  const rename = order.operation.plan.rename as RenamePlan;
  return underLock(session, basis, async (locked) => {
    // An unconfirmed journal must not lead to any write in the other namespace.
    if (action === 'forget') await close([locked], rename, () => 'abandoned');
    else {
      await underOtherLock(session, basis, otherEndOf(rename, basis), async (other) => {
        if (action !== 'close') return operate(session, order, [locked, other], result);
        const isUndone = (await readRenameState(locked.cluster, rename)) === 'undone';
        await close([locked, other], rename, ({ plan }) =>
          isUndone === Boolean(plan.undoes) ? 'done' : isUndone ? 'undone' : 'abandoned',
        );
      });
    }
    result.outcome = 'done';
  });
}

export function removeOldName(
  session: EngineSession,
  { basis, rename }: WorkOrderTo<'remove-old-name'>,
  result: SetResult,
): Promise<void> {
  return underLock(session, basis, async (locked) => {
    await removeRemains(locked, basis, rename);
    result.outcome = 'done';
  });
}
