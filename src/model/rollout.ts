import { namesOf } from './cluster-state.ts';
import type { Pod, StatefulSet } from './objects.ts';
import { revisionOf, claimNamesOf } from './pods.ts';
import { ordinalAfter, templateNamesOf } from './replicas.ts';
import { listOf } from './wording.ts';
import { isPodOf, isStatefulSet, podsOfReplica, TEMPLATE_HASH } from './workload.ts';

export const isPodOfSet = (set: string, pod: Pod): boolean =>
  isStatefulSet(set) ? ordinalAfter(set, pod.metadata.name) !== undefined : isPodOf(set, pod);

export const podsOf = ({ metadata: { namespace, name } }: StatefulSet, pods: Pod[]): Pod[] =>
  pods.filter((pod) => pod.metadata.namespace === namespace && isPodOfSet(name, pod));

function outdated(set: StatefulSet, pods: Pod[]): Pod[] {
  const wanted = set.status?.updateRevision;
  return podsOf(set, pods).filter((pod) => wanted && revisionOf(pod) && revisionOf(pod) !== wanted);
}

/**
 * Whether the pod predates one of the volumeClaimTemplates. The controller then fails to update that pod, again and
 * again, and never gets to the pods with higher ordinals.
 */
export const lacksVolumes = (set: StatefulSet, pod: Pod): boolean =>
  templateNamesOf(set).some((template) => !claimNamesOf(pod).includes(`${template}-${pod.metadata.name}`));

/** The pod, if any, that keeps the controller from creating the one with this ordinal because it lacks a volume. */
export const blockerOf = (set: StatefulSet, pods: Pod[], ordinal: number): string | undefined =>
  podsOf(set, pods).find(
    (pod) => (ordinalAfter(set.metadata.name, pod.metadata.name) ?? 0) < ordinal && lacksVolumes(set, pod),
  )?.metadata.name;

/** The pods that the controller is going to restart by itself, for their older template. */
export function comingRestarts(set: StatefulSet, pods: Pod[]): string[] {
  const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
  const first = (set.spec.ordinals?.start ?? 0) + (rollingUpdate?.partition ?? 0);
  const isRolled = (name: string): boolean => (ordinalAfter(set.metadata.name, name) ?? -1) >= first;
  const isStuck = podsOf(set, pods).some((pod) => lacksVolumes(set, pod));
  return type === 'OnDelete' || isStuck ? [] : namesOf(outdated(set, pods)).filter(isRolled);
}

/** Why the StatefulSet counts as mid-rollout. `status.currentRevision` can't tell: with OnDelete it never changes. */
export function rolloutOf(set: StatefulSet, pods: Pod[]): string | undefined {
  if (!isStatefulSet(set.metadata.name)) {
    const own = podsOfReplica(podsOf(set, pods), set.metadata.name).filter(
      ({ metadata }) => !metadata.deletionTimestamp,
    );
    const hashes = new Set(own.map(({ metadata }) => metadata.labels?.[TEMPLATE_HASH]));
    return hashes.size > 1 ? `${listOf(namesOf(own))} have different pod templates` : undefined;
  }
  const behind = outdated(set, pods);
  if (behind.length === 0) return undefined;
  const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
  const older = `${listOf(namesOf(behind))} ${behind.length === 1 ? 'runs' : 'run'} an older pod template`;
  if (type === 'OnDelete') return `${older}, and would get the new one when restarted`;
  return rollingUpdate?.partition ? `${older}, held back by partition ${rollingUpdate.partition}` : older;
}
