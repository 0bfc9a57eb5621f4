import { companionMetadata } from '../../journal/names.ts';
import type { Operation } from '../../journal/record.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournal } from '../../journal/store.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { readSet } from '../../kube/read.ts';
import type { Settings } from '../../model/goal.ts';
import {
  everywhere,
  groupsToRead,
  here,
  OPTIONAL_PERMISSIONS,
  permissionGroupsFor,
  PERMISSIONS,
  type PermissionGroup,
  type PermissionRule,
} from '../../model/permissions.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { readOperationLeftovers } from '../../planning/commands/salvage/leftovers.ts';
import { readOwner } from '../../planning/inventory/owners.ts';
import { groupOf } from '../../planning/plan/owners/detect.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import { runnerGrantsFor } from '../rename/grants.ts';

/** RBAC rules, and the namespace in which the namespaced ones apply. */
export interface Grant {
  namespace: string;
  rules: PermissionRule[];
}

/** Without a journal, any of our finalizers, labels and annotations may have to be removed. */
const SALVAGE: PermissionGroup[] = ['operate', 'restart', 'swap', 'copy', 'cordon', 'pin', 'cleanup-snapshots'];

function abilitiesOf(order: WorkOrder, open: Operation | undefined, given: Partial<Settings>): PermissionGroup[] {
  if (order.to === 'salvage') return SALVAGE;
  if (order.to === 'clean-up') return ['cleanup', 'cleanup-snapshots'];
  const planned = order.to === 'begin' ? order.operation.plan : order.to === 'roll-back' ? order.plan : undefined;
  const settings = settingsFrom(given, open?.settings);
  return ['operate', ...[planned, open?.plan].flatMap((plan) => (plan ? permissionGroupsFor(plan, settings) : []))];
}

/** The permissions to read this StatefulSet's operator and, if requested, to pause it. They cover no other operator. */
async function operatorGrants(
  cluster: Cluster,
  { basis, to }: WorkOrder,
  open: Operation | undefined,
  given: Partial<Settings>,
): Promise<Grant[]> {
  const grants: Grant[] = [];
  const set = (await readSet({ ...basis, cluster })) ?? open?.template?.manifest;
  const { kind, ref } = (set && (await readOwner(cluster, set))) ?? {};
  const paused = to === 'salvage' ? (await readOperationLeftovers({ ...basis, cluster })).paused : open?.paused;
  if (kind && ref) {
    const pauses = given.pauseOwner ?? paused?.owner ?? open?.settings.pauseOwner;
    const group = groupOf(kind.apiVersion);
    const rules = [
      here(kind.plural, pauses ? 'get patch' : 'get', group),
      here(`${kind.plural}/finalizers`, 'update', group),
    ];
    grants.push({
      namespace: basis.namespace,
      rules: rules.map((rule) => ({ ...rule, scope: kind.scope, names: [ref.name] })),
    });
  }
  // With OwnerReferencesPermissionEnforcement, changing a PVC's owner references needs `delete`.
  if (ref ?? Object.values(set?.spec.persistentVolumeClaimRetentionPolicy ?? {}).includes('Delete')) {
    grants.push({
      namespace: basis.namespace,
      rules: [here('persistentvolumeclaims', 'delete'), here('pods/finalizers', 'update')],
    });
  }
  const [namespace, name] = (given.pauseDeployment ?? paused?.deployment)?.split('/') ?? [];
  if (namespace && name) {
    grants.push({
      namespace,
      rules: [{ ...here('deployments', 'get patch', 'apps'), names: [name] }, here('pods', 'list')],
    });
    if (to === 'salvage') grants.push({ namespace, rules: [everywhere('deployments', 'list', 'apps')] });
  }
  return grants;
}

/** The permissions that a runner needs to carry out an order. */
export async function grantsFor(cluster: Cluster, order: WorkOrder, given: Partial<Settings>): Promise<Grant[]> {
  const { basis } = order;
  const journal = basis.isSpoilt ? undefined : (await readJournal(cluster, basis)).journal;
  const open = journal?.operation;
  const abilities = [...abilitiesOf(order, open, given), ...groupsToRead(basis.name)];
  const rules = [
    ...abilities.flatMap((ability) => PERMISSIONS[ability]),
    ...OPTIONAL_PERMISSIONS.trail,
    { ...here('configmaps', 'patch'), names: [companionMetadata(basis, 'progress').name] },
  ];
  if (order.to === 'rename' || order.to === 'remove-old-name')
    return [{ namespace: basis.namespace, rules }, ...(await runnerGrantsFor(cluster, order))];
  if (order.to === 'clean-up') return [{ namespace: basis.namespace, rules }];
  // With OwnerReferencesPermissionEnforcement, this is needed to create a pod or PVC that the StatefulSet owns.
  rules.push(...OPTIONAL_PERMISSIONS.checks);
  if (isStatefulSet(basis.name))
    rules.push({ ...here('statefulsets/finalizers', 'update', 'apps'), names: [basis.name] });
  if (abilities.includes('restart'))
    rules.push(...PERMISSIONS.place, ...OPTIONAL_PERMISSIONS.restarts, ...(open ? OPTIONAL_PERMISSIONS.growth : []));
  if (abilities.includes('snapshot')) rules.push(...OPTIONAL_PERMISSIONS.snapshots);
  // A rollback pauses the operator if the operation that it undoes did.
  const earlier =
    open ?? (order.to === 'roll-back' ? journal?.history.find(({ id }) => id === order.plan.undoes?.id) : undefined);
  return [{ namespace: basis.namespace, rules }, ...(await operatorGrants(cluster, order, earlier, given))];
}
