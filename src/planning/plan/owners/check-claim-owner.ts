// `pvc/NAME` is for a PVC that nothing uses or manages. For any other, these checks say what to do instead.
import { claimIn, namesOf, type ClusterState } from '../../../model/cluster-state.ts';
import { kubectlCommand, pluginCommand } from '../../../model/command-line.ts';
import { explainingAccept, refusal, type Finding } from '../../../model/finding.ts';
import type { Goal, Settings, SizeGoal } from '../../../model/goal.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Claim, Deployment, StatefulSet } from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { replicasOf, requestOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import {
  deploymentAsWorkload,
  describeWorkload,
  isStatefulSet,
  objectNameOf,
  type Workload,
} from '../../../model/workload.ts';
import { resolveSize } from '../sizes.ts';
import { operatorAdvice, operatorNameOf, type StorageTask } from './claim-operators.ts';
import { claimOwnerFinder, describeClaimOwner, isOperator, workloadNameOf } from './claim-owner.ts';

/** What a goal asks of one PVC, in the terms of an operator's own features. */
export function taskFor({ command, volumes: [volume] = [] }: Goal, claim: Claim): StorageTask {
  if (!volume) return { to: 'move' };
  const size = command === 'resize' && volume.size && resolveSize(volume.size, [claim], []);
  return size && bytesOf(size) >= requestOf(claim) ? { to: 'grow', size } : { to: 'replace' };
}

const sizeText = (size: SizeGoal): string =>
  'to' in size ? size.to : 'by' in size ? `+${size.by}` : `+${size.byPercent}%`;

/** The flags that state a PVC's goal, and permit it. */
function flagsOf({ volumes: [volume] = [], where = {}, strategy }: Goal, settings: Settings): string[] {
  const flags = {
    size: volume?.size && sizeText(volume.size),
    'to-class': volume?.storageClass,
    'to-attributes-class': volume?.attributesClass,
    'access-mode': volume?.accessMode,
    'to-node': where.toNodes?.join(),
    'to-node-selector': where.toSelector,
    'to-zone': where.toZone,
    'from-node': where.fromNodes?.join(),
    'from-node-selector': where.fromSelector,
    spread: where.spread,
    strategy: strategy !== 'copy' && strategy,
    'allow-copy': settings.allowCopy,
    'allow-shrink': settings.allowShrink,
  };
  return Object.entries(flags).flatMap(([flag, value]) =>
    value === true ? [`--${flag}`] : value ? [`--${flag}`, value] : [],
  );
}

/** The same command for the workload that has the PVC. Undefined if it no longer mounts it. */
function workloadRefusal(
  snapshot: ClusterState,
  claim: string,
  set: Workload,
  goal: Goal,
  settings: Settings,
): Finding | undefined {
  const { name } = set.metadata;
  const isIt = ({ claimName }: { claimName: string }): boolean => claimName === claim;
  const replica = replicasOf(set, snapshot).find(({ volumes }) => volumes.some(isIt));
  const volume = replica?.volumes.find(isIt);
  if (!replica || !volume) return undefined;
  const which = [
    ...(goal.volumes && replica.volumes.length > 1 ? ['--volume', volume.template] : []),
    ...(isStatefulSet(name) && !volume.mountedBy && goal.command === 'relocate'
      ? ['--replica', String(replica.ordinal)]
      : []),
  ];
  const scope =
    isStatefulSet(name) && !volume.mountedBy && goal.volumes ? ', which changes that volume of every replica' : '';
  const command = pluginCommand(snapshot.address, goal.command, name, ...which, ...flagsOf(goal, settings));
  return refusal(
    'claim-in-use',
    `PVC ${claim} belongs to ${describeWorkload(name)}.`,
    `Run the command on that${scope}:\n${command}`,
  );
}

function podsRefusal({ pods, address }: ClusterState, claim: Claim, goal: Goal): Finding | undefined {
  const { name, namespace } = claim.metadata;
  const users = pods.filter(
    (pod) =>
      pod.metadata.namespace === namespace && claimNamesOf(pod).includes(name) && !isFinished(pod) && !isTemporary(pod),
  );
  if (users.length === 0) return undefined;
  const task = taskFor(goal, claim);
  const patch = task.to === 'grow' && JSON.stringify({ spec: { resources: { requests: { storage: task.size } } } });
  const instead = patch ? ` Or expand it in use:\n${kubectlCommand(address, 'patch', 'pvc', name, '-p', patch)}` : '';
  return refusal(
    'claim-in-use',
    `PVC ${name} is in use by pod ${listOf(namesOf(users))}.`,
    `Wait until no pod uses it, or stop whatever creates the pod.${instead}`,
  );
}

/** The most specific first. A Deployment that is scaled to zero doesn't use its PVCs. */
export function checkClaimOwner(
  snapshot: ClusterState,
  { sets, deployments }: { sets: StatefulSet[]; deployments: Deployment[] },
  goal: Goal,
  settings: Settings,
): Finding[] {
  const name = objectNameOf(snapshot.set.metadata.name);
  const claim = claimIn(snapshot, name);
  if (!claim) return [];
  if (isTemporary(claim)) {
    const fix = `To see which:\n${pluginCommand(snapshot.address, 'status')}`;
    return [refusal('claim-in-use', `PVC ${name} is the temporary copy of another operation.`, fix)];
  }
  const running = deployments.filter(({ spec }) => spec.replicas !== 0);
  const owner = claimOwnerFinder({ pods: snapshot.pods, sets, deployments: running })(claim);
  const workload = owner && workloadNameOf(claim, owner);
  const set = [...sets, ...running.map(deploymentAsWorkload)].find(({ metadata }) => metadata.name === workload);
  const inUse = (set && workloadRefusal(snapshot, name, set, goal, settings)) ?? podsRefusal(snapshot, claim, goal);
  const findings = inUse ? [inUse] : [];
  if (!owner || !isOperator(owner)) return findings;
  const message = `PVC ${name} belongs to ${describeClaimOwner(owner)}. ${operatorNameOf(owner)} manages it, and could undo the change or create an empty PVC in its place.`;
  const fix = [
    operatorAdvice(taskFor(goal, claim), owner, claim, snapshot.address),
    'If the operator no longer manages this PVC, add --accept claim-of-operator.',
  ];
  return [explainingAccept(refusal('claim-of-operator', message, fix.join('\n'))), ...findings];
}
