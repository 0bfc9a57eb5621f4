import type { Cluster } from '../../kube/cluster.ts';
import * as kinds from '../../kube/kinds.ts';
import { objectKindOf, unlessForbidden } from '../../kube/read.ts';
import type { KubeObject } from '../../model/objects.ts';
import { hasPods, type PodOwner, type RenameTarget } from '../../model/rename.ts';
import { objectNameOf } from '../../model/workload.ts';
import { nameOfWorkload, type RenameSide, type RenameSides } from '../plan/rename/sides.ts';
import { readTopology } from './topology.ts';

export const kindOfOwner = ({ name }: RenameTarget): kinds.Kind<PodOwner> => objectKindOf(name) as kinds.Kind<PodOwner>;

export const objectRefOf = ({ namespace, name }: RenameTarget): RenameTarget => ({
  namespace,
  name: objectNameOf(name),
});

/** The StatefulSet or Deployment itself. Undefined for a PVC. */
export const readPodOwner = async (cluster: Cluster, target: RenameTarget): Promise<PodOwner | undefined> =>
  hasPods(target) ? cluster.get(kindOfOwner(target), objectRefOf(target)) : undefined;

async function readSide(cluster: Cluster, { namespace, name }: RenameTarget): Promise<RenameSide> {
  const optional = async <T extends KubeObject>(kind: kinds.Kind<T>): Promise<T[]> =>
    (await unlessForbidden(cluster.list(kind, { namespace }))) ?? [];
  const [workload, pods, claims, sets, deployments, cronJobs, services, budgets, quotas] = await Promise.all([
    readPodOwner(cluster, { namespace, name }),
    cluster.list(kinds.PODS, { namespace }),
    cluster.list(kinds.CLAIMS, { namespace }),
    cluster.list(kinds.STATEFULSETS, { namespace }),
    optional(kinds.DEPLOYMENTS),
    optional(kinds.CRON_JOBS),
    optional(kinds.SERVICES),
    optional(kinds.POD_DISRUPTION_BUDGETS),
    optional(kinds.QUOTAS),
  ]);
  const neighbours = [...sets, ...deployments].filter((each) => nameOfWorkload(each) !== name);
  return { namespace, name, workload, pods, claims, neighbours, cronJobs, services, budgets, quotas };
}

export async function readRenameSides(cluster: Cluster, from: RenameTarget, to: RenameTarget): Promise<RenameSides> {
  const [source, target, topology] = await Promise.all([
    readSide(cluster, from),
    readSide(cluster, to),
    readTopology(cluster),
  ]);
  return { source, target, topology, connectionFlags: cluster.connectionFlags };
}

/** Whether nothing can be created in a namespace any more. False if the user may not read it. */
export async function isNamespaceGone(cluster: Cluster, name: string): Promise<boolean> {
  const reading = cluster.get(kinds.NAMESPACES, { name });
  return (await unlessForbidden(reading.then((found) => !found || !!found.metadata.deletionTimestamp))) ?? false;
}
