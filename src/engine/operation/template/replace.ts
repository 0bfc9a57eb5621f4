import type { TemplateRecord } from '../../../journal/record.ts';
import { readPods, readSet } from '../../../kube/read.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { messageOf, Problem } from '../../../model/problem.ts';
import { rolloutOf } from '../../../model/rollout.ts';
import { namesOf } from '../../../model/snapshot.ts';
import { accepts } from '../../../planning/plan/owners/catalog.ts';
import { hasChanges, type ClaimChange } from '../../../planning/plan/owners/change.ts';
import { successorOf } from '../../../planning/plan/owners/successor.ts';
import { rehearse } from '../../../planning/preflight/template.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { claimsOf, ensurePruneGuarded, ensurePruneUnguarded, isOwnedBy } from './dependents.ts';
import { templateFailure } from './failure.ts';
import { crossGap, type Crossing } from './gap.ts';
import { ensureFinalizersBack, isIntact, orphan } from './orphan.ts';
import { recreatorOf, type Recreator } from './recreator.ts';
import { finish, settle } from './settle.ts';

const ATTEMPTS = 5;

/** Waits until the StatefulSet can be replaced. Undefined if it needn't be. */
function awaitCalm(run: Run, changes: ClaimChange[]): Promise<{ set: StatefulSet; pods: Pod[] } | undefined> {
  return run.until(undefined, async () => {
    const set = await readSet(run);
    if (!set || set.metadata.deletionTimestamp) {
      throw templateFailure(`Someone else has deleted ${run.name}, so it has not been made again.`, {
        id: 'statefulset-gone',
        data: 'We have deleted no claim or volume.',
        first: 'If it should exist, create it from the manifest that status --saved-manifest prints.',
      });
    }
    if (hasChanges(set, changes)) return { done: undefined };
    if ((set.status?.observedGeneration ?? 0) < (set.metadata.generation ?? 0)) {
      return waitFor('the controller to see the latest edit of the StatefulSet');
    }
    const pods = (await readPods(run, set)).filter((pod) => isOwnedBy(pod, set.metadata.uid));
    const rollout = rolloutOf(set, pods);
    if (rollout) return waitFor('the rollout to finish', rollout);
    // A terminating pod is never adopted.
    const leaving = namesOf(pods.filter(({ metadata }) => metadata.deletionTimestamp));
    return leaving.length > 0 ? waitFor(`${leaving.join(', ')} to terminate`) : { done: { set, pods } };
  });
}

/** The plan's checks again, as hours may have passed since. */
async function checkAgain(run: Run, set: StatefulSet, changes: ClaimChange[]): Promise<Recreator> {
  const [findings, recreator] = await Promise.all([
    rehearse(run.cluster, set, changes),
    recreatorOf(run, successorOf(set, changes), changes),
  ]);
  const isAccepted = (id: string): boolean => id === 'template-altered' && accepts(run.settings, id);
  const refusal = findings.find(({ id, severity }) => severity === 'error' && !isAccepted(id));
  if (refusal) {
    const id = refusal.id === 'template-altered' ? refusal.id : 'template-rejected';
    throw templateFailure(refusal.message, { id, first: refusal.fix });
  }
  if (recreator.by === 'contested') {
    throw templateFailure(`The operator of ${recreator.owner} is running, and would undo the new template.`, {
      id: 'owner-active',
      first: 'Pause it, or give the command below --pause-owner or --pause-deployment.',
    });
  }
  return recreator;
}

async function journal(run: Run, set: StatefulSet, pods: Pod[], changes: ClaimChange[]): Promise<TemplateRecord> {
  const { uid: oldUid = '' } = set.metadata;
  const claims = await claimsOf(run, set);
  const staying = pods.filter((pod) => !isFinished(pod));
  const record: TemplateRecord = {
    stage: 'replacing',
    oldUid,
    manifest: successorOf(set, changes),
    before: {
      at: Date.now(),
      revision: set.status?.updateRevision,
      pods: Object.fromEntries(staying.map(({ metadata }) => [metadata.name, metadata.uid ?? ''])),
      ownedClaims: namesOf(claims.filter((claim) => isOwnedBy(claim, oldUid))),
    },
  };
  await finish(run, record);
  await ensurePruneGuarded(run, claims);
  return record;
}

/** For a replacement that never got as far as the delete. */
async function takeBack(run: Run, record: TemplateRecord): Promise<void> {
  await ensureFinalizersBack(run, record);
  await ensurePruneUnguarded(run, await claimsOf(run, record.manifest));
  await finish(run, undefined);
}

async function complete(run: Run, record: TemplateRecord, recreator: Recreator, deletedAt?: number): Promise<void> {
  let crossing: Crossing;
  try {
    crossing = await crossGap(run, record, recreator, deletedAt);
  } catch (error) {
    if (error instanceof Problem && error.kind === 'busy') throw error;
    throw templateFailure(`${run.name} was deleted and is not back yet. ${messageOf(error)}`, {
      id: 'statefulset-absent',
      clusterSaid: error instanceof Problem ? error.details.clusterSaid : undefined,
      data: 'The pods run on with their claims, but nothing replaces one that fails. The journal has the manifest.',
      first: 'Mend the cause as soon as you can.',
    });
  }
  await settle(run, record, crossing);
}

/** A delete that failed may have been applied all the same. */
async function orphanOrTakeBack(run: Run, set: StatefulSet, record: TemplateRecord): Promise<'deleted' | 'edited'> {
  try {
    const outcome = await orphan(run, set, record);
    if (outcome === 'edited') await takeBack(run, record);
    return outcome;
  } catch (error) {
    if (run.operation.template && !isIntact(await readSet(run), record)) return 'deleted';
    await takeBack(run, record);
    throw error;
  }
}

/** Ends a replacement that an earlier process left, by the shortest way to a StatefulSet that exists. */
export async function settleTemplate(run: Run): Promise<void> {
  const unfinished = run.operation.template;
  if (unfinished?.stage !== 'replacing') return;
  if (isIntact(await readSet(run), unfinished)) await takeBack(run, unfinished);
  // An operator that meant to recreate it has had its time.
  else await complete(run, unfinished, { by: 'us' });
}

/** Gives the StatefulSet the plan's claim templates. They are immutable, so it is deleted and made again. */
export async function ensureTemplate(run: Run): Promise<void> {
  const changes = run.operation.plan.template?.claims ?? [];
  if (changes.length === 0) return;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const calm = await awaitCalm(run, changes);
    if (!calm) return;
    const recreator = await checkAgain(run, calm.set, changes);
    const record = await journal(run, calm.set, calm.pods, changes);
    const deletedAt = Date.now();
    if ((await orphanOrTakeBack(run, calm.set, record)) === 'deleted')
      return complete(run, record, recreator, deletedAt);
  }
  throw templateFailure(`Something keeps editing ${run.name}, so it has not been replaced.`, {
    id: 'statefulset-busy',
    first: 'Pause whatever edits it.',
  });
}
