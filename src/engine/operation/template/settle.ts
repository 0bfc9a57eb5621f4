import type { TemplateRecord } from '../../../journal/record.ts';
import { STATEFULSETS } from '../../../kube/kinds.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { Problem } from '../../../model/problem.ts';
import { namesOf } from '../../../model/snapshot.ts';
import { accepts } from '../../../planning/plan/owners/catalog.ts';
import { describeChanges, hasChanges } from '../../../planning/plan/owners/change.ts';
import { writersOf } from '../../../planning/plan/owners/detect.ts';
import { restoredManagers } from '../../../planning/plan/owners/successor.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { claimsOf, ensurePruneUnguarded, ensureReowned, isOwnedBy } from './dependents.ts';
import { templateFailure } from './failure.ts';
import { lostPods, type Crossing } from './gap.ts';

async function restoreWhatWasLost(run: Run, record: TemplateRecord, set: StatefulSet): Promise<void> {
  await run.update(STATEFULSETS, set.metadata, (current) => {
    const managedFields = restoredManagers(current, record.manifest);
    return managedFields && { metadata: { managedFields } };
  });
  const claims = await claimsOf(run, set);
  await ensureReowned(
    run,
    set,
    claims.filter(({ metadata }) => record.before?.ownedClaims.includes(metadata.name)),
  );
  await ensurePruneUnguarded(run, claims);
}

function wrongTemplate(run: Run, { set, rejection }: Crossing): Problem {
  if (rejection) {
    return templateFailure('The new StatefulSet was rejected, so the old one was put back.', {
      id: 'template-rejected',
      clusterSaid: rejection,
      first: 'Have the policy changed.',
    });
  }
  const who = writersOf(set).join(', ') || 'Something';
  const wanted = describeChanges(run.operation.plan.template?.claims ?? []);
  return templateFailure(`${who} recreated ${run.name} without ${wanted}. It has been left as it is.`, {
    id: 'template-recreated',
    first: 'Pause whatever deploys the StatefulSet, or give it the change.',
  });
}

function awaitAdoption(run: Run, record: TemplateRecord, uid?: string): Promise<{ set: StatefulSet; pods: Pod[] }> {
  return run.until(undefined, async () => {
    const [set, pods] = await Promise.all([readSet(run), readPods(run, record.manifest)]);
    if (!set || set.metadata.uid !== uid || set.metadata.deletionTimestamp) {
      await finish(run, undefined);
      throw templateFailure(`Something deleted the new StatefulSet ${run.name}.`, {
        id: 'template-deleted',
        first: 'Find what deleted it, and pause that.',
      });
    }
    if (!set.status?.observedGeneration) return waitFor('the controller to see the new StatefulSet');
    const strays = pods.filter(
      (pod) =>
        record.before?.pods[pod.metadata.name] === pod.metadata.uid &&
        !pod.metadata.deletionTimestamp &&
        !isOwnedBy(pod, uid),
    );
    return strays.length > 0
      ? waitFor(`the new StatefulSet to adopt ${namesOf(strays).join(', ')}`)
      : { done: { set, pods } };
  });
}

export async function finish(run: Run, record: TemplateRecord | undefined): Promise<void> {
  run.operation.template = record;
  await run.save();
}

/** Checks the StatefulSet that has taken the old one's place, and gives it back what a create loses. */
export async function settle(run: Run, record: TemplateRecord, crossing: Crossing): Promise<void> {
  const changes = run.operation.plan.template?.claims ?? [];
  const isRight = hasChanges(crossing.set, changes);
  // Built first: restoring the field managers hides who made it.
  const wrong = isRight ? undefined : wrongTemplate(run, crossing);
  await restoreWhatWasLost(run, record, crossing.set);
  if (wrong) {
    await finish(run, undefined);
    throw wrong;
  }

  const { set, pods } = await awaitAdoption(run, record, crossing.set.metadata.uid);
  const { absentSeconds } = crossing;
  await finish(run, { ...record, stage: 'done', absentSeconds });
  run.emit({ type: 'note', message: `claim template updated: ${describeChanges(changes)}` });
  // If the gap was closed before this process looked, pods may have come and gone since for reasons of their own.
  if (absentSeconds === undefined) return;

  const revision = record.before?.revision;
  if (revision && set.status?.updateRevision !== revision) {
    if (accepts(run.settings, 'template-altered')) return;
    throw templateFailure(`The new StatefulSet has another pod template, so its pods are due for a restart.`, {
      id: 'template-altered',
      clusterSaid: `revision ${set.status?.updateRevision}, was ${revision}`,
      first: 'Let the rollout finish.',
    });
  }
  const lost = lostPods(record, pods);
  if (lost.length > 0) {
    throw templateFailure(
      `${lost.join(', ')} went away while ${run.name} was being replaced. The StatefulSet is back.`,
      {
        id: 'pods-vanished',
        first: 'Find what deleted the pods, and wait until they are Ready again.',
      },
    );
  }
}
