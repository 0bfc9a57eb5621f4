import { recordOf } from '../../../journal/progress.ts';
import type { ReplicaRecord } from '../../../journal/record.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { holdNote, withHold, withoutFinalizers } from '../../../model/finalizers.ts';
import { HOLD } from '../../../model/marks.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isFinished, isHeld } from '../../../model/pods.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { TurnVoided } from '../../context/setbacks.ts';
import { updateReplicaPod } from '../../context/update-pod.ts';
import type { Facts } from '../machine.ts';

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

export function holdOf(
  { holdId }: Pick<ReplicaRecord, 'holdId'>,
  pod: Pod | undefined,
  set?: StatefulSet,
): Facts['hold'] {
  if (!pod) return set && holdIdOf(undefined, set) === holdId ? 'no-pod' : 'gone';
  if (pod.metadata.uid !== holdId) return 'gone';
  if (!pod.metadata.deletionTimestamp) return 'running';
  return hasStopped(pod) ? 'stopped' : 'stopping';
}

export const holdLost = ({ name }: ReplicaPlan): TurnVoided =>
  new TurnVoided(`${name} was restarted or scaled by someone else during its turn, so its copy is out of date.`);

/** Puts our finalizer on the pod that the journal names, and evicts it. */
export async function ensureEvicted(run: Run, replica: ReplicaPlan): Promise<void> {
  const { holdId } = recordOf(run.operation, replica);
  await run.until(replica.name, async () => {
    const pod = await updateReplicaPod(run, replica.name, (found) =>
      found.metadata.uid === holdId ? withHold(found, holdNote(run)) : undefined,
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

export async function ensureReleased(run: Run, replica: ReplicaPlan): Promise<void> {
  await updateReplicaPod(run, replica.name, (pod) => withoutFinalizers(pod, HOLD));
}
