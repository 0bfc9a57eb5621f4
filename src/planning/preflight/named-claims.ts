import type { Cluster } from '../../kube/cluster.ts';
import { volumesOf, type Plan } from '../../model/plan.ts';
import { claimIn, type Snapshot } from '../../model/snapshot.ts';
import { readDeployer } from '../inventory/owners.ts';
import type { Judgement } from '../plan/owners/intent.ts';
import { judgeNamedClaim } from '../plan/owners/judge-named-claim.ts';

/** What a plan means for the tools (Helm, Argo CD, Flux) that deploy the PVCs which are mounted by name. Changes nothing. */
export async function inspectNamedClaims(cluster: Cluster, snapshot: Snapshot, plan: Plan): Promise<Judgement> {
  const judgements: Judgement[] = [];
  for (const volume of volumesOf(plan)) {
    const claim =
      volume.action !== 'keep' && plan.namedClaims?.includes(volume.claim) && claimIn(snapshot, volume.claim);
    if (claim) judgements.push(judgeNamedClaim(snapshot.address, volume, claim, await readDeployer(cluster, claim)));
  }
  return { findings: judgements.flatMap(({ findings }) => findings), next: judgements.flatMap(({ next }) => next) };
}
