import { CLAIMS, PODS, STATEFULSETS, VOLUMES } from '../../kube/kinds.ts';
import { readSnapshots, requireSet, type Place } from '../../kube/read.ts';
import type { Successions } from '../../model/succession.ts';
import type { Holdings } from '../plan/cleanup.ts';

export async function readHoldings(place: Place & { successions: Successions }): Promise<Holdings> {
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
