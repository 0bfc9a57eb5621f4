import { isApiError, type Cluster } from '../cluster/cluster.ts';
import { CLAIMS, QUOTAS } from '../cluster/kinds.ts';
import { unlessForbidden } from '../inventory/read.ts';
import { successorClaim } from '../model/claim-manifest.ts';
import type { Finding } from '../model/finding.ts';
import type { Claim } from '../model/objects.ts';
import { bytesOf } from '../model/quantity.ts';
import { classOf, requestOf } from '../model/replicas.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import { replacesVolume, volumesOf, type Plan } from '../plan/plan.ts';

// A class is often left because a policy or a quota has retired it. Its claims can't be made again then.

/** Why the cluster would refuse this claim once its namesake has gone, if it would. */
export async function refusalOfClaim(cluster: Cluster, claim: Claim): Promise<string | undefined> {
  try {
    await cluster.create(CLAIMS, claim, { dryRun: true });
    return undefined;
  } catch (error) {
    if (!isApiError(error)) throw error;
    if (!/exceeded quota/.test(error.message)) return error.code === 409 ? undefined : error.message;
  }
  // The quota may only be counting a claim that is about to go.
  const prefix = `${classOf(claim)}.storageclass.storage.k8s.io`;
  const quotas = (await unlessForbidden(cluster.list(QUOTAS, { namespace: claim.metadata.namespace }))) ?? [];
  const needs = { [`${prefix}/persistentvolumeclaims`]: 1n, [`${prefix}/requests.storage`]: requestOf(claim) };
  for (const { metadata, spec, status } of quotas) {
    for (const [key, amount] of Object.entries(needs)) {
      const hard = spec?.hard?.[key];
      const hasRoom = hard === undefined || (bytesOf(hard) >= amount && bytesOf(hard) >= bytesOf(status?.used?.[key]));
      if (!hasRoom) return `quota ${metadata.name} limits ${key} to ${hard}`;
    }
  }
  return undefined;
}

/** Warns if a replica couldn't return to its old volume once its claim has been deleted. */
export async function readmissionFindings(cluster: Cluster, snapshot: Snapshot, plan: Plan): Promise<Finding[]> {
  const claims = snapshot.claims.filter(({ metadata }) => metadata.namespace === plan.namespace);
  const ofEachClass = new Map(
    volumesOf(plan)
      .filter(replacesVolume)
      .map(({ from, claim }) => [from.storageClass, claim]),
  );
  const findings: Finding[] = [];
  for (const [storageClass, name] of ofEachClass) {
    const claim = named(claims, name);
    const refusal = claim && (await refusalOfClaim(cluster, successorClaim(claim, { storageClass })));
    if (!refusal) continue;
    findings.push({
      id: 'no-way-back',
      severity: 'warning',
      message: `${storageClass ? `Claims of class ${storageClass}` : 'PVCs with no StorageClass'} can't be made any more: ${refusal}. A replica whose swap fails would stay down until that is lifted.`,
      fix: 'To keep the way back open, lift it for the run.',
    });
  }
  return findings;
}
