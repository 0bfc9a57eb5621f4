// What `evacuate` says about the drain that follows it: in its plan, and in its report on the emptied nodes.
import type { Topology } from '../../../model/cluster-state.ts';
import { clusterCommand, pluginCommand, type Address } from '../../../model/command-line.ts';
import { refusal, warning, type Finding } from '../../../model/finding.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import { KEPT_CLAIM, KEPT_LABEL, OWNER } from '../../../model/marks.ts';
import type { Node, Pod, Volume } from '../../../model/objects.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { count, listOf } from '../../../model/wording.ts';
import { splitSetKey, type WorkloadKind } from '../../../model/workload.ts';
import { operatorAdvice } from '../owners/claim-operators.ts';
import { isOfKind, isOperator, ownerOfPod } from '../owners/claim-owner.ts';
import {
  drainEffectOf,
  fullNameOf,
  simulateDrain,
  type Displacement,
  type DrainEffect,
  type StrandedPod,
} from './displaced.ts';
import { isLocal, canMount } from './volumes.ts';

const MOST_EXPLAINED = 3;

/** Why some pods would stay Pending after a drain. */
interface Obstacle {
  /** The names of the pods, and then a line for each reason. */
  pods: string;
  fix: string;
}

const namesIn = (stranded: StrandedPod[]): string => listOf(stranded.map(({ pod }) => fullNameOf(pod)));

function howToMove({ pod, cause }: StrandedPod, address: Address): string {
  if (cause === 'affinity') return 'Change their nodeSelector or node affinity first.';
  const owner = ownerOfPod(pod);
  if (drainEffectOf(pod) === 'replica') return 'Evacuate those StatefulSets too, with --allow-copy.';
  if (isOfKind(owner, 'Deployment')) return 'To move them, run evacuate with --include deployments --allow-copy.';
  if (isOperator(owner)) return operatorAdvice({ to: 'move' }, owner, pod, address);
  return 'Wait for those pods to end, or stop them. Then run evacuate with --include pvcs --allow-copy.';
}

/** The pods that no new node would help, grouped by what to do about them. */
function tiedPods(stranded: StrandedPod[], address: Address): Obstacle[] {
  const tied = stranded.filter(({ cause }) => cause !== 'room');
  return [...Map.groupBy(tied, (each) => howToMove(each, address))].map(([fix, same]) => {
    const reasons = same.slice(0, MOST_EXPLAINED).map((each) => {
      const node = each.pod.spec.nodeName;
      const reason =
        each.cause === 'volume'
          ? `the disk of its PVC ${each.claim} can't leave ${node}`
          : 'it may run only on the nodes that are being emptied';
      return `${fullNameOf(each.pod)}: ${reason}`;
    });
    return { pods: [`${namesIn(same)}. A new node wouldn't help.`, ...reasons].join('\n'), fix };
  });
}

function podsWithoutRoom(stranded: StrandedPod[], { nodesNeeded }: Displacement): Obstacle[] {
  const pods = stranded.filter((each) => each.cause === 'room');
  if (pods.length === 0) return [];
  const reasons = pods.slice(0, MOST_EXPLAINED).map((each) => `${fullNameOf(each.pod)}: ${each.reasons()}`);
  return [
    {
      pods: [`${namesIn(pods)}.`, ...reasons].join('\n'),
      fix: `Add ${nodesNeeded(pods)}, as large as those being emptied. An autoscaler adds none until pods are Pending.`,
    },
  ];
}

/** Whether the pods that stay on the evacuated nodes could run elsewhere after a drain. */
export function displacedFindings(
  topology: Topology,
  where: NodeConstraints,
  address: Address,
  copied: WorkloadKind[] = [],
): Finding[] {
  const drain = simulateDrain(topology, where, ['replica', 'replaced'], copied);
  return [...tiedPods(drain.stranded, address), ...podsWithoutRoom(drain.stranded, drain)].map(({ pods, fix }) =>
    refusal('displaced-pods', `A drain would leave these pods with nowhere to go: ${pods}`, fix),
  );
}

function describeVolume({ metadata, spec }: Volume, mounted: Set<string>): string {
  if (metadata.labels?.[KEPT_LABEL] !== undefined)
    return `${metadata.name} (the old PV of ${metadata.annotations?.[KEPT_CLAIM]})`;
  const claim = `${spec.claimRef?.namespace}/${spec.claimRef?.name}`;
  if (!spec.nodeAffinity) return `perhaps ${metadata.name} (a hostPath PV of PVC ${claim})`;
  return `${metadata.name} (${mounted.has(claim) ? 'in use by' : 'no pod uses'} PVC ${claim})`;
}

function volumeFindings(topology: Topology, node: Node, address: Address): Finding[] {
  // An unused hostPath PV without node affinity could have its files on any node, so it is listed for each.
  const volumes = topology.volumes.filter(
    (volume) => volume.status?.phase !== 'Available' && isLocal(volume) && canMount(node, volume),
  );
  if (volumes.length === 0) return [];
  const mounted = new Set(
    topology.pods.flatMap((pod) => claimNamesOf(pod).map((claim) => `${pod.metadata.namespace}/${claim}`)),
  );
  const kept = volumes.filter(({ metadata }) => metadata.labels?.[KEPT_LABEL] !== undefined);
  const commands = [...new Set(kept.flatMap(({ metadata }) => metadata.annotations?.[OWNER] ?? []))].map((owner) => {
    const { namespace, name } = splitSetKey(owner);
    return pluginCommand({ ...address, namespace }, 'cleanup', name);
  });
  return [
    {
      id: 'node-holds-volumes',
      severity: 'warning',
      message: `Don't remove ${node.metadata.name} yet. Its local disks hold ${listOf(volumes.map((volume) => describeVolume(volume, mounted)))}.`,
      fix: [
        commands.length > 0
          ? 'Once you have checked the copied data, delete the old PVs:'
          : 'Move them with --include deployments,pvcs --allow-copy, or delete those that nobody needs.',
        ...commands,
      ].join('\n'),
    },
  ];
}

function podFindings(node: string, pods: Pod[], drain: Displacement, address: Address): Finding[] {
  const those = (effect: DrainEffect): string =>
    listOf(pods.filter((pod) => drainEffectOf(pod) === effect).map(fullNameOf));
  const [replicas, lost] = [those('replica'), those('lost')];
  const stranded = drain.stranded.filter(({ pod }) => pod.spec.nodeName === node);
  const holding = (why: string, fix: string): Finding =>
    warning('node-holds-pods', `Don't drain ${node} yet. ${why}`, fix);
  return [
    replicas &&
      holding(
        `It still runs the StatefulSet replicas ${replicas}.`,
        'Run evacuate again, with -A for every namespace.',
      ),
    lost && holding(`It runs ${lost}, which no controller would replace.`, 'Move or delete those pods.'),
    ...[...tiedPods(stranded, address), ...podsWithoutRoom(stranded, drain)].map((each) =>
      holding(`These pods would have nowhere to go: ${each.pods}`, each.fix),
    ),
  ].filter((finding) => finding !== '');
}

/** What is left on some nodes, and whether they can be drained and removed. */
export function drainReport(
  topology: Topology,
  { nodes: nodeNames, fromSelector }: { nodes: string[]; fromSelector?: string },
  address: Address,
): Finding[] {
  if (nodeNames.length === 0) return [];
  const drain = simulateDrain(topology, { fromNodes: nodeNames, fromSelector }, ['replaced']);
  const podsOn = Map.groupBy(
    topology.pods.filter((pod) => drainEffectOf(pod) !== 'ignored'),
    ({ spec }) => spec.nodeName,
  );
  const reports = topology.nodes
    .filter(({ metadata }) => nodeNames.includes(metadata.name))
    .map((node) => {
      const { name } = node.metadata;
      const pods = podsOn.get(name) ?? [];
      return {
        name,
        pods,
        blockers: podFindings(name, pods, drain, address),
        volumes: volumeFindings(topology, node, address),
      };
    });
  const findings = reports.flatMap(({ blockers, volumes }) => [...blockers, ...volumes]);
  const drainable = reports.filter(({ blockers }) => blockers.length === 0);
  if (drainable.length === 0) return findings;

  const names = drainable.map(({ name }) => name);
  const removable = drainable.filter(({ volumes }) => volumes.length === 0).map(({ name }) => name);
  const left = drainable.flatMap(({ pods }) => pods);
  const scratch = left.some(({ spec }) => spec.volumes?.some(({ emptyDir }) => emptyDir))
    ? ['--delete-emptydir-data']
    : [];
  const sentences = [
    `${listOf(names)} can be drained${removable.length === names.length ? ', then removed' : ''}.`,
    removable.length > 0 && removable.length < names.length && `After that, only ${listOf(removable)} can be removed.`,
    left.length > 0
      ? `A drain would move ${count(left.length, 'pod')}: ${listOf(left.map(fullNameOf))}.`
      : 'No pod is left there that a drain would move.',
    scratch.length > 0 && 'Their emptyDir data would be lost.',
  ];
  const command = clusterCommand(address, 'drain', ...names, '--ignore-daemonsets', ...scratch);
  return [
    ...findings,
    {
      id: 'node-drainable',
      severity: 'info',
      message: sentences.filter(Boolean).join(' '),
      fix: `To drain:\n${command}`,
    },
  ];
}
