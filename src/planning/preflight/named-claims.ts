import type { Cluster } from '../../kube/cluster.ts';
import { claimIn, type ClusterState } from '../../model/cluster-state.ts';
import { volumesOf, type Plan } from '../../model/plan.ts';
import { readRelease } from '../inventory/helm.ts';
import { readDeployer } from '../inventory/owners.ts';
import { checkNamedClaim } from '../plan/owners/check-named-claim.ts';
import { helmSourceOf } from '../plan/owners/detect.ts';
import type { OwnerReview } from '../plan/owners/intent.ts';

/** What a plan means for the tools (Helm, Argo CD, Flux) that deploy the PVCs which are mounted by name. Changes nothing. */
export async function inspectNamedClaims(cluster: Cluster, snapshot: ClusterState, plan: Plan): Promise<OwnerReview> {
  const judgements: OwnerReview[] = [];
  for (const volume of volumesOf(plan)) {
    const claim =
      volume.action !== 'keep' && plan.namedClaims?.includes(volume.claim) && claimIn(snapshot, volume.claim);
    if (!claim) continue;
    const helm = helmSourceOf(claim);
    const [found, release] = await Promise.all([readDeployer(cluster, claim), helm && readRelease(cluster, helm)]);
    const deployer = found && { ...found, release: release === 'forbidden' ? undefined : release };
    judgements.push(checkNamedClaim(snapshot.address, volume, claim, deployer, plan.command === 'apply'));
  }
  return { findings: judgements.flatMap(({ findings }) => findings), next: judgements.flatMap(({ next }) => next) };
}
