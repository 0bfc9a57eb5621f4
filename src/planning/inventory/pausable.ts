import type { Cluster } from '../../kube/cluster.ts';
import { DEPLOYMENTS, PODS, type Kind } from '../../kube/kinds.ts';
import type { Deployment, KubeObject, Pod } from '../../model/objects.ts';
import { isFinished } from '../../model/pods.ts';
import { matchesSelector } from '../../model/selectors.ts';
import { isSwitchedOff } from '../plan/owners/operators.ts';
import { isStoppedByOthers, SCALE_TO_ZERO, type PauseSwitch } from '../plan/owners/pause-mark.ts';
import { describeOwner } from '../plan/owners/resource.ts';
import type { ReadOwner } from './owners.ts';

/** An object through which an operator is paused. */
export interface Pausable<T extends KubeObject = KubeObject> {
  label: string;
  kind: Kind;
  object: T;
  pauseSwitch: PauseSwitch;
}

export function switchOf(owner: ReadOwner | undefined): Pausable | undefined {
  if (!owner?.operator?.pause || !owner.kind || !owner.resource) return undefined;
  const { pause } = owner.operator;
  const pauseSwitch: PauseSwitch = { ...pause, isOn: (resource) => isSwitchedOff(resource, pause) };
  return { label: describeOwner(owner), kind: owner.kind, object: owner.resource, pauseSwitch };
}

/** `key` is `namespace/name`. */
export async function readDeployment(cluster: Cluster, key?: string): Promise<Pausable<Deployment> | undefined> {
  const [namespace, name] = key?.split('/') ?? [];
  const object = namespace && name ? await cluster.get(DEPLOYMENTS, { namespace, name }) : undefined;
  return object && { label: `Deployment ${key}`, kind: DEPLOYMENTS, object, pauseSwitch: SCALE_TO_ZERO };
}

/** Names the first of these through which someone else has paused the operator. */
export const pausedByOthersAmong = (targets: (Pausable | undefined)[], holder: string): string | undefined =>
  targets.find((target) => target && isStoppedByOthers(target.object, target.pauseSwitch, holder))?.label;

/** A Deployment's status leaves out terminating pods, in which an operator still runs. */
export async function runningPodsOf(cluster: Cluster, { metadata, spec }: Deployment): Promise<Pod[]> {
  const pods = await cluster.list(PODS, { namespace: metadata.namespace });
  return pods.filter(
    (pod) =>
      !isFinished(pod) &&
      matchesSelector(spec.selector, pod.metadata.labels) &&
      pod.metadata.ownerReferences?.some(
        ({ kind, name }) => kind === 'ReplicaSet' && isReplicaSetOf(metadata.name, name),
      ),
  );
}

const isReplicaSetOf = (deployment: string, replicaSet: string): boolean =>
  replicaSet.slice(0, replicaSet.lastIndexOf('-')) === deployment;
