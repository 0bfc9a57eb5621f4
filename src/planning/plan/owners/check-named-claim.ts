import type { Address } from '../../../model/command-line.ts';
import { notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import type { Claim } from '../../../model/objects.ts';
import { replacesVolume, type VolumePlan } from '../../../model/plan.ts';
import { changedFields, describeChanges, withChanges, type ClaimChange } from './change.ts';
import type { Deployer } from './check-source.ts';
import { describeSource, groupOf, resourceRefOf } from './detect.ts';
import { stopHealingCommand, syncModeOf } from './gitops.ts';
import { upgradeFor, valuesAdvice, type Upgrade } from './helm/advice.ts';
import { upgradeStep } from './helm/next-step.ts';
import { changesTowards, renderedAs, setOfClaim, withLiveValues, type Release } from './helm/release.ts';
import type { OwnerReview } from './intent.ts';
import { operatorFor } from './known-operators.ts';

const FORCED = 'a forced apply would delete the PVC and its data';

/** Finds operators and GitOps tools that could recreate the PVC while we replace it, or revert it afterwards. */
function checkOtherWriters(address: Address, claim: Claim, deployer: Deployer | undefined): Finding[] {
  const { name } = claim.metadata;
  const owner = resourceRefOf(claim);
  if (owner) {
    const message = `${owner.kind} ${owner.name} owns ${name}, and its operator may recreate that PVC.`;
    return [warning('owner-watching', message, 'To pause it, add --pause-deployment NAMESPACE/NAME.')];
  }
  if (deployer?.source.tool !== 'argo' && deployer?.source.tool !== 'flux') return [];
  const { source, syncer, unreadable } = deployer;
  const who = describeSource(source);
  if (!syncer) {
    const report = source.tool === 'argo' && source.evidence === 'hint' ? warning : refusal;
    const message = `${name} is marked as deployed by ${who}, and we can't tell whether that would recreate it: ${unreadable}.`;
    return [report('gitops-unverified', message, "Make sure that it doesn't sync during the run.")];
  }
  const mode = syncModeOf(syncer, claim);
  if (mode === 'self-heal') {
    const message = `${who} reverts changes to ${name} automatically, and could replace the new PVC with an empty one.`;
    return [refusal('gitops-self-heal', message, `Pause it for the run:\n${stopHealingCommand(address, syncer)}`)];
  }
  const message = `${who} applies ${name} whenever its source changes.`;
  return mode === 'on-commit'
    ? [warning('gitops-sync', message, "Don't merge changes to its source until this run ends.")]
    : [];
}

/** Whether the PVC's manifest may refer to the old PV or its data source. The replacement PVC must not. */
const choosesItsVolume = ({ metadata, spec }: Claim): boolean =>
  !!(spec.selector ?? spec.dataSource ?? spec.dataSourceRef) ||
  !metadata.annotations?.['pv.kubernetes.io/bound-by-controller'];

/** What the Helm release that renders the PVC needs. `none` if it already has the change. */
function upgradeOf(
  address: Address,
  change: ClaimChange,
  claim: Claim,
  release?: Release,
): Upgrade | 'none' | 'unknown' {
  const rendered = release && renderedAs(release, setOfClaim(claim));
  if (!rendered) return 'unknown';
  const changes = changesTowards(rendered, withChanges(withLiveValues(rendered, claim), [change]));
  return changes.length > 0 ? upgradeFor(address, release, rendered, changes) : 'none';
}

/** Checks a PVC that is mounted by name. It is deployed from its own manifest, and not from a volumeClaimTemplate. */
export function checkNamedClaim(
  address: Address,
  volume: VolumePlan,
  claim: Claim,
  deployer?: Deployer,
  isFromManifest = false,
): OwnerReview {
  const { name } = claim.metadata;
  const change = { ...volume, template: name };
  const isReplaced = replacesVolume(volume);
  const owner = resourceRefOf(claim);
  const field = owner && operatorFor(groupOf(owner.apiVersion), owner.kind)?.makesClaimsFrom;
  // This operator also owns the StatefulSet, so `checkOperator` reports on it.
  if (field) {
    const why = `In ${owner.kind} ${owner.name}, or the resource that it is made from, put ${describeChanges([change])} in ${field}. Until then the operator can't update that PVC.`;
    return { findings: [], next: changedFields(change).length > 0 ? [{ why }] : [] };
  }
  const findings = isReplaced ? checkOtherWriters(address, claim, deployer) : [];
  const isOutdated = !isFromManifest && changedFields(change).length > 0;
  const upgrade = isOutdated ? upgradeOf(address, change, claim, deployer?.release) : 'none';
  // Flux would undo a helm upgrade that is run by hand.
  const isByHand = typeof upgrade === 'object' && deployer?.source.tool === 'helm';
  const edits = [
    upgrade !== 'none' && !isByHand && `put ${describeChanges([change])}`,
    isReplaced && choosesItsVolume(claim) && 'leave out any volumeName, selector or dataSource',
  ].filter(Boolean);
  const source = deployer && deployer.source.tool !== 'kubectl' ? ` (${describeSource(deployer.source)})` : '';
  const sentences = [
    `In the manifest or chart that creates the PVC ${name}${source}, ${edits.join(', and ')}.`,
    ...(typeof upgrade === 'object' && !isByHand ? valuesAdvice(upgrade).keys : []),
    `Until then applying it fails, and ${FORCED}.`,
  ];
  const next = [
    ...(edits.length > 0 ? [{ why: sentences.join(' ') }] : []),
    ...(isByHand ? [upgradeStep(upgrade)] : []),
  ];
  const [first] = next;
  if (!first) return { findings, next };
  const message = `PVC ${name} has a manifest of its own${source}, which this run doesn't change.`;
  const fix = isByHand
    ? [`Afterwards the release's values need ${valuesAdvice(upgrade).wanted}.`, ...valuesAdvice(upgrade).keys].join(' ')
    : first.why;
  return { findings: [...findings, notice('source-outdated', message, fix)], next };
}
