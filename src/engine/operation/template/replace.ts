import type { TemplateRecord } from '../../../journal/record.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import { hasUnfinishedRestarts } from '../../../model/marks.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { TemplatePlan } from '../../../model/plan.ts';
import { isFinished } from '../../../model/pods.ts';
import { messageOf, Problem } from '../../../model/problem.ts';
import { rolloutOf } from '../../../model/rollout.ts';
import { accepts } from '../../../planning/plan/owners/next-step.ts';
import { claimRenames } from '../../../planning/plan/renames.ts';
import { isReplaced, predecessorOf, successorOf } from '../../../planning/plan/successor.ts';
import { rehearse } from '../../../planning/preflight/template.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { ensureNamesTaken } from '../../volumes/rename.ts';
import { ensurePruneGuarded, ensurePruneUnguarded, isOwnedBy, readTemplateClaims } from './dependents.ts';
import { templateFailure } from './failure.ts';
import { ensureFinalizersBack, isIntact, orphan } from './orphan.ts';
import { recreateStatefulSet, type Recreation } from './recreate.ts';
import { recreatorOf, type Recreator } from './recreator.ts';
import { saveRecord, verifyRecreation } from './verify.ts';

const ATTEMPTS = 5;

/** Waits until the StatefulSet can be replaced. Undefined if it needn't be. */
function awaitStable(run: Run, template: TemplatePlan): Promise<{ set: StatefulSet; pods: Pod[] } | undefined> {
  return run.until(undefined, async () => {
    const set = await readSet(run);
    if (!set || set.metadata.deletionTimestamp) {
      throw templateFailure(`Someone else has deleted StatefulSet ${run.name}, so it was not recreated.`, {
        id: 'statefulset-gone',
        data: 'This step deleted no PVC or PV.',
        first: 'If it should exist, create it from the manifest that status --saved-manifest prints.',
      });
    }
    if (isReplaced(set, template)) return { done: undefined };
    if ((set.status?.observedGeneration ?? 0) < (set.metadata.generation ?? 0)) {
      return waitFor('the controller to see the latest edit of the StatefulSet');
    }
    const pods = (await readPods(run, set)).filter((pod) => isOwnedBy(pod, set.metadata.uid));
    // An earlier run left these pods as they are, and the new StatefulSet will be on OnDelete too.
    const rollout = template.set && hasUnfinishedRestarts(set) ? undefined : rolloutOf(set, pods);
    if (rollout) return waitFor('the rollout to finish', rollout);
    // A terminating pod is never adopted.
    const leaving = namesOf(pods.filter(({ metadata }) => metadata.deletionTimestamp));
    return leaving.length > 0 ? waitFor(`${leaving.join(', ')} to terminate`) : { done: { set, pods } };
  });
}

/** Runs the plan's checks again, because hours may have passed. */
async function checkAgain(run: Run, set: StatefulSet, template: TemplatePlan): Promise<Recreator> {
  const [findings, recreator] = await Promise.all([
    rehearse(run.cluster, set, template),
    recreatorOf(run, successorOf(set, template), template.claims),
  ]);
  const isAccepted = (id: string): boolean => id === 'template-altered' && accepts(run.settings, id);
  const refusal = findings.find(({ id, severity }) => severity === 'error' && !isAccepted(id));
  if (refusal) {
    const id = refusal.id === 'template-altered' ? refusal.id : 'template-rejected';
    throw templateFailure(refusal.message, { id, first: refusal.fix });
  }
  if (recreator.by === 'contested') {
    throw templateFailure(
      `The operator of ${recreator.owner} is running, and would revert the new volumeClaimTemplates.`,
      {
        id: 'owner-active',
        first: 'Pause it, or add --pause-owner or --pause-deployment to the command below.',
      },
    );
  }
  return recreator;
}

async function journal(run: Run, set: StatefulSet, pods: Pod[], template: TemplatePlan): Promise<TemplateRecord> {
  const { uid: oldUid = '' } = set.metadata;
  const claims = await readTemplateClaims(run, set);
  const owned = claims.filter((claim) => isOwnedBy(claim, oldUid));
  const staying = pods.filter((pod) => !isFinished(pod));
  const record: TemplateRecord = {
    stage: 'replacing',
    oldUid,
    manifest: successorOf(set, template),
    before: {
      at: Date.now(),
      revision: set.status?.updateRevision,
      pods: Object.fromEntries(staying.map(({ metadata }) => [metadata.name, metadata.uid ?? ''])),
      ownedClaims: [...namesOf(owned), ...claimRenames(run, owned, template.set?.renames).map(({ to }) => to)],
    },
  };
  await saveRecord(run, record);
  await ensurePruneGuarded(run, claims);
  return record;
}

/** Reverts the preparations for a replacement whose StatefulSet was never deleted. */
async function cancelReplacement(run: Run, record: TemplateRecord): Promise<void> {
  await ensureFinalizersBack(run, record);
  await ensurePruneUnguarded(
    run,
    await readTemplateClaims(run, predecessorOf(record.manifest, run.operation.plan.template)),
  );
  await saveRecord(run, undefined);
}

async function complete(run: Run, record: TemplateRecord, recreator: Recreator, deletedAt?: number): Promise<void> {
  let recreation: Recreation;
  try {
    recreation = await recreateStatefulSet(run, record, recreator, deletedAt);
  } catch (error) {
    if (error instanceof Problem && error.kind === 'busy') throw error;
    throw templateFailure(
      `StatefulSet ${run.name} was deleted to change its volumeClaimTemplates, and has not been recreated yet. ${messageOf(error)}`,
      {
        id: 'statefulset-absent',
        clusterSaid: error instanceof Problem ? error.details.clusterSaid : undefined,
        data: 'The pods keep running with their PVCs, but a pod that fails will not be replaced. The manifest is saved in the journal.',
        first: 'Fix the error above as soon as you can.',
      },
    );
  }
  await verifyRecreation(run, record, recreation);
}

/** A delete request that returned an error may still have been applied. */
async function orphanOrCancel(run: Run, set: StatefulSet, record: TemplateRecord): Promise<'deleted' | 'edited'> {
  try {
    await ensureNamesTaken(run, record.manifest);
    const outcome = await orphan(run, set, record);
    if (outcome === 'edited') await cancelReplacement(run, record);
    return outcome;
  } catch (error) {
    if (run.operation.template && !isIntact(await readSet(run), record)) return 'deleted';
    await cancelReplacement(run, record);
    throw error;
  }
}

/** Finishes or cancels a replacement that an earlier process left, whichever gives an existing StatefulSet sooner. */
export async function settleTemplate(run: Run): Promise<void> {
  const unfinished = run.operation.template;
  if (unfinished?.stage !== 'replacing') return;
  if (isIntact(await readSet(run), unfinished)) await cancelReplacement(run, unfinished);
  // Don't wait for an operator: it has already had time to recreate the StatefulSet.
  else await complete(run, unfinished, { by: 'us' });
}

/** Applies the planned volumeClaimTemplates. They are immutable, so the StatefulSet is deleted and recreated. */
export async function ensureTemplate(run: Run): Promise<void> {
  const { template } = run.operation.plan;
  if (!template) return;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const stable = await awaitStable(run, template);
    if (!stable) return;
    const recreator = await checkAgain(run, stable.set, template);
    const record = await journal(run, stable.set, stable.pods, template);
    const deletedAt = Date.now();
    if ((await orphanOrCancel(run, stable.set, record)) === 'deleted')
      return complete(run, record, recreator, deletedAt);
  }
  throw templateFailure(`Something keeps editing StatefulSet ${run.name}, so it has not been replaced.`, {
    id: 'statefulset-busy',
    first: 'Pause whatever edits it.',
  });
}
