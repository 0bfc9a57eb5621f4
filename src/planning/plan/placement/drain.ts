import type { Topology } from '../../../model/cluster-state.ts';
import { clusterCommand, pluginCommand, type Address } from '../../../model/command-line.ts';
import type { Finding } from '../../../model/finding.ts';
import { isTemporary, KEPT_CLAIM, KEPT_LABEL, OWNER } from '../../../model/marks.ts';
import type { Metadata, Node, Pod, Volume } from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { count, listOf } from '../../../model/wording.ts';
import { isLocal, canMount } from './volumes.ts';

/**
 * What a drain does to a pod. It skips an `ignored` pod and evicts the others: a StatefulSet's `replica`, a pod that is
 * `replaced` by its controller, or one that is `lost` because it has no controller.
 */
export type DrainEffect = 'ignored' | 'replica' | 'replaced' | 'lost';

export const controllerOf = ({ metadata }: Pod): NonNullable<Metadata['ownerReferences']>[number] | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

export const fullNameOf = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;

export function drainEffectOf(pod: Pod): DrainEffect {
  const { kind, apiVersion } = controllerOf(pod) ?? {};
  const isMirror = pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  if (isFinished(pod) || pod.metadata.deletionTimestamp || isTemporary(pod) || isMirror || kind === 'DaemonSet')
    return 'ignored';
  if (!kind) return 'lost';
  // OpenKruise also has a kind named StatefulSet, in its own API group.
  return kind === 'StatefulSet' && !apiVersion?.includes('.') ? 'replica' : 'replaced';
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
    const [namespace = '', name = ''] = owner.split('/');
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
          : 'Move them with --allow-copy, or delete those that nobody needs.',
        ...commands,
      ].join('\n'),
    },
  ];
}

function podFindings(node: string, pods: Pod[]): Finding[] {
  const those = (effect: DrainEffect): string =>
    listOf(pods.filter((pod) => drainEffectOf(pod) === effect).map(fullNameOf));
  const [replicas, lost] = [those('replica'), those('lost')];
  const holding = (message: string, fix: string): Finding => ({
    id: 'node-holds-pods',
    severity: 'warning',
    message,
    fix,
  });
  return [
    ...(replicas
      ? [
          holding(
            `Don't drain ${node} yet. It still runs the StatefulSet replicas ${replicas}.`,
            'Run evacuate again, with -A for every namespace.',
          ),
        ]
      : []),
    ...(lost
      ? [
          holding(
            `Don't drain ${node} yet. It runs ${lost}, which no controller would replace.`,
            'Move or delete those pods.',
          ),
        ]
      : []),
  ];
}

/** What is left on some nodes, and whether they can be drained and removed. */
export function drainReport(topology: Topology, nodeNames: string[], address: Address): Finding[] {
  const podsOn = Map.groupBy(
    topology.pods.filter((pod) => drainEffectOf(pod) !== 'ignored'),
    ({ spec }) => spec.nodeName,
  );
  const reports = topology.nodes
    .filter(({ metadata }) => nodeNames.includes(metadata.name))
    .map((node) => {
      const { name } = node.metadata;
      const pods = podsOn.get(name) ?? [];
      return { name, pods, blockers: podFindings(name, pods), volumes: volumeFindings(topology, node, address) };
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
