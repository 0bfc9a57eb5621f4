import { isTemporary } from '../model/marks.ts';
import type { Pod, StatefulSet } from '../model/objects.ts';
import type { ReplicaPlan } from '../model/plan.ts';
import { claimNamesOf, isFinished, isReady } from '../model/pods.ts';
import { isBlockingPod, isPodOf, isStatefulSet, kindOf, podOfReplica, podsOfReplica } from '../model/workload.ts';
import { isFenced, isReleased, type Phase } from './phase.ts';
import type { ReplicaRecord } from './record.ts';

/** The prefix of the hold id of a replica that had no pod when its turn began. */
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

export const isBlocked = (pods: Pod[], name: string): boolean =>
  pods.some((pod) => isBlockingPod(pod, name) && !pod.metadata.deletionTimestamp && !isFinished(pod));

/** The pods that a turn of a Deployment or a PVC begins with. `pods` are those of the namespace. */
export function podsAtTurn({ name, volumes }: ReplicaPlan, pods: Pod[]): ReplicaRecord['pods'] {
  const uidsOf = (some: Pod[]): string[] => some.flatMap(({ metadata }) => metadata.uid ?? []);
  const held = podsOfReplica(pods, name).filter(({ spec }, index) => index === 0 || spec.nodeName);
  const matters = (pod: Pod): boolean =>
    isPodOf(name, pod) || volumes.some(({ claim }) => claimNamesOf(pod).includes(claim));
  const ended = pods.filter((pod) => isFinished(pod) && !isTemporary(pod) && matters(pod) && !held.includes(pod));
  return { held: uidsOf(held), ended: uidsOf(ended), ready: held.filter(isReady).length };
}

/**
 * Whether a pod may write to the PVCs that it mounts, without this turn stopping it. A Deployment's new pods exist
 * during its turn, and a pod may be waiting for a PVC, so for those kinds a pod counts only once it has a node.
 */
export function isOtherWriter(name: string, { phase, pods }: ReplicaRecord, pod: Pod): boolean {
  if (isTemporary(pod)) return false;
  if (isStatefulSet(name)) return !isPodOf(name, pod);
  if (!pod.spec.nodeName) return false;
  if (phase === 'pending' || !pods) return !isPodOf(name, pod) && !isFinished(pod);
  return ![...pods.held, ...pods.ended].includes(pod.metadata.uid ?? '');
}

/** `holdOf` for any kind of workload. `pods` are those of the namespace, or for a StatefulSet at least the replica's. */
export function holdAmong(name: string, record: ReplicaRecord, pods: Pod[], set?: StatefulSet): HoldState {
  // A PVC that we have deleted has no UID. Once it exists again, any pod can start on it.
  if (kindOf(name) === 'pvc' && set && !set.metadata.uid) return 'no-pod';
  const uids = record.pods?.held ?? [];
  if (uids.length === 0) return holdOf(record, podOfReplica(pods, name), set);
  const held = pods.filter(({ metadata }) => uids.includes(metadata.uid ?? ''));
  if (held.length < uids.length || pods.some((pod) => isPodOf(name, pod) && isOtherWriter(name, record, pod)))
    return 'gone';
  if (held.some(({ metadata }) => !metadata.deletionTimestamp)) return 'running';
  if (!isBlocked(pods, name)) return 'gone';
  return held.every(hasStopped) ? 'stopped' : 'stopping';
}
