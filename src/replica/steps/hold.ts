import { isApiError } from '../../cluster/cluster.ts';
import { PODS } from '../../cluster/kinds.ts';
import { readNode, readPod, readSet, refOf } from '../../inventory/read.ts';
import { recordOf } from '../../journal/progress.ts';
import { withHold, withoutFinalizers } from '../../model/finalizers.ts';
import { HOLD } from '../../model/marks.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { isFinished, isHeld, isNodeReady } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { DONE, waitFor, type Run } from '../../run/run.ts';
import { TurnVoided } from '../../run/setbacks.ts';

const ABSENT = 'absent-';

/** With no pod to hold, a copy stays good for as long as nobody scales the StatefulSet. */
export const holdIdOf = (pod: Pod | undefined, { metadata }: StatefulSet): string =>
  pod?.metadata.uid ?? `${ABSENT}${metadata.uid}-${metadata.generation}`;

export const hadNoPod = (run: Run, replica: ReplicaPlan): boolean =>
  recordOf(run.operation, replica).holdId?.startsWith(ABSENT) ?? false;

/** A terminal phase comes before the unmount, and a forced deletion stops nothing, so all of these must hold. */
export function hasStopped(pod: Pod): boolean {
  if (!pod.metadata.deletionTimestamp) return false;
  if (!pod.spec.nodeName) return true;
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod.status ?? {};
  const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
  return (
    isFinished(pod) && pod.metadata.deletionGracePeriodSeconds === 0 && !statuses.some(({ state }) => state?.running)
  );
}

/** Whether no pod of this replica can have started since its turn began. */
export async function isHoldIntact(run: Run, replica: ReplicaPlan): Promise<boolean> {
  const { holdId } = recordOf(run.operation, replica);
  const pod = await readPod(run, replica.name);
  if (pod) return pod.metadata.uid === holdId && pod.metadata.deletionTimestamp !== undefined;
  const set = await readSet(run);
  return set !== undefined && holdIdOf(undefined, set) === holdId;
}

/** The same, for a replica that had a pod to hold. */
export const isPodStillHeld = async (run: Run, replica: ReplicaPlan): Promise<boolean> =>
  !hadNoPod(run, replica) && (await isHoldIntact(run, replica));

export const holdLost = ({ name }: ReplicaPlan): TurnVoided =>
  new TurnVoided(`${name} was restarted or scaled by someone else during its turn, so its copy is out of date.`);

export async function requireHold(run: Run, replica: ReplicaPlan): Promise<void> {
  if (!(await isHoldIntact(run, replica))) throw holdLost(replica);
}

/** Puts our finalizer on the pod that the journal names, and evicts it. */
export async function ensureEvicted(run: Run, replica: ReplicaPlan): Promise<void> {
  const { holdId } = recordOf(run.operation, replica);
  await run.until(replica.name, async () => {
    const pod = await run.update(PODS, refOf(run, replica.name), (found) =>
      found.metadata.uid === holdId ? withHold(found) : undefined,
    );
    if (!pod || pod.metadata.uid !== holdId || !isHeld(pod)) throw holdLost(replica);
    if (pod.metadata.deletionTimestamp) return DONE;
    try {
      await run.cluster.evict(pod.metadata, { uid: holdId, resourceVersion: pod.metadata.resourceVersion });
      return DONE;
    } catch (error) {
      if (isApiError(error, 429, 500)) throw new TurnVoided(`${replica.name} could not be evicted.`, error.message);
      if (isApiError(error, 404, 409)) return waitFor('the eviction', error.message);
      throw error;
    }
  });
}

export async function awaitStopped(run: Run, replica: ReplicaPlan): Promise<void> {
  const { holdId } = recordOf(run.operation, replica);
  await run.until(replica.name, async () => {
    const pod = await readPod(run, replica.name);
    if (!pod?.metadata.deletionTimestamp || pod.metadata.uid !== holdId) throw holdLost(replica);
    const { nodeName } = pod.spec;
    if (nodeName && !isNodeReady(await readNode(run, nodeName))) {
      throw new Problem(
        'failed',
        `Node ${nodeName} was lost while ${replica.name} was stopping, so nothing is swapped.`,
        {
          id: 'node-lost',
          fix: 'Bring the node back, or delete its Node object if it is gone for good.',
        },
      );
    }
    if (hasStopped(pod)) return DONE;
    // The grace period is the application's to use, however short --timeout is.
    const graceLeft = Math.max(0, Date.parse(pod.metadata.deletionTimestamp) - Date.now());
    return { ...waitFor(isFinished(pod) ? 'the kubelet to unmount' : 'the pod to shut down'), progress: graceLeft };
  });
}

export async function ensureReleased(run: Run, replica: ReplicaPlan): Promise<void> {
  await run.update(PODS, refOf(run, replica.name), (pod) => withoutFinalizers(pod, HOLD));
}
