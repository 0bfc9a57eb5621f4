import type { Pod, StatefulSet } from '../model/objects.ts';
import { isFinished } from '../model/pods.ts';
import { isFenced, isReleased, type Phase } from './phase.ts';
import type { ReplicaRecord } from './record.ts';

/** Begins the hold id of a replica that had no pod when its turn began. */
export const NO_POD_PREFIX = 'absent-';

/**
 * The pod's UID. Without a pod it is the StatefulSet's generation, because a copy stays valid until someone scales the
 * StatefulSet.
 */
export const holdIdOf = (pod: Pod | undefined, { metadata }: StatefulSet): string =>
  pod?.metadata.uid ?? `${NO_POD_PREFIX}${metadata.uid}-${metadata.generation}`;

/**
 * A pod reaches a terminal phase before its volumes are unmounted, and a forced deletion stops no container, so check
 * all of these.
 */
export function hasStopped(pod: Pod): boolean {
  if (!pod.metadata.deletionTimestamp) return false;
  if (!pod.spec.nodeName) return true;
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod.status ?? {};
  const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
  return (
    isFinished(pod) && pod.metadata.deletionGracePeriodSeconds === 0 && !statuses.some(({ state }) => state?.running)
  );
}

/** The state of the pod that a turn began with. `no-pod`: there was none, and the StatefulSet has not been scaled. */
export type HoldState = 'running' | 'stopping' | 'stopped' | 'no-pod' | 'gone';

export function holdOf({ holdId }: Pick<ReplicaRecord, 'holdId'>, pod: Pod | undefined, set?: StatefulSet): HoldState {
  if (!pod) return set && holdIdOf(undefined, set) === holdId ? 'no-pod' : 'gone';
  if (pod.metadata.uid !== holdId) return 'gone';
  if (!pod.metadata.deletionTimestamp) return 'running';
  return hasStopped(pod) ? 'stopped' : 'stopping';
}

/** Safety rule 2: no pod of this replica can have started since its turn began, so its copy is still valid. */
export const isHoldIntact = ({ hold }: { hold: HoldState }): boolean =>
  hold === 'stopping' || hold === 'stopped' || hold === 'no-pod';

/** Safety rule 6: a pod may have written to the new PVs, so we never return to the old ones unless the user asks. */
export const isCommitted = (phase: Phase, facts: { hold: HoldState; escaped: boolean }): boolean =>
  isReleased(phase) || facts.escaped || (isFenced(phase) && !isHoldIntact(facts));
