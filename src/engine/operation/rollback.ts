import { beginOperation, closeOperation, hasChangedNothing, newOperation } from '../../journal/history.ts';
import { midTurn } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { rollbackTargetOf } from '../../journal/rollback-target.ts';
import type { Goal } from '../../model/goal.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { SetResult } from '../../model/outcome.ts';
import { failedCheck } from '../../model/problem.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { planRollback, rollbackSettings, type PlannedRollback } from '../../planning/commands/rollback.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import { underLock, type EngineSession } from '../context/under-lock.ts';
import { allowRecovery } from '../replica/steps/profile.ts';
import { placementOf } from '../temporary/pin.ts';
import { withRecoveryAdvice } from './report.ts';
import { requireAsReviewed, requireNoMoreTurns } from './reviewed.ts';
import { operate } from './run.ts';
import { unwind } from './unwind.ts';
import { withRun, type RunContext } from './with-run.ts';

/** Unwinds the unfinished operation, then plans the rollback again from the cluster's new state. */
async function unwindAndReplan(
  context: RunContext,
  open: Operation,
  target: Operation,
  goal: Goal,
): Promise<PlannedRollback> {
  const { session, locked } = context;
  const size = goal.size?.to;
  Object.assign(open, { undoing: { discardWrites: goal.discardWrites ?? false, size }, abandoning: undefined });
  try {
    const [restarted] = midTurn(open);
    const replan = (): Promise<PlannedRollback> => planRollback(session, locked.journal, target, goal);
    await withRun(context, open, unwind);
    let undoing = await replan();
    if (restarted && undoing.findings.some(({ id, severity }) => severity === 'error' && id.startsWith('app-'))) {
      await withRun(context, open, (run) => allowRecovery(run, restarted));
      undoing = await replan();
    }
    const refusal = undoing.findings.find(({ severity }) => severity === 'error');
    if (refusal) throw failedCheck(refusal, `The rollback can't continue. ${refusal.message}`);
    return undoing;
  } catch (error) {
    throw withRecoveryAdvice(error, session, open);
  }
}

/**
 * Copies from the unwound operation to its rollback: the operator's pause, an unfinished --pin, and downtime that is
 * still being counted.
 */
function inherit(operation: Operation, open: Operation, before: Operation['replicas'], manifest?: StatefulSet): void {
  if (open.paused) operation.paused = { ...open.paused, waitingIn: undefined };
  operation.onDelete = open.onDelete;
  if (open.pin && open.pin.stage !== 'done' && manifest) {
    operation.pin = { ...open.pin, placement: placementOf(manifest.spec.template.spec ?? {}) };
  }
  for (const [name, record] of Object.entries(operation.replicas)) {
    const { stoppedAt, downtimeSeconds = 0 } = open.replicas[name] ?? {};
    Object.assign(record, { stoppedAt, downtimeSeconds: downtimeSeconds - (before[name]?.downtimeSeconds ?? 0) });
  }
}

export function rollBack(session: EngineSession, order: WorkOrderTo<'roll-back'>, result: SetResult): Promise<void> {
  return underLock(session, order.basis, async (locked) => {
    if (!locked.journal.operation) await requireAsReviewed(session, order.plan, order.goal);
    const { journal } = locked;
    const [open, target] = [journal.operation, rollbackTargetOf(journal, order.goal.discardWrites)];
    if (!target) return;
    const context = { session, locked, settings: rollbackSettings(session, target), result };
    const before = structuredClone(open?.replicas ?? {});
    const { plan, manifest, next } = open
      ? await unwindAndReplan(context, open, target, order.goal)
      : { ...order, next: result.next };
    if (session.given.isReviewed && open) requireNoMoreTurns(order.plan, plan);
    const { operationId: id, startedBy } = order;
    const operation = { ...newOperation(order.goal, context.settings, plan), id, startedBy };
    if (open) inherit(operation, open, before, manifest);
    // Cancelling a --prepare changes nothing, so the next rollback should reach the operation before it.
    if (open === target && open.prepares && hasChangedNothing(open)) open.traceless = operation.traceless = true;
    if (target.batch) target.batch.givenUp = true;
    if (target.state !== 'done' && target.state !== 'undone') target.hadFailed = true;
    if (isStatefulSet(journal.name)) journal.savedManifest = manifest ?? journal.savedManifest;
    closeOperation(journal, 'undone');
    target.state = 'undone';
    beginOperation(journal, operation);
    result.next = next;
    await operate(context, operation);
  });
}
