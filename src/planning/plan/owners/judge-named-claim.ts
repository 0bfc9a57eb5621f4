import type { Address } from '../../../model/command-line.ts';
import type { Finding } from '../../../model/finding.ts';
import type { Claim } from '../../../model/objects.ts';
import { replacesVolume, type VolumePlan } from '../../../model/plan.ts';
import { notice, refusal, warning } from './catalog.ts';
import { changedFields, describeChanges } from './change.ts';
import { describeSource, groupOf, resourceRefOf } from './detect.ts';
import { stopHealingCommand, syncModeOf } from './gitops.ts';
import type { Judgement } from './intent.ts';
import type { Deployer } from './judge-source.ts';
import { operatorFor } from './known-operators.ts';

const FORCED = 'a forced apply would delete the claim, and its data with it';

/** Who else may act on the claim between its deletion and its successor, or on finding that successor different. */
function checkOtherWriters(address: Address, claim: Claim, deployer: Deployer | undefined): Finding[] {
  const { name } = claim.metadata;
  const owner = resourceRefOf(claim);
  if (owner) {
    const message = `${owner.kind} ${owner.name} owns ${name}, and its operator may make that claim anew.`;
    return [warning('owner-watching', message, 'To keep it out of the way, add --pause-deployment NAMESPACE/NAME.')];
  }
  if (deployer?.source.tool !== 'argo' && deployer?.source.tool !== 'flux') return [];
  const { source, syncer, unreadable } = deployer;
  const who = describeSource(source);
  if (!syncer) {
    const report = source.tool === 'argo' && source.evidence === 'hint' ? warning : refusal;
    const message = `${name} is marked as deployed by ${who}, and we can't tell whether that would make it anew: ${unreadable}.`;
    return [report('gitops-unverified', message, "Make sure that it doesn't sync during the run.")];
  }
  const mode = syncModeOf(syncer, claim);
  if (mode === 'self-heal') {
    const message = `${who} heals ${name} by itself, and could put an empty claim in the place of the new one.`;
    return [refusal('gitops-self-heal', message, `Pause it for the run:\n${stopHealingCommand(address, syncer)}`)];
  }
  const message = `${who} applies ${name} whenever its source changes.`;
  return mode === 'on-commit' ? [warning('gitops-sync', message, 'Merge nothing until this run ends.')] : [];
}

/** Whether its manifest may lead to the old volume, as its successor must not. */
const choosesItsVolume = ({ metadata, spec }: Claim): boolean =>
  !!(spec.selector ?? spec.dataSource ?? spec.dataSourceRef) ||
  !metadata.annotations?.['pv.kubernetes.io/bound-by-controller'];

/** A claim that is mounted by name has a source of truth of its own, which no claim template stands for. */
export function judgeNamedClaim(address: Address, volume: VolumePlan, claim: Claim, deployer?: Deployer): Judgement {
  const { name } = claim.metadata;
  const change = { ...volume, template: name };
  const isReplaced = replacesVolume(volume);
  const edits = [
    changedFields(change).length > 0 && `put ${describeChanges([change])}`,
    isReplaced && choosesItsVolume(claim) && 'leave out any volumeName, selector or dataSource',
  ].filter(Boolean);
  const owner = resourceRefOf(claim);
  const field = owner && operatorFor(groupOf(owner.apiVersion), owner.kind)?.makesClaimsFrom;
  // Such an operator owns the StatefulSet too, and is judged with that.
  if (field) {
    const why = `In ${owner.kind} ${owner.name}, or the resource that it is made from, put ${describeChanges([change])} in ${field}. Until then the operator can't update that PVC.`;
    return { findings: [], next: changedFields(change).length > 0 ? [{ why }] : [] };
  }
  const findings = isReplaced ? checkOtherWriters(address, claim, deployer) : [];
  if (edits.length === 0) return { findings, next: [] };

  const source = deployer && deployer.source.tool !== 'kubectl' ? ` (${describeSource(deployer.source)})` : '';
  const why = `In whatever makes the claim ${name}${source}, ${edits.join(', and ')}. Until then applying it fails, and ${FORCED}.`;
  const message = `The volume ${volume.template} is the claim ${name}, which is mounted by name and has no template.`;
  return { findings: [...findings, notice('source-outdated', message, why)], next: [{ why }] };
}
