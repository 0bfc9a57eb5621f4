import type { Cluster } from '../../../kube/cluster.ts';
import { CLAIMS, QUOTAS, VOLUMES } from '../../../kube/kinds.ts';
import { unlessForbidden } from '../../../kube/read.ts';
import { claimIn, volumeBehind } from '../../../model/cluster-state.ts';
import { selectedNodeOf } from '../../../model/drivers.ts';
import { withHold, withoutFinalizers } from '../../../model/finalizers.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Claim, Volume } from '../../../model/objects.ts';
import type { Plan, VolumePlan } from '../../../model/plan.ts';
import { toQuantity } from '../../../model/quantity.ts';
import { accessModeOf, classOf, PVC_PROTECTION, requestOf } from '../../../model/replicas.ts';
import type { CheckInput } from '../../plan/checks/check.ts';
import { retainUndone } from '../../plan/checks/new-volumes.ts';
import { newVolumeOf } from '../../plan/checks/subject.ts';
import { admittedForm, answerTo, DRY_RUN, findingsFor, type DryRunAnswer } from './dry-run.ts';
import { afterFreeing, claimUsage } from './quota.ts';
import { newClaimFor, oldClaimFor, reservePatch, retainPatch } from './swap-requests.ts';

const POLICY_FIX =
  'Change the quota or policy that it names. If it only requires labels, add them to the present PVC, from which they are copied.';

/** The fields that decide what a PVC is bound to. */
const bindingFieldsOf = (claim: Claim): Record<string, unknown> => ({
  storageClassName: classOf(claim),
  volumeName: claim.spec.volumeName || undefined,
  accessModes: accessModeOf(claim),
  volumeMode: claim.spec.volumeMode ?? 'Filesystem',
  // A PVC that names its PV can't request more than that PV's capacity.
  size: claim.spec.volumeName && toQuantity(requestOf(claim)),
});

/** A finding if a mutating webhook or policy would make the PVC differ from what the plan needs. */
export function alterationFindings(wanted: Claim, stored: Claim | undefined, what: string): Finding[] {
  if (!stored) return [];
  const [before, after] = [bindingFieldsOf(wanted), bindingFieldsOf(stored)];
  const changes = Object.keys(before)
    .filter((field) => before[field] !== after[field])
    .map((field) => `${field} from ${JSON.stringify(before[field] ?? '')} to ${JSON.stringify(after[field] ?? '')}`);
  if (changes.length === 0) return [];
  const message = `A webhook or policy would change ${what}: ${changes.join(', ')}.`;
  return [{ id: 'admission', severity: 'error', message, fix: 'Exempt this namespace from it for the run.' }];
}

/** Why the cluster would refuse to create this PVC once the one with the same name has gone, if it would. */
export async function refusalOfClaim(cluster: Cluster, claim: Claim): Promise<string | undefined> {
  const first = await answerTo(cluster.create(CLAIMS, claim, DRY_RUN));
  const quotas =
    first.is === 'over-quota'
      ? await unlessForbidden(cluster.list(QUOTAS, { namespace: claim.metadata.namespace }))
      : [];
  const answer = afterFreeing(first, quotas ?? [], claimUsage(claim), [claimUsage(claim)]);
  return answer.is === 'refused' ? answer.said : undefined;
}

async function rehearseVolume(cluster: Cluster, plan: Plan, volume: Volume, claimName: string): Promise<Finding[]> {
  const { name } = volume.metadata;
  const patch = (body: object): Promise<DryRunAnswer<Volume>> =>
    answerTo(cluster.patch(VOLUMES, { name }, body, DRY_RUN));
  const [retained, reserved] = await Promise.all([
    patch(retainPatch(plan, volume, claimName)),
    patch(reservePatch(plan, { name: claimName })),
  ]);
  const stored = retained.is === 'allowed' ? retained.stored : undefined;
  return [
    ...findingsFor(retained, `set the PV of ${claimName} to Retain`),
    ...findingsFor(reserved, `bind the PV of ${claimName} to another PVC`),
    ...(stored && stored.spec.persistentVolumeReclaimPolicy !== 'Retain' ? [retainUndone(stored)] : []),
  ];
}

/** `cause` tells apart the `admission` findings that have different fixes. */
export type TurnFinding = Finding & { cause?: 'new-pvc-refused' | 'new-pvc-altered' };

const causedBy = (cause: TurnFinding['cause'], findings: Finding[]): TurnFinding[] =>
  findings.map((finding) => (finding.id === 'admission' ? { ...finding, cause } : finding));

/** Sends every request of one PVC's swap as a dry run: forward, and back to the old PV. */
export async function rehearseSwap(
  cluster: Cluster,
  subject: CheckInput,
  volumePlan: VolumePlan,
): Promise<TurnFinding[]> {
  const { snapshot, plan } = subject;
  const name = volumePlan.claim;
  const [claim, old] = [claimIn(snapshot, name), volumeBehind(snapshot, name)];
  if (!claim || !old || claim.metadata.deletionTimestamp) return [];
  const next = newVolumeOf(subject, volumePlan);
  // Until the new PV exists, the old one's name is sent: a policy may look the PV up.
  const target = volumePlan.action === 'rebuild' ? undefined : (next ?? old).metadata.name;
  const forward = newClaimFor(claim, volumePlan.to, { name: target, node: selectedNodeOf(next) });
  const back = oldClaimFor(claim, old.metadata.name);
  const staging = next?.spec.claimRef?.name && claimIn(snapshot, next.spec.claimRef.name);

  const patch = (body: object = {}): Promise<DryRunAnswer<Claim>> =>
    answerTo(cluster.patch(CLAIMS, claim.metadata, body, DRY_RUN));
  const create = async (wanted: Claim, freed: Claim[]): Promise<DryRunAnswer<Claim>> =>
    afterFreeing(
      await answerTo(cluster.create(CLAIMS, wanted, DRY_RUN)),
      snapshot.quotas,
      claimUsage(wanted),
      freed.map(claimUsage),
    );
  const [held, deleted, unprotected, created, stored, recreated, ...ofVolumes] = await Promise.all([
    patch(withHold(claim)),
    answerTo(cluster.remove(CLAIMS, claim.metadata, DRY_RUN)),
    patch(withoutFinalizers(claim, PVC_PROTECTION)),
    create(forward, staging && staging !== claim ? [claim, staging] : [claim]),
    admittedForm(cluster, CLAIMS, forward),
    create(back, [claim]),
    ...(next ? [old, next] : [old]).map((volume) => rehearseVolume(cluster, plan, volume, name)),
  ]);
  return [
    ...findingsFor(held, `add a finalizer to the PVC ${name}`),
    ...findingsFor(deleted, `delete the old PVC ${name}`),
    ...findingsFor(unprotected, `remove the finalizers of the old PVC ${name}`),
    ...causedBy('new-pvc-refused', findingsFor(created, `create the new PVC ${name}`, { fix: POLICY_FIX })),
    ...causedBy('new-pvc-altered', alterationFindings(forward, stored, `the new PVC ${name}`)),
    ...findingsFor(recreated, `create the PVC ${name} again on its old PV`, {
      id: 'no-way-back',
      fix: 'If replacing the PVC failed, the replica would stay down. Suspend that quota or policy for the run.',
    }),
    ...ofVolumes.flat(),
  ];
}
