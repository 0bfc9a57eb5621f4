import type { ClusterState } from '../../model/cluster-state.ts';
import { isStaged, volumesOf, type Plan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { requestOf, claimNameOf, classOf, ordinalsOf } from '../../model/replicas.ts';
import { addedTemplates, nameOfTemplate } from '../../model/set-fields.ts';
import { claimRenames } from './renames.ts';

/** The most that a plan adds, at any moment, to what a ResourceQuota counts. */
export function demandOf(plan: Plan, { claims, set }: Pick<ClusterState, 'claims' | 'set'>): Map<string, bigint> {
  const demand = new Map<string, bigint>();
  const add = (storageClass: string | undefined, resource: string, amount: bigint): void => {
    const keys = [resource, `${storageClass}.storageclass.storage.k8s.io/${resource}`];
    if (resource === 'persistentvolumeclaims') keys.push('count/persistentvolumeclaims');
    for (const key of keys) demand.set(key, (demand.get(key) ?? 0n) + amount);
  };
  const here = claims.filter(({ metadata }) => metadata.namespace === plan.namespace);
  const requests = new Map(here.map((claim) => [claim.metadata.name, requestOf(claim)]));

  for (const volume of volumesOf(plan)) {
    const { action, claim, from, to } = volume;
    if (action === 'keep' || action === 'modify') continue;
    add(to.storageClass, 'requests.storage', bytesOf(to.size));
    add(to.storageClass, 'persistentvolumeclaims', 1n);
    if (isStaged(volume)) continue;
    add(from.storageClass, 'requests.storage', -(requests.get(claim) ?? 0n));
    add(from.storageClass, 'persistentvolumeclaims', -1n);
  }
  const change = plan.template?.set;
  if (!change) return demand;
  // A renamed PVC exists under both names until its replica's turn.
  const added = [
    ...claimRenames(plan, claims, change.renames).map(({ old, to }) => ({ name: to, claim: old })),
    ...addedTemplates(change).flatMap((claim) =>
      ordinalsOf(set).map((ordinal) => ({ name: claimNameOf(nameOfTemplate(claim), plan.name, ordinal), claim })),
    ),
  ];
  for (const { claim } of added.filter(({ name }) => !requests.has(name))) {
    add(classOf(claim), 'requests.storage', requestOf(claim));
    add(classOf(claim), 'persistentvolumeclaims', 1n);
  }
  return demand;
}

/** The ResourceQuotas with this plan's usage added, for planning the next StatefulSet of the same run. */
export function quotasAfter(plan: Plan, snapshot: ClusterState, reached: 'prepared' | 'done'): ClusterState['quotas'] {
  const demand = demandOf(plan, snapshot);
  for (const { from } of reached === 'done' ? volumesOf(plan).filter(isStaged) : []) {
    const freed = { 'requests.storage': bytesOf(from.size), persistentvolumeclaims: 1n };
    for (const [resource, amount] of Object.entries(freed)) {
      for (const key of [
        resource,
        `count/${resource}`,
        `${from.storageClass}.storageclass.storage.k8s.io/${resource}`,
      ]) {
        demand.set(key, (demand.get(key) ?? 0n) - amount);
      }
    }
  }
  return quotasWith(snapshot.quotas, demand);
}

function quotasWith(quotas: ClusterState['quotas'], demand: Map<string, bigint>): ClusterState['quotas'] {
  return quotas.map((quota) => {
    const used = Object.entries(quota.status?.used ?? {}).map(([key, amount]) => {
      const after = bytesOf(amount) + (demand.get(key) ?? 0n);
      return [key, demand.has(key) ? String(after < 0n ? 0n : after) : amount];
    });
    return { ...quota, status: { ...quota.status, used: Object.fromEntries(used) as Record<string, string> } };
  });
}
