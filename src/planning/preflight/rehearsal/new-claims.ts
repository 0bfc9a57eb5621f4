// The PVCs that added and renamed volumeClaimTemplates need.
import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import { claimIn, named, type ClusterState } from '../../../model/cluster-state.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Claim, Pod } from '../../../model/objects.ts';
import type { Plan } from '../../../model/plan.ts';
import { classOf, ordinalsOf } from '../../../model/replicas.ts';
import { addedTemplates } from '../../../model/set-fields.ts';
import { claimFromTemplate } from '../../../model/template-claim.ts';
import { claimRenames, isBound, renamedClaim } from '../../plan/renames.ts';
import { defaultClassOf } from '../../plan/selection.ts';
import { successorOf } from '../../plan/successor.ts';
import { answerTo, DRY_RUN, findingsFor } from './dry-run.ts';
import { movePatch } from './swap-requests.ts';

/** The PVCs of added volumeClaimTemplates that this replica doesn't have yet. */
function missingClaims(snapshot: ClusterState, { template }: Plan, ordinal: number): Claim[] {
  return (template?.set ? addedTemplates(template.set) : [])
    .map((each) => claimFromTemplate(successorOf(snapshot.set, template), each, ordinal))
    .filter(({ metadata }) => !claimIn(snapshot, metadata.name));
}

/** The cluster as the scheduler will see it for this replica's next pod: with its added PVCs. */
export function withAddedClaims(snapshot: ClusterState, plan: Plan, ordinal: number): ClusterState {
  const added = missingClaims(snapshot, plan, ordinal).map((claim) => ({
    ...claim,
    spec: { ...claim.spec, storageClassName: classOf(claim) ?? defaultClassOf(snapshot)?.metadata.name },
  }));
  return added.length > 0 ? { ...snapshot, claims: [...snapshot.claims, ...added] } : snapshot;
}

/** The pod with its renamed PVCs under their old names, which is how their PVs can be found now. */
export function withOldClaimNames(snapshot: ClusterState, plan: Plan, pod: Pod): Pod {
  const renames = claimRenames(plan, snapshot.claims, plan.template?.set?.renames);
  const volumes = pod.spec.volumes?.map((volume) => {
    const old = renames.find(({ to }) => to === volume.persistentVolumeClaim?.claimName)?.old;
    return old && isBound(old) ? { ...volume, persistentVolumeClaim: { claimName: old.metadata.name } } : volume;
  });
  return { ...pod, spec: { ...pod.spec, volumes } };
}

/** Sends the requests for one replica's added PVCs, and for one PVC of each renamed template, as dry runs. */
export async function rehearseNewClaims(cluster: Cluster, snapshot: ClusterState, plan: Plan): Promise<Finding[]> {
  const [ordinal] = ordinalsOf(snapshot.set);
  const bound = claimRenames(plan, snapshot.claims, plan.template?.set?.renames).filter(({ old }) => isBound(old));
  const renames = [...new Map(bound.map((each) => [each.template, each])).values()];
  const created = [
    ...(ordinal === undefined ? [] : missingClaims(snapshot, plan, ordinal)),
    ...renames.map((rename) => renamedClaim(successorOf(snapshot.set, plan.template), rename)),
  ];
  const requests: [string, () => Promise<unknown>][] = created.map((claim) => [
    `create the PVC ${claim.metadata.name}`,
    () => cluster.create(CLAIMS, claim, DRY_RUN),
  ]);
  for (const { old, to } of renames) {
    const volume = named(snapshot.volumes, old.spec.volumeName);
    requests.push([`delete the old PVC ${old.metadata.name}`, () => cluster.remove(CLAIMS, old.metadata, DRY_RUN)]);
    if (!volume) continue;
    const patch = movePatch(plan, volume, { name: to, uid: old.metadata.uid });
    requests.push([
      `bind the PV of ${old.metadata.name} to ${to}`,
      () => cluster.patch(VOLUMES, volume.metadata, patch, DRY_RUN),
    ]);
  }
  return (await Promise.all(requests.map(async ([what, send]) => findingsFor(await answerTo(send()), what)))).flat();
}
