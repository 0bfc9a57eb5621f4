import { NO_POD_PREFIX } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { holdNote, withHold, withoutFinalizers } from '../../../model/finalizers.ts';
import { HOLD } from '../../../model/marks.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isHeld } from '../../../model/pods.ts';
import { TurnAborted } from '../../context/errors.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { updateReplicaPod } from '../../context/update-pod.ts';

export const hadNoPod = (run: Run, replica: ReplicaPlan): boolean =>
  recordOf(run.operation, replica).holdId?.startsWith(NO_POD_PREFIX) ?? false;

export const holdLost = ({ name }: ReplicaPlan): TurnAborted =>
  new TurnAborted(`${name} was restarted or scaled by someone else during its turn, so its copy is out of date.`);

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
      if (isApiError(error, 429, 500)) throw new TurnAborted(`${replica.name} could not be evicted.`, error.message);
      if (isApiError(error, 404, 409)) return waitFor('the eviction', error.message);
      throw error;
    }
  });
}

export async function ensureReleased(run: Run, replica: ReplicaPlan): Promise<void> {
  await updateReplicaPod(run, replica.name, (pod) => withoutFinalizers(pod, HOLD));
}
