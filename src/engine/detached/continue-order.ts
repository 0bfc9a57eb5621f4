import { isHeldAs } from '../../journal/holder.ts';
import { awaitUnlocked } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import { parseJournal } from '../../journal/parse.ts';
import { isUnsettled } from '../../journal/progress.ts';
import type { Journal, Operation } from '../../journal/record.ts';
import { isSealed } from '../../journal/seal.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournalMap } from '../../journal/store.ts';
import { CLAIMS, LEASES, VOLUMES } from '../../kube/kinds.ts';
import { pluginCommand } from '../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { STOP } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import type { PlanPrecondition } from '../../planning/read-unlocked.ts';
import { addressOf, type Session } from '../../planning/session.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import { underLock } from '../context/under-lock.ts';
import { carryOut } from '../execution/carry-out.ts';
import { adviseCleanup, observeOutcome } from '../operation/observe-outcome.ts';
import { operationProgressOf } from '../operation/report.ts';
import { restoreService } from '../operation/unwind.ts';
import { withRun } from '../operation/with-run.ts';

export type RunnerSession = Session & Required<Pick<Session, 'runner'>>;

/** How far an order has come. */
export interface OrderState {
  basis: PlanPrecondition;
  /** Absent until this runner has written it. */
  journal?: Journal;
  /** The order's operation, finished or not. Absent until this runner has written the journal. */
  operation?: Operation;
}

export const tamperedWith = (session: Session, { namespace, name }: PlanPrecondition): Problem =>
  new Problem(
    'busy',
    `Someone else has worked on ${namespace}/${name} or edited its journal, so the runner Job won't act on it.`,
    {
      id: 'plan-outdated',
      fix: `To see its current state:\n${pluginCommand(addressOf(session, namespace), 'status', name)}`,
    },
  );

/** Throws unless the journal is as the user saw it, or as this runner left it. */
export async function readOrderState(session: RunnerSession, { basis, operationId }: WorkOrder): Promise<OrderState> {
  const { cluster, runner } = session;
  const { namespace, name } = basis;
  const lease = await cluster.get(LEASES, journalMetadata(namespace, name));
  // An earlier pod of this runner can't write any more, now that this pod is the leader.
  const isKnownDead = isHeldAs(lease, runner.who) || lease?.spec.renewTime === basis.staleLease?.spec.renewTime;
  const staleLease = isKnownDead ? lease : await awaitUnlocked(cluster, basis, session);
  const configMap = await readJournalMap(cluster, basis);
  const journalVersion = configMap?.metadata.resourceVersion;
  if (journalVersion === basis.journalVersion) return { basis: { ...basis, staleLease } };
  if (!configMap || !isSealed(configMap, runner.sealKey)) throw tamperedWith(session, basis);
  const journal = parseJournal(configMap);
  const operation = [journal.operation, ...journal.history].find((each) => each && each.id === operationId);
  return { basis: { namespace, name, staleLease, journalVersion }, journal, operation };
}

/**
 * Reports an operation that was closed just before the previous pod died. It takes the lock to remove that pod's Lease.
 */
function reportFinished(
  session: Session,
  basis: PlanPrecondition,
  operation: Operation,
  result: SetResult,
): Promise<void> {
  return underLock(session, basis, async () => {
    Object.assign(result, operationProgressOf(operation));
    await observeOutcome(
      { session, settings: settingsFrom(session.given, operation.settings), result },
      operation,
      'succeeded',
    );
    if (operation.state === 'failed') {
      throw new Problem(
        'failed',
        'The operation has failed and cannot be resumed. The runner Job died before it could report why.',
        {
          fix: `To see its current state:\n${pluginCommand(addressOf(session, basis.namespace), 'status', basis.name)}`,
        },
      );
    }
    result.outcome = 'done';
    adviseCleanup({ session, result });
  });
}

/** Throws if `stop` was requested, and the previous pod died before it could stop. */
export function requireNotStopped({ runner }: RunnerSession, { basis: { staleLease } }: OrderState): void {
  const asker = isHeldAs(staleLease, runner.who) ? staleLease?.metadata.annotations?.[STOP] : undefined;
  if (asker !== undefined) throw new Problem('interrupted', `Stopped by ${asker}.`);
}

/** Removes from a cleanup order what an earlier pod has already deleted. A cleanup has no journal to record that. */
export async function withoutDeleted({ cluster }: Session, order: WorkOrder): Promise<WorkOrder> {
  if (order.to !== 'clean-up') return order;
  const left = await inParallel(order.disposals, REQUESTS_AT_ONCE, async ({ volume, claim, snapshot }) =>
    Boolean(
      snapshot ??
      (volume ? await cluster.get(VOLUMES, volume.metadata) : claim && (await cluster.get(CLAIMS, claim.metadata))),
    ),
  );
  return { ...order, disposals: order.disposals.filter((_, index) => left[index]) };
}

/** Does what is left of an order. */
export function continueOrder(
  session: Session,
  order: WorkOrder,
  { basis, operation }: OrderState,
  result: SetResult,
): Promise<void> {
  if (operation?.finishedAt) return reportFinished(session, basis, operation, result);
  const hasBegun = operation && (order.to === 'begin' || order.to === 'roll-back');
  return carryOut(session, hasBegun ? { to: 'resume', basis } : { ...order, basis }, result);
}

/**
 * Brings a stopped replica back before a failing runner exits. Resolves to this runner's unfinished operation, if any.
 */
export async function bringBackAfterFailure(
  session: RunnerSession,
  order: WorkOrder,
  result: SetResult,
): Promise<Operation | undefined> {
  const { basis, journal } = await readOrderState(session, order);
  let operation = journal?.operation;
  if (!basis.staleLease && !(operation && (isUnsettled(operation) || operation.cordons))) return operation;
  await underLock(session, basis, async (locked) => {
    operation = journal && locked.journal.operation;
    if (!operation) return;
    await withRun(
      { session, locked, settings: settingsFrom(session.given, operation.settings), result, triesOnce: true },
      operation,
      async (run) => {
        await restoreService(run);
        await run.save();
      },
    );
    Object.assign(result, operationProgressOf(operation));
  });
  return operation;
}
