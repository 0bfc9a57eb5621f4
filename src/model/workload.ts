// The commands work on a StatefulSet, a Deployment, or a PVC that no pod uses. Each is named as on the command line:
// `db`, `deployment/web` or `pvc/data`. The planner and the engine see the last two as a StatefulSet with at most one
// replica, which has the workload's name and mounts its PVCs by `claimName`. All of a Deployment's pods are that replica.
import { createHash } from 'node:crypto';
import { BLOCKING_ROLE, HOLD, ROLE_LABEL, SET_LABEL } from './marks.ts';
import type { Claim, Deployment, KubeObject, Pod, StatefulSet } from './objects.ts';
import { isFinished, isHeld, isReady } from './pods.ts';

export type WorkloadKind = 'statefulset' | 'deployment' | 'pvc';

/** `metadata.name` is the workload's name, and `kind` that of the real object. Never write it to the cluster. */
export type Workload = StatefulSet & {
  /** A Deployment's `spec.replicas`. */
  desiredPods?: number;
  /** Why a Deployment's ReplicaSet can't create a pod. */
  problem?: string;
};

const NOUNS: Record<WorkloadKind, string> = { statefulset: 'StatefulSet', deployment: 'Deployment', pvc: 'PVC' };
const LONGEST_LABEL = 63;
const LONGEST_NAME = 253;

export const TEMPLATE_HASH = 'pod-template-hash';

export const workloadName = (kind: WorkloadKind, objectName: string): string =>
  kind === 'statefulset' ? objectName : `${kind}/${objectName}`;

export const kindOf = (name: string): WorkloadKind =>
  (['deployment', 'pvc'] as const).find((kind) => name.startsWith(`${kind}/`)) ?? 'statefulset';

export const isStatefulSet = (name: string): boolean => kindOf(name) === 'statefulset';

/** The name of the Kubernetes object. */
export const objectNameOf = (name: string): string => name.slice(name.indexOf('/') + 1);

export const nounOf = (name: string): string => NOUNS[kindOf(name)];

/** Such as `Deployment web`, or `Deployment shop/web` with a namespace. */
export const describeWorkload = (name: string, namespace?: string): string =>
  `${nounOf(name)} ${namespace ? `${namespace}/` : ''}${objectNameOf(name)}`;

/**
 * A workload's name as a label value, or as part of an object's name: `deployment.web`. A StatefulSet with a dot in its
 * name can have no pods, so this is never the name of one that we work on. A long name ends in its digest.
 */
export function storedName(name: string): string {
  const whole = name.replace('/', '.');
  if (isStatefulSet(name) || whole.length <= LONGEST_LABEL) return whole;
  const suffix = `-${createHash('sha256').update(name).digest('hex').slice(0, 10)}`;
  return whole.slice(0, LONGEST_LABEL - suffix.length).replace(/[.-]+$/, '') + suffix;
}

/** The reverse of `storedName`. A shortened name stays short, and still leads to the same journal. */
export const nameFromStored = (stored: string): string => stored.replace(/^(deployment|pvc)\./, '$1/');

export function deploymentAsWorkload({ apiVersion, metadata, spec, status }: Deployment): Workload {
  const { replicas = 1, selector, template, minReadySeconds } = spec;
  return {
    apiVersion,
    kind: 'Deployment',
    metadata: { ...metadata, name: workloadName('deployment', metadata.name) },
    spec: { replicas: Math.min(1, replicas), selector, template, minReadySeconds },
    status: { replicas: Math.min(1, status?.replicas ?? 0), observedGeneration: status?.observedGeneration },
    desiredPods: replicas,
    problem: status?.conditions?.find(({ type }) => type === 'ReplicaFailure')?.message,
  };
}

/**
 * Represents a PVC as a workload that is scaled to zero, with one volume named after the PVC. While we hold the PVC to
 * replace it, the workload doesn't count as being deleted.
 */
export function claimAsWorkload({ metadata }: Pick<Claim, 'metadata'>): Workload {
  const { name, namespace, uid, labels, creationTimestamp, finalizers } = metadata;
  const deletionTimestamp = finalizers?.includes(HOLD) ? undefined : metadata.deletionTimestamp;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name: workloadName('pvc', name),
      namespace,
      uid,
      labels,
      creationTimestamp,
      deletionTimestamp,
      generation: 1,
    },
    spec: {
      replicas: 0,
      selector: {},
      template: { spec: { containers: [], volumes: [{ name, persistentVolumeClaim: { claimName: name } }] } },
    },
  };
}

/** A Deployment's ReplicaSet is named after it and the pod template's hash, so no ReplicaSet has to be read. */
function replicaSetOf({ metadata }: KubeObject): { stem: string; room: number } | undefined {
  const owner = metadata.ownerReferences?.find(({ controller, kind }) => controller && kind === 'ReplicaSet');
  const suffix = `-${metadata.labels?.[TEMPLATE_HASH]}`;
  if (!owner?.name.endsWith(suffix)) return undefined;
  return { stem: owner.name.slice(0, -suffix.length), room: LONGEST_NAME - suffix.length };
}

/** The name of the StatefulSet or Deployment that controls a pod, as the commands take it. */
export function workloadOfPod(pod: KubeObject): string | undefined {
  const replicaSet = replicaSetOf(pod);
  if (replicaSet) return workloadName('deployment', replicaSet.stem);
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  return owner?.kind === 'StatefulSet' && owner.apiVersion === 'apps/v1' ? owner.name : undefined;
}

/** Whether a pod is, or is part of, the replica with this name. Doesn't compare namespaces. */
export function isPodOf(replica: string, pod: KubeObject): boolean {
  if (kindOf(replica) !== 'deployment') return pod.metadata.name === replica;
  const replicaSet = replicaSetOf(pod);
  return replicaSet !== undefined && replicaSet.stem === objectNameOf(replica).slice(0, replicaSet.room);
}

function rankOf(pod: Pod): number {
  if (isHeld(pod) && pod.metadata.deletionTimestamp) return 2;
  if (pod.metadata.deletionTimestamp) return 4;
  return isReady(pod) ? 0 : pod.spec.nodeName ? 1 : 3;
}

/**
 * A replica's pods, in this order: Ready, on a node, stopped by us, waiting for a node, terminating. Among equals the
 * oldest is first. A ReplicaSet leaves its evicted pods behind, so those are left out.
 */
export function podsOfReplica(pods: Pod[], replica: string): Pod[] {
  const keyOf = (pod: Pod): string => `${rankOf(pod)} ${pod.metadata.creationTimestamp} ${pod.metadata.name}`;
  return pods
    .filter((pod) => isPodOf(replica, pod) && (isStatefulSet(replica) || isHeld(pod) || !isFinished(pod)))
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** A StatefulSet's pod with this name, or the pod that stands for all of a Deployment's. */
export const podOfReplica = (pods: Pod[], replica: string): Pod | undefined => podsOfReplica(pods, replica)[0];

/** Splits `namespace/name`, where the name may have a slash of its own. */
export function splitSetKey(key: string): { namespace: string; name: string } {
  const [namespace = '', ...name] = key.split('/');
  return { namespace, name: name.join('/') };
}

export const isOnSeveralNodes = (pods: Pod[], replica: string): boolean =>
  new Set(podsOfReplica(pods, replica).flatMap(({ spec }) => spec.nodeName ?? [])).size > 1;

/** The pod that keeps the scheduler from placing this Deployment's pods, even if it no longer works. */
export const isBlockingPod = ({ metadata: { labels } }: Pod, name: string): boolean =>
  labels?.[ROLE_LABEL] === BLOCKING_ROLE && labels[SET_LABEL] === storedName(name);
