import * as kinds from '../../kube/kinds.ts';
import type { SetRef } from '../../journal/lock.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import type { Kind } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { RUN_LABEL, RUN_NAMESPACE, RUN_SETS, setKey } from '../../model/marks.ts';
import type { KubeObject, Metadata } from '../../model/objects.ts';
import { runnerName, type RunnerAssignment } from './assignment.ts';

// A runner's ClusterRole owns all its other objects, so one DELETE request removes them all, including its permissions.

export const OWNED_KINDS: Kind[] = [
  kinds.NAMESPACES,
  kinds.SERVICE_ACCOUNTS,
  kinds.CLUSTER_ROLE_BINDINGS,
  kinds.ROLES,
  kinds.ROLE_BINDINGS,
  kinds.CONFIGMAPS,
  kinds.SECRETS,
  kinds.JOBS,
];

export type Ownership = Pick<Metadata, 'ownerReferences'>;

export function ownedBy({ metadata: { name, uid = '' } }: KubeObject): Ownership {
  const { apiVersion, kind } = kinds.CLUSTER_ROLES;
  return { ownerReferences: [{ apiVersion, kind, name, uid }] };
}

/**
 * Treats "already exists" as success: the names are random, so the object can only come from a retry of this request.
 */
export async function createOnce(
  cluster: Cluster,
  { kind, object }: { kind: Kind; object: KubeObject },
): Promise<KubeObject> {
  try {
    return await cluster.create(kind, object);
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
    return (kind === kinds.CLUSTER_ROLES && (await cluster.get(kind, object.metadata))) || object;
  }
}

export async function adopt(cluster: Cluster, { unowned }: RunnerAssignment, metadata: Ownership): Promise<void> {
  for (const kind of OWNED_KINDS) {
    for (const ref of unowned.filter((each) => each.kind === kind.kind)) {
      await cluster.patch(kind, ref, { metadata }).catch((error: unknown) => {
        if (!isApiError(error, 404)) throw error;
      });
    }
  }
}

export const removeRunner = (cluster: Cluster, id: string): Promise<void> =>
  cluster.remove(kinds.CLUSTER_ROLES, { name: runnerName(id) }, { propagation: 'Background' });

export interface RunnerRef {
  id: string;
  namespace: string;
}

/** The runners that exist for a StatefulSet. Empty if the user isn't allowed to list ClusterRoles. */
export async function runnersFor(cluster: Cluster, { namespace, name }: SetRef): Promise<RunnerRef[]> {
  const roles = (await unlessForbidden(cluster.list(kinds.CLUSTER_ROLES, { labelSelector: RUN_LABEL }))) ?? [];
  return roles
    .filter(({ metadata }) => metadata.annotations?.[RUN_SETS]?.includes(JSON.stringify(setKey(namespace, name))))
    .map(({ metadata: { labels, annotations } }) => ({
      id: labels?.[RUN_LABEL] ?? '',
      namespace: annotations?.[RUN_NAMESPACE] ?? '',
    }));
}
