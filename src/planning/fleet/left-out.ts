// The workloads and PVCs that `-l`, `-A` or `evacuate` selects, and that the command doesn't change.
import type { SetRef } from '../../journal/lock.ts';
import { pluginCommand, type Address } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { volumeNamesOf } from '../../model/replicas.ts';
import { kindOf, workloadName } from '../../model/workload.ts';
import { taskFor } from '../plan/owners/check-claim-owner.ts';
import { operatorAdvice } from '../plan/owners/claim-operators.ts';
import { isOfKind, isOperator, workloadNameOf } from '../plan/owners/claim-owner.ts';
import { volumeMismatch } from '../plan/selection.ts';
import type { OwnedClaim } from './members.ts';

interface Reason {
  /** Completes "It". */
  reason: string;
  fix: string;
  /** It has nothing that the command applies to, so the user expects it to be left out. */
  isExpected?: boolean;
}

export type LeftOut = SetRef & Reason;

export function fleetMismatch(set: StatefulSet, goal: Goal): Reason | undefined {
  if (volumeNamesOf(set).length === 0) return { reason: 'has no volume with a PVC', fix: '', isExpected: true };
  const mismatch = volumeMismatch(set, goal);
  const isByName = goal.volumes?.some(({ name }) => name);
  return mismatch && isByName
    ? { ...mismatch, fix: 'To change its volumes, run the command with their names.' }
    : mismatch;
}

export const withoutClass = ({ namespace, name }: SetRef, { volumes = [] }: Goal): LeftOut => ({
  namespace,
  name,
  reason: `has no ${volumes[0]?.name === undefined ? '' : 'such '}volume of StorageClass ${volumes[0]?.fromClass}`,
  fix: '',
  isExpected: true,
});

/** A Deployment or an unused PVC, in a command that doesn't include its kind. */
export function notIncluded({ namespace, name }: SetRef, detail = ''): LeftOut {
  const [what, kinds] = kindOf(name) === 'pvc' ? ['a PVC that no pod uses', 'pvcs'] : ['a Deployment', 'deployments'];
  return { namespace, name, reason: `is ${what}${detail}`, fix: `To cover that kind too, add --include ${kinds}.` };
}

/** A PVC that none of the command's workloads covers, although its goal concerns that PVC. */
export function claimLeftOut({ claim, owner }: OwnedClaim, goal: Goal, from: Address): LeftOut {
  const { namespace = '' } = claim.metadata;
  const workload = workloadNameOf(claim, owner);
  if (!owner || isOfKind(owner, 'Deployment')) return notIncluded({ namespace, name: workload ?? '' });
  const address = { namespace, connectionFlags: from.connectionFlags };
  const ref = { namespace, name: workloadName('pvc', claim.metadata.name) };
  if (workload !== undefined) {
    const fix = `If you no longer need its data:\n${pluginCommand(address, 'cleanup', workload)}`;
    return {
      ...ref,
      reason: `is kept from a volumeClaimTemplate that was removed from ${setKey(namespace, workload)}`,
      fix,
    };
  }
  const fix = isOperator(owner)
    ? operatorAdvice(taskFor(goal, claim), owner, claim, address)
    : owner.kind === 'Pod' && claim.metadata.ownerReferences?.length
      ? "It is deleted with its pod, so change the pod's ephemeral volume instead."
      : `Once no pod uses it, run ${goal.command === 'evacuate' ? 'relocate' : goal.command} on it by its name, pvc/NAME.`;
  return { ...ref, reason: `belongs to ${owner.kind} ${setKey(namespace, owner.name)}`, fix };
}

/** One finding for each reason, which names everything that it applies to. */
export const leftOutFindings = (sets: LeftOut[]): Finding[] =>
  [
    ...Map.groupBy(sets, ({ reason, fix, name }) => (kindOf(name) === 'pvc' ? `${reason} ${fix}` : reason)).values(),
  ].map((same) => {
    const names = [...new Set(same.map(({ namespace, name }) => setKey(namespace, name)))];
    return {
      id: 'left-out',
      severity: same[0]?.isExpected ? 'info' : 'warning',
      message: `Left out: ${names.join(', ')}. ${names.length > 1 ? 'Each' : 'It'} ${same[0]?.reason}.`,
      fix: same[0]?.fix ?? '',
    };
  });
