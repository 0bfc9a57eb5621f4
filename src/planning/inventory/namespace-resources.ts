import { CLAIMS, PODS, STATEFULSETS, VOLUMES } from '../../kube/kinds.ts';
import { readSnapshots, requireSet, type SetInCluster } from '../../kube/read.ts';
import type { Successions } from '../../model/succession.ts';
import type { NamespaceResources } from '../plan/cleanup.ts';

export async function readNamespaceResources(
  place: SetInCluster & { successions: Successions },
): Promise<NamespaceResources> {
  const { cluster, namespace, successions } = place;
  const [set, sets, pods, claims, volumes, snapshots] = await Promise.all([
    requireSet(place),
    cluster.list(STATEFULSETS, { namespace }),
    cluster.list(PODS, { namespace }),
    cluster.list(CLAIMS, { namespace }),
    cluster.list(VOLUMES),
    readSnapshots(cluster, namespace),
  ]);
  return { set, sets, pods, claims, volumes, snapshots, successions };
}
