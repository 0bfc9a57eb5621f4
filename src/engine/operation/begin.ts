import { beginOperation, closeOperation, newOperation } from '../../journal/history.ts';
import { LockLost } from '../../journal/lock.ts';
import { isUnsettled } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { requireSet } from '../../kube/read.ts';
import type { SetResult } from '../../model/outcome.ts';
import { failedCheck, messageOf } from '../../model/problem.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { ApplicationReader } from '../../planning/inventory/application.ts';
import { ClusterStateReader } from '../../planning/inventory/cluster-state.ts';
import { planFor } from '../../planning/plan/planner.ts';
import { withPlannedSizes } from '../../planning/plan/sizes.ts';
import { review } from '../../planning/preflight/review.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import { underLock, type EngineSession } from '../context/under-lock.ts';
import { operate } from './run.ts';
import { tidy } from './tidy.ts';
import { restoreService } from './unwind.ts';
import { withRun, type RunContext } from './with-run.ts';

/**
 * Tries once to recover from the unfinished operation. A failure is only a warning, because nothing may block the
 * expansion of a full disk (safety rule 10).
 */
async function trySettle(context: RunContext, open: Operation): Promise<void> {
  const settings = { ...settingsFrom({}, open.settings), timeoutSeconds: context.settings.timeoutSeconds };
  await withRun({ ...context, settings, triesOnce: true }, open, async (run) => {
    try {
      await restoreService(run);
    } catch (error) {
      if (error instanceof LockLost) throw error;
      run.emit({
        type: 'finding',
        finding: { id: 'replica-held', severity: 'warning', message: messageOf(error), fix: '' },
      });
    }
  });
}

/** Plans again with the same target size. The first plan was made while a PVC or the StatefulSet was being replaced. */
async function planAgain({ session, locked, settings }: RunContext, shown: Operation): Promise<Operation> {
  const {
    plan: { namespace, name },
    id,
    startedBy,
    batch,
  } = shown;
  const goal = withPlannedSizes(shown.goal, shown.plan);
  const set = await requireSet({ cluster: session.cluster, namespace, name });
  const found = await new ClusterStateReader(session.cluster, goal, settings).snapshotOf(set);
  const planned = await new ApplicationReader(session.cluster, settings).plan(found, (snapshot) =>
    planFor(snapshot, goal, settings),
  );
  const { findings } = await review(session, { ...planned, goal, settings }, locked.journal);
  const refusal = findings.find(({ severity }) => severity === 'error');
  if (refusal) throw failedCheck(refusal, `The resize can't continue. ${refusal.message}`);
  return { ...newOperation(shown.goal, settings, planned.plan), id, startedBy, batch };
}

/** Starts a new operation. Only an emergency resize can start while another is unfinished, which is then parked. */
export function begin(session: EngineSession, order: WorkOrderTo<'begin'>, result: SetResult): Promise<void> {
  return underLock(session, order.basis, async (locked) => {
    const { journal } = locked;
    const open = journal.operation;
    // If the parked operation has paused the operator, this one must not unpause it.
    const pause = (journal.parked ?? open)?.paused && { pauseOwner: false, pauseDeployment: undefined };
    const context = { session, locked, settings: { ...settingsFrom(session.given), ...pause }, result };
    const needsRecovery = open !== undefined && isUnsettled(open);
    if (needsRecovery) await trySettle(context, open);
    const operation = needsRecovery ? await planAgain(context, order.operation) : order.operation;
    if (open && journal.parked) {
      // The open operation is an earlier emergency resize, and this one replaces it.
      await withRun(context, open, tidy);
      operation.paused = open.paused;
      closeOperation(journal, 'abandoned');
    }
    if (isStatefulSet(journal.name)) journal.savedManifest = order.manifest;
    beginOperation(journal, operation);
    await operate(context, operation);
  });
}
