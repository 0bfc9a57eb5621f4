import { timeOf } from '../model/expansion.ts';
import { FIELD_MANAGER, MANAGED_BY_SELECTOR } from '../model/marks.ts';
import type { Claim, KubeObject, Node, ObjectRef, Pod, StatefulSet, Volume, VolumeSnapshot } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { podsOf } from '../model/rollout.ts';
import {
  claimAsWorkload,
  deploymentAsWorkload,
  describeWorkload,
  isStatefulSet,
  kindOf,
  objectNameOf,
  podsOfReplica,
  type Workload,
} from '../model/workload.ts';
import { isApiError, type Cluster } from './cluster.ts';
import { CLAIMS, DEPLOYMENTS, EVENTS, NODES, PODS, SNAPSHOTS, STATEFULSETS, VOLUMES, type Kind } from './kinds.ts';

/** A StatefulSet in a cluster. */
export interface SetInCluster {
  cluster: Cluster;
  namespace: string;
  name: string;
}

export const refOf = ({ namespace }: SetInCluster, name: string): ObjectRef => ({ namespace, name });

/** The kind of the object that a workload's name refers to. */
export const objectKindOf = (name: string): Kind =>
  ({ statefulset: STATEFULSETS, deployment: DEPLOYMENTS, pvc: CLAIMS })[kindOf(name)];

/** While an `operation` works on a PVC, the PVC counts as existing, since a swap deletes it for a moment. */
export async function readSet(run: SetInCluster & { operation?: object }): Promise<Workload | undefined> {
  const ref = refOf(run, objectNameOf(run.name));
  switch (kindOf(run.name)) {
    case 'statefulset':
      return run.cluster.get(STATEFULSETS, ref);
    case 'deployment': {
      const deployment = await run.cluster.get(DEPLOYMENTS, ref);
      return deployment && deploymentAsWorkload(deployment);
    }
    case 'pvc': {
      const claim = (await run.cluster.get(CLAIMS, ref)) ?? (run.operation && { metadata: ref });
      return claim && claimAsWorkload(claim);
    }
  }
}
/** The pods of the replica with this name, in the order of `podsOfReplica`. */
export async function readPodsOfReplica(run: SetInCluster, name: string): Promise<Pod[]> {
  if (kindOf(name) === 'pvc') return [];
  if (kindOf(name) === 'deployment')
    return podsOfReplica(await run.cluster.list(PODS, { namespace: run.namespace }), name);
  const pod = await run.cluster.get(PODS, refOf(run, name));
  return pod ? [pod] : [];
}

/** The pods that decide whether a replica is held: its own for a StatefulSet, and otherwise all in the namespace. */
export const readPodsAround = (run: SetInCluster, name: string): Promise<Pod[]> =>
  isStatefulSet(name) ? readPodsOfReplica(run, name) : run.cluster.list(PODS, { namespace: run.namespace });

/** Takes the name of a pod or of a replica. */
export const readPod = async (run: SetInCluster, name: string): Promise<Pod | undefined> =>
  (await readPodsOfReplica(run, name))[0];
export const readClaim = (run: SetInCluster, name: string): Promise<Claim | undefined> =>
  run.cluster.get(CLAIMS, refOf(run, name));
export const readNode = async (run: SetInCluster, name: string | undefined): Promise<Node | undefined> =>
  name ? run.cluster.get(NODES, { name }) : undefined;

export async function readVolumesOf(run: SetInCluster, claimNames: string[]): Promise<Volume[]> {
  const volumes = await Promise.all(
    claimNames.map(async (name) => {
      const claim = await readClaim(run, name);
      return claim?.spec.volumeName ? run.cluster.get(VOLUMES, { name: claim.spec.volumeName }) : undefined;
    }),
  );
  return volumes.filter((volume) => volume !== undefined);
}

export const setGone = ({ name }: SetInCluster): Problem =>
  new Problem('failed', `Someone has deleted the ${describeWorkload(name)}.`, {
    id: 'statefulset-gone',
    fix: `If it should exist, create it again.${isStatefulSet(name) ? ' `status --saved-manifest` prints its last saved manifest.' : ''}`,
  });

export async function requireSet(run: SetInCluster): Promise<Workload> {
  const set = await readSet(run);
  if (set && !set.metadata.deletionTimestamp) return set;
  throw setGone(run);
}

export async function readPods(run: SetInCluster, set: StatefulSet): Promise<Pod[]> {
  if (kindOf(run.name) === 'pvc') return [];
  const labelSelector = Object.entries(set.spec.selector.matchLabels ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
  return podsOf(set, await run.cluster.list(PODS, { namespace: run.namespace, labelSelector }));
}

/**
 * Resolves to undefined on 403 Forbidden. Use it for optional requests, such as one that only adds detail to a message.
 */
export async function unlessForbidden<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (isApiError(error, 403)) return undefined;
    throw error;
  }
}

export async function lastWarningOn(cluster: Cluster, { metadata }: KubeObject): Promise<string | undefined> {
  const query = { namespace: metadata.namespace, fieldSelector: `involvedObject.uid=${metadata.uid},type=Warning` };
  const events = await unlessForbidden(cluster.list(EVENTS, query));
  const foreign = events?.filter(({ source }) => source?.component !== FIELD_MANAGER);
  return foreign?.sort((a, b) => timeOf(b) - timeOf(a))[0]?.message;
}

/** Our VolumeSnapshots in one namespace, or in all. Undefined if the user isn't allowed to list them. */
export async function readSnapshots(cluster: Cluster, namespace?: string): Promise<VolumeSnapshot[] | undefined> {
  try {
    return await unlessForbidden(cluster.list(SNAPSHOTS, { namespace, labelSelector: MANAGED_BY_SELECTOR }));
  } catch (error) {
    if (isApiError(error, 404)) return [];
    throw error;
  }
}
