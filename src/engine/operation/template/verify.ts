import type { TemplateRecord } from '../../../journal/record.ts';
import { STATEFULSETS } from '../../../kube/kinds.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { TemplatePlan } from '../../../model/plan.ts';
import type { Problem } from '../../../model/problem.ts';
import { changesPodTemplate, describeSetChange } from '../../../model/set-fields.ts';
import { describeChanges } from '../../../planning/plan/owners/change.ts';
import { writersOf } from '../../../planning/plan/owners/detect.ts';
import { accepts } from '../../../planning/plan/owners/next-step.ts';
import { restoredManagers } from '../../../planning/plan/owners/recreated-set.ts';
import { isReplaced } from '../../../planning/plan/successor.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { ensureClaimsRelabelled, ensurePodsRelabelled } from '../set-change/relabel.ts';
import { ensurePruneUnguarded, ensureReowned, isOwnedBy, readTemplateClaims } from './dependents.ts';
import { templateFailure } from './failure.ts';
import { lostPods, type Recreation } from './recreate.ts';

async function restoreWhatWasLost(run: Run, record: TemplateRecord, set: StatefulSet): Promise<void> {
  await run.update(STATEFULSETS, set.metadata, (current) => {
    const managedFields = restoredManagers(current, record.manifest);
    return managedFields && { metadata: { managedFields } };
  });
  const claims = await readTemplateClaims(run, set);
  await ensureReowned(
    run,
    set,
    claims.filter(({ metadata }) => record.before?.ownedClaims.includes(metadata.name)),
  );
  await ensurePruneUnguarded(run, claims);
}

const describeTemplate = ({ claims = [], set }: Partial<TemplatePlan> = {}): string =>
  [describeChanges(claims), ...(set ? describeSetChange(set) : [])].filter(Boolean).join(', ');

function wrongTemplate(run: Run, { set, rejection }: Recreation): Problem {
  if (rejection) {
    return templateFailure('The new StatefulSet was rejected, so the old one was recreated.', {
      id: 'template-rejected',
      clusterSaid: rejection,
      first: 'Change the admission policy or the quota that rejected it.',
    });
  }
  const who = writersOf(set).join(', ') || 'Something';
  const wanted = describeTemplate(run.operation.plan.template);
  return templateFailure(
    `${who} recreated ${run.name} without the change (${wanted}). That StatefulSet was left unchanged.`,
    {
      id: 'template-recreated',
      first: 'Pause whatever deploys the StatefulSet, or make the same change there.',
    },
  );
}

function awaitAdoption(run: Run, record: TemplateRecord, uid?: string): Promise<{ set: StatefulSet; pods: Pod[] }> {
  return run.until(undefined, async () => {
    const set = await readSet(run);
    if (!set || set.metadata.uid !== uid || set.metadata.deletionTimestamp) {
      await saveRecord(run, undefined);
      throw templateFailure(`Something deleted the new StatefulSet ${run.name}.`, {
        id: 'template-deleted',
        first: 'Find what deleted it, and pause that.',
      });
    }
    if (!set.status?.observedGeneration) return waitFor('the controller to see the new StatefulSet');
    // The controller adopts only the pods that the new selector matches.
    await ensurePodsRelabelled(run, record, set);
    const pods = await readPods(run, record.manifest);
    const unadopted = pods.filter(
      (pod) =>
        record.before?.pods[pod.metadata.name] === pod.metadata.uid &&
        !pod.metadata.deletionTimestamp &&
        !isOwnedBy(pod, uid),
    );
    return unadopted.length > 0
      ? waitFor(`the new StatefulSet to adopt ${namesOf(unadopted).join(', ')}`)
      : { done: { set, pods } };
  });
}

export async function saveRecord(run: Run, record: TemplateRecord | undefined): Promise<void> {
  run.operation.template = record;
  await run.save();
}

/** Verifies the new StatefulSet, and restores what recreating it loses: managedFields and the PVCs' ownerReferences. */
export async function verifyRecreation(run: Run, record: TemplateRecord, recreation: Recreation): Promise<void> {
  const { template } = run.operation.plan;
  const isRight = isReplaced(recreation.set, template);
  // Build the error first: restoring managedFields hides who created the StatefulSet.
  const wrong = isRight ? undefined : wrongTemplate(run, recreation);
  await restoreWhatWasLost(run, record, recreation.set);
  if (wrong) {
    await saveRecord(run, undefined);
    throw wrong;
  }

  const { set, pods } = await awaitAdoption(run, record, recreation.set.metadata.uid);
  if (template?.set) await ensureClaimsRelabelled(run, set, template.set);
  const { absentSeconds } = recreation;
  await saveRecord(run, { ...record, stage: 'done', absentSeconds });
  run.emit({
    type: 'note',
    message: `${template?.set ? 'StatefulSet' : 'volumeClaimTemplate'} updated: ${describeTemplate(template)}`,
  });
  // If the StatefulSet was recreated before this process started, pods may have changed since for unrelated reasons.
  if (absentSeconds === undefined) return;

  const revision = template?.set && changesPodTemplate(template.set) ? undefined : record.before?.revision;
  if (revision && set.status?.updateRevision !== revision) {
    if (accepts(run.settings, 'template-altered')) return;
    throw templateFailure(`The new StatefulSet has a different pod template, so its pods are due to be restarted.`, {
      id: 'template-altered',
      clusterSaid: `revision ${set.status?.updateRevision}, was ${revision}`,
      first: 'Let the rollout finish.',
    });
  }
  const lost = lostPods(record, pods);
  if (lost.length > 0) {
    throw templateFailure(
      `${lost.join(', ')} disappeared while StatefulSet ${run.name} was being replaced. The StatefulSet exists again.`,
      {
        id: 'pods-vanished',
        first: 'Find what deleted the pods, and wait until they are Ready again.',
      },
    );
  }
}
