import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS } from '../../../kube/kinds.ts';
import { named, type ClusterState } from '../../../model/cluster-state.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Claim, StatefulSet } from '../../../model/objects.ts';
import { here } from '../../../model/permissions.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { replicasOf, templatesOf } from '../../../model/replicas.ts';
import { claimFromTemplate } from '../../../model/template-claim.ts';
import type { ClaimChange } from '../../plan/owners/change.ts';
import { recreatedSetOf } from '../../plan/owners/recreated-set.ts';
import { permittedOf } from '../permissions.ts';
import { answerTo, DRY_RUN, findingsFor, notVerified } from './dry-run.ts';

/** The PVC that the controller would create from a template, for the first ordinal that has none. */
function nextClaimOf(snapshot: ClusterState, set: StatefulSet, templateName: string): Claim {
  const template = templatesOf(set).find((each) => each.metadata?.name === templateName) ?? {};
  return claimFromTemplate(set, template, Math.max(-1, ...replicasOf(set, snapshot).map(({ ordinal }) => ordinal)) + 1);
}

/** A snapshot or a PVC can be restored only by its own driver, and into a volume that is no smaller. */
function dataSourceFindings(
  { classes }: ClusterState,
  { spec }: Claim,
  { template, from, to }: ClaimChange,
): Finding[] {
  const source = spec.dataSourceRef ?? spec.dataSource;
  if (!source || !['VolumeSnapshot', 'PersistentVolumeClaim'].includes(source.kind)) return [];
  const [before, after] = [from, to].map(({ storageClass }) => named(classes, storageClass)?.provisioner);
  if (before === after && bytesOf(to.size) >= bytesOf(from.size)) return [];
  return [
    {
      id: 'scale-up',
      severity: 'warning',
      message: `The volumeClaimTemplate ${template} fills new PVCs from the ${source.kind} ${source.name}, which may not work ${before === after ? 'in a smaller volume' : `with ${after}`}. A replica that you add later would then stay Pending.`,
      fix: "Before you scale up, create that replica's PVC yourself, or remove the template's dataSource.",
    },
  ];
}

/** Whether a replica that is added after the template has changed would still get its PVCs. */
export async function scaleUpFindings(
  cluster: Cluster,
  snapshot: ClusterState,
  changes: ClaimChange[],
): Promise<Finding[]> {
  const [rule] = await permittedOf(cluster, snapshot.address.namespace, [here('persistentvolumeclaims', 'create')]);
  if (!rule?.verbs.length)
    return [
      notVerified('a replica that you add later would get its PVC', "You don't have the permission to create PVCs."),
    ];
  const findings = await Promise.all(
    changes.map(async (change) => {
      const [present, next] = [snapshot.set, recreatedSetOf(snapshot.set, changes)].map((set) =>
        nextClaimOf(snapshot, set, change.template),
      ) as [Claim, Claim];
      const [before, after] = await Promise.all(
        [present, next].map((claim) => answerTo(cluster.create(CLAIMS, claim, DRY_RUN))),
      );
      // A quota can be raised when it is needed, and a PVC that is refused already is not caused by this plan.
      const isBroken = after?.is === 'refused' && before?.is !== 'refused';
      const what = `create the PVC ${next.metadata.name} from the new template, when you scale up`;
      return [
        ...(isBroken ? findingsFor(after, what, { id: 'scale-up' }) : []),
        ...dataSourceFindings(snapshot, next, change),
      ];
    }),
  );
  return findings.flat();
}
