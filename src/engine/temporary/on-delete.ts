// A StatefulSet that is created with a new pod template gets the update strategy OnDelete, so that we restart its pods
// and the controller doesn't.
import { STATEFULSETS } from '../../kube/kinds.ts';
import { readPods, readSet, refOf } from '../../kube/read.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { isRecord, valueAt } from '../../model/json.ts';
import { FIELD_MANAGER, FORMER_STRATEGY, hasUnfinishedRestarts } from '../../model/marks.ts';
import { lacksVolumes, rolloutOf } from '../../model/rollout.ts';
import { listOf } from '../../model/wording.ts';
import type { NextStep } from '../../planning/plan/owners/next-step.ts';
import { formerStrategyOf, successorOf } from '../../planning/plan/successor.ts';
import type { Run } from '../context/run.ts';

/** Records the change. It is made by creating the new StatefulSet. */
export async function noteOnDelete(run: Run): Promise<void> {
  const { operation } = run;
  const set = operation.plan.template?.set && !operation.onDelete ? await readSet(run) : undefined;
  if (!set || !hasUnfinishedRestarts(successorOf(set, operation.plan.template))) return;
  operation.onDelete = true;
  await run.save();
}

/** Puts the update strategy back, unless a deploy has set one meanwhile. The caller saves the journal. */
export async function restoreUpdateStrategy(run: Run): Promise<void> {
  if (!run.operation.onDelete) return;
  await run.update(STATEFULSETS, refOf(run, run.name), (set) => {
    if (!hasUnfinishedRestarts(set)) return undefined;
    const updateStrategy = set.spec.updateStrategy?.type === 'OnDelete' ? formerStrategyOf(set) : undefined;
    return { metadata: { annotations: { [FORMER_STRATEGY]: null } }, spec: { updateStrategy } };
  });
  // That made us the strategy's field manager, with which a later server-side apply could conflict.
  await run.update(STATEFULSETS, refOf(run, run.name), ({ metadata: { managedFields = [] } }) => {
    const others = managedFields.filter(({ manager, fieldsV1 }) => {
      const fields = valueAt(fieldsV1, ['f:spec']);
      return manager !== FIELD_MANAGER || !isRecord(fields) || Object.keys(fields).join() !== 'f:updateStrategy';
    });
    return others.length < managedFields.length ? { metadata: { managedFields: others } } : undefined;
  });
  run.operation.onDelete = undefined;
}

/** For an operation that ends early: restores the strategy only if that restarts no pod. */
export async function revertOnDelete(run: Run): Promise<NextStep | undefined> {
  const set = run.operation.onDelete ? await readSet(run) : undefined;
  if (!set) return undefined;
  const pods = await readPods(run, set);
  const mismatch = hasUnfinishedRestarts(set) && rolloutOf(set, pods);
  if (!mismatch) return void (await restoreUpdateStrategy(run));
  const lacking = namesOf(pods.filter((pod) => lacksVolumes(set, pod)));
  const danger = ` Until ${listOf(lacking)} has restarted, Kubernetes doesn't replace a lost pod with a higher ordinal.`;
  return {
    why: `The update strategy stays OnDelete, since ${mismatch}.${lacking.length > 0 ? danger : ''} To finish, run apply again. To go back, run rollback.`,
  };
}
