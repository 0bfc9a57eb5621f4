import type { Cluster } from '../../kube/cluster.ts';
import { CLAIMS, STORAGE_CLASSES, CSI_NODES, NAMESPACES, NODES, PODS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import type { Topology } from '../../model/cluster-state.ts';
import type { KubeObject } from '../../model/objects.ts';

/** Drops managedFields, which are often half of an object's size, and which placement doesn't use. */
export function dropManagedFields<T extends KubeObject>(object: T): T {
  delete object.metadata.managedFields;
  return object;
}

/** All that the scheduler would know, as it is now. */
export async function readTopology(cluster: Cluster): Promise<Topology> {
  const all = <T extends KubeObject>(kind: Kind<T>): Promise<T[]> => cluster.list(kind, {}, dropManagedFields);
  const [nodes, csiNodes, namespaces = [], classes, pods, claims, volumes] = await Promise.all([
    all(NODES),
    all(CSI_NODES),
    unlessForbidden(all(NAMESPACES)),
    all(STORAGE_CLASSES),
    all(PODS),
    all(CLAIMS),
    all(VOLUMES),
  ]);
  return { nodes, csiNodes, namespaces, classes, pods, claims, volumes };
}
