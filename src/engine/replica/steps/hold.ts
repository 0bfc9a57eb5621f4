import { holdAmong, NO_POD_PREFIX } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { readPod, readPodsAround, readPodsOfReplica } from '../../../kube/read.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { holdNote, withHold, withoutFinalizers } from '../../../model/finalizers.ts';
import { HOLD } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isHeld } from '../../../model/pods.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { TurnAborted } from '../../context/errors.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { updateReplicaPod } from '../../context/update-pod.ts';
import { awaitShutdown, isDeployment, unblock } from './deployment.ts';

export const hadNoPod = (run: Run, replica: ReplicaPlan): boolean =>
  recordOf(run.operation, replica).holdId?.startsWith(NO_POD_PREFIX) ?? false;

export const holdLost = ({ name }: ReplicaPlan): TurnAborted =>
  new TurnAborted(`${name} was restarted or scaled by someone else during its turn, so its copy is out of date.`);

/** Puts our finalizer on the pods that the journal names, and evicts them. */
export async function ensureEvicted(run: Run, replica: ReplicaPlan): Promise<void> {
  const record = recordOf(run.operation, replica);
  if (!record.pods) return evictPod(run, replica, replica.name, record.holdId);
  const pods = await readPodsAround(run, replica.name);
  // A pod may have been scheduled just before the blocking pod was created.
  if (holdAmong(replica.name, record, pods) === 'gone') throw holdLost(replica);
  const held = pods.filter(({ metadata }) => record.pods?.held.includes(metadata.uid ?? ''));
  await inParallel(held, REQUESTS_AT_ONCE, ({ metadata }) => evictPod(run, replica, metadata.name, metadata.uid));
}

async function evictPod(run: Run, replica: ReplicaPlan, name: string, holdId: string | undefined): Promise<void> {
  await run.until(replica.name, async () => {
    const pod = await updateReplicaPod(run, name, (found) =>
      found.metadata.uid === holdId ? withHold(found, holdNote(run)) : undefined,
    );
    if (!pod || pod.metadata.uid !== holdId || !isHeld(pod)) throw holdLost(replica);
    if (pod.metadata.deletionTimestamp) return DONE;
    try {
      await run.cluster.evict(pod.metadata, { uid: holdId, resourceVersion: pod.metadata.resourceVersion });
      return DONE;
    } catch (error) {
      if (isApiError(error, 429, 500)) throw new TurnAborted(`${replica.name} could not be evicted.`, error.message);
      if (isApiError(error, 404, 409)) return waitFor('the eviction', error.message);
      throw error;
    }
  });
}

/** Evicts each of the replica's pods that has no node yet and passes `test`, so that the controller recreates it. */
export async function replaceUnscheduled(run: Run, replica: ReplicaPlan, test: (pod: Pod) => boolean): Promise<void> {
  const replace = async (pod: Pod | undefined): Promise<void> => {
    if (!pod || pod.spec.nodeName || pod.metadata.deletionTimestamp || isHeld(pod) || !test(pod)) return;
    const { name, uid, resourceVersion } = pod.metadata;
    try {
      await run.cluster.evict(pod.metadata, { uid, resourceVersion });
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code === 409) await replace(await readPod(run, name));
    }
  };
  await inParallel(await readPodsOfReplica(run, replica.name), REQUESTS_AT_ONCE, replace);
}

export async function ensureReleased(run: Run, replica: ReplicaPlan): Promise<void> {
  const release = (name: string): Promise<unknown> =>
    updateReplicaPod(run, name, (pod) => withoutFinalizers(pod, HOLD));
  if (isStatefulSet(replica.name)) return void (await release(replica.name));
  if (!isDeployment(replica)) return;
  await awaitShutdown(run, replica);
  const pods = await readPodsOfReplica(run, replica.name);
  await inParallel(namesOf(pods), REQUESTS_AT_ONCE, release);
  await unblock(run, replica);
  // The scheduler backs off from a pod that it couldn't place, but tries a new one at once.
  await replaceUnscheduled(run, replica, ({ metadata }) => namesOf(pods).includes(metadata.name));
}
