import { claimIn, type ClusterState } from '../../../model/cluster-state.ts';
import { explainingAccept, refusal, type Finding } from '../../../model/finding.ts';
import type { Goal } from '../../../model/goal.ts';
import type { Claim } from '../../../model/objects.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { requestOf } from '../../../model/replicas.ts';
import { kindOf, objectNameOf } from '../../../model/workload.ts';
import { resolveSize } from '../sizes.ts';
import { operatorAdvice, operatorNameOf, type StorageTask } from './claim-operators.ts';
import { claimOwnerFinder, describeClaimOwner, isOperator } from './claim-owner.ts';

/** What a goal asks of one PVC, in the terms of an operator's own features. */
export function taskFor({ command, volumes: [volume] = [] }: Goal, claim: Claim): StorageTask {
  if (!volume) return { to: 'move' };
  const size = command === 'resize' && volume.size && resolveSize(volume.size, [claim], []);
  return size && bytesOf(size) >= requestOf(claim) ? { to: 'grow', size } : { to: 'replace' };
}

/** Refuses `pvc/NAME` for a PVC that an operator manages with no StatefulSet or Deployment. */
export function checkClaimOwner(snapshot: ClusterState, goal: Goal): Finding[] {
  const { set, pods, workloads = [], address } = snapshot;
  const name = objectNameOf(set.metadata.name);
  const claim = kindOf(set.metadata.name) === 'pvc' ? claimIn(snapshot, name) : undefined;
  const owner = claim && claimOwnerFinder({ pods })(claim);
  if (!owner || !isOperator(owner) || workloads.some((each) => each.name && each.claims.includes(name))) return [];
  const message = `PVC ${name} belongs to ${describeClaimOwner(owner)}. ${operatorNameOf(owner)} manages it, and could undo the change or create an empty PVC in its place.`;
  const fix = [
    operatorAdvice(taskFor(goal, claim), owner, claim, address),
    'If the operator no longer manages this PVC, add --accept claim-of-operator.',
  ];
  return [explainingAccept(refusal('claim-of-operator', message, fix.join('\n')))];
}
