import { NETWORK_POLICIES, PODS, SECRETS } from '../../../kube/kinds.ts';
import { unlessForbidden } from '../../../kube/read.ts';
import { OPERATION_LABEL, ROLE_LABEL } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { keysName, policyName } from '../../../mover/spec/connection.ts';
import { MOVER_ROLES, type MoverRole } from '../../../mover/spec/names.ts';
import { moverName } from '../../../mover/spec/pod.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { operationOf } from '../staging/temporaries.ts';
import { copiedVolumesOf } from './lookups.ts';

export type Movers = Partial<Record<MoverRole, Pod>>;

export async function readMovers(run: Run, claim: string): Promise<Movers> {
  const { namespace, operation } = run;
  const movers: Movers = {};
  await Promise.all(
    MOVER_ROLES.map(async (role) => {
      const pod = await run.cluster.get(PODS, { namespace, name: moverName(operation.id, claim, role) });
      if (pod?.metadata.labels?.[OPERATION_LABEL] === operation.id) movers[role] = pod;
    }),
  );
  return movers;
}

/**
 * Deletes movers gracefully, because only the kubelet can confirm that one has stopped writing. A keeper pod mounts
 * nothing and ignores SIGTERM, so it is force-deleted.
 */
export async function deleteMoverPods(run: Run, pods: Pod[]): Promise<void> {
  await Promise.all(
    pods.map(async ({ metadata: { name, namespace, uid, labels, deletionTimestamp } }) => {
      const gracePeriodSeconds = labels?.[ROLE_LABEL] === 'keeper' ? 0 : undefined;
      if (deletionTimestamp && gracePeriodSeconds === undefined) return;
      await run.cluster.remove(PODS, { name, namespace }, { uid, gracePeriodSeconds });
    }),
  );
}

/** True once a PVC has no movers left. */
export async function deleteMoversOfClaim(run: Run, claim: string): Promise<boolean> {
  const pods = Object.values(await readMovers(run, claim));
  await deleteMoverPods(run, pods);
  return pods.length === 0;
}

export async function removeMovers(run: Run, replica: ReplicaPlan): Promise<void> {
  await run.until(
    replica.name,
    async () => {
      const gone = await Promise.all(copiedVolumesOf(replica).map(({ claim }) => deleteMoversOfClaim(run, claim)));
      return gone.every(Boolean) ? DONE : waitFor('the mover pods to stop');
    },
    { everyMs: 200 },
  );
}

/**
 * The NetworkPolicy is created before the Secrets and deleted after them, so if it is gone there is nothing to delete.
 */
export async function removeCopyAccess(run: Run): Promise<void> {
  const { cluster, namespace, operation } = run;
  const claims = operation.plan.replicas.flatMap(copiedVolumesOf).map(({ claim }) => claim);
  if (claims.length === 0) return;
  const ref = { namespace, name: policyName(operationOf(run)) };
  const policy = await unlessForbidden(cluster.get(NETWORK_POLICIES, ref));
  if (!policy) return;
  for (const claim of claims) await cluster.remove(SECRETS, { namespace, name: keysName(operation.id, claim) });
  await cluster.remove(NETWORK_POLICIES, ref, { uid: policy.metadata.uid });
}
