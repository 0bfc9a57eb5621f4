// The permissions that a runner or a watchdog needs for a rename, in each of its two namespaces.
import type { Cluster } from '../../kube/cluster.ts';
import { objectKindOf } from '../../kube/read.ts';
import { inParallel } from '../../model/concurrency.ts';
import {
  here,
  OPTIONAL_PERMISSIONS,
  PERMISSIONS,
  renamePermissionGroups,
  everywhere,
} from '../../model/permissions.ts';
import { hasPods, type RenameEnd, type RenamePlan } from '../../model/rename.ts';
import { objectNameOf } from '../../model/workload.ts';
import { isNamespaceGone } from '../../planning/inventory/rename.ts';
import { permittedOf } from '../../planning/preflight/permissions.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import type { Grant } from '../detached/permissions.ts';

/** No Role can be created in a namespace that has been deleted since. */
async function liveEndsOf(cluster: Cluster, rename: RenamePlan | undefined): Promise<RenameEnd[]> {
  const ends = rename ? [rename.from, rename.to] : [];
  const gone = await Promise.all(ends.map(({ namespace }) => isNamespaceGone(cluster, namespace)));
  return ends.filter((_, index) => !gone[index]);
}

export async function runnerGrantsFor(cluster: Cluster, order: WorkOrder): Promise<Grant[]> {
  const all = await liveEndsOf(
    cluster,
    order.to === 'rename' && order.action !== 'forget' ? order.operation.plan.rename : undefined,
  );
  const ends = order.to === 'remove-old-name' ? [order.basis] : all;
  const rules = [
    ...[...renamePermissionGroups(ends), 'place' as const].flatMap((group) => PERMISSIONS[group]),
    ...OPTIONAL_PERMISSIONS.checks,
    ...OPTIONAL_PERMISSIONS.workloads,
  ];
  return ends.map(({ namespace }) => ({ namespace, rules }));
}

/** A watchdog only scales the two workloads and rebinds their PVs, which it is allowed to patch by name. */
export async function watchdogGrantsFor(cluster: Cluster, rename: RenamePlan | undefined): Promise<Grant[]> {
  return inParallel(await liveEndsOf(cluster, rename), 1, async (end) => {
    const workload = { ...here(objectKindOf(end.name).plural, 'get patch', 'apps'), names: [objectNameOf(end.name)] };
    const rules = [
      here('pods', 'list delete'),
      here('persistentvolumeclaims', 'get create patch'),
      here('events', 'list'),
    ];
    const wanted = [...rules, ...(hasPods(end) ? [workload] : []), everywhere('persistentvolumes', 'get')];
    return { namespace: end.namespace, rules: await permittedOf(cluster, end.namespace, wanted) };
  });
}
