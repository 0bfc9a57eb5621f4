import { namesOf } from '../../../model/cluster-state.ts';
import type { Labels, Node, NodeSelectorTerm, StorageClass, Volume } from '../../../model/objects.ts';
import { isNodeReady } from '../../../model/pods.ts';
import { matchesTerms } from '../../../model/selectors.ts';
import { listOf } from '../../../model/wording.ts';
import { BETA_REGION, BETA_ZONE, isZoneKey, REGION, ZONE, zoneOf } from './zones.ts';

/** Each topology label of a PV, and the node label to compare it with if the node lacks that same label. */
const TOPOLOGY_LABELS = [
  [ZONE, ZONE],
  [BETA_ZONE, ZONE],
  [REGION, REGION],
  [BETA_REGION, REGION],
] as const;

/** A regional disk lists its zones as `a__b`. The scheduler ignores a label that it can't read. */
function valuesOf(volume: Volume, key: string): string[] | undefined {
  const values = volume.metadata.labels?.[key]?.split('__');
  return values?.includes('') ? undefined : values;
}

function matchesZoneLabels(labels: Labels, volume: Volume): boolean {
  if (!volume.metadata.labels || TOPOLOGY_LABELS.every(([key]) => labels[key] === undefined)) return true;
  return TOPOLOGY_LABELS.every(
    ([key, substitute]) => valuesOf(volume, key)?.includes(labels[key] ?? labels[substitute] ?? '') ?? true,
  );
}

const termsOf = (volume: Volume): NodeSelectorTerm[] | undefined =>
  volume.spec.nodeAffinity?.required?.nodeSelectorTerms;

const migratedTo = (volume: Volume): string | undefined =>
  volume.metadata.annotations?.['pv.kubernetes.io/migrated-to'];

export const driverOf = (volume: Volume): string | undefined => volume.spec.csi?.driver ?? migratedTo(volume);

/** The scheduler translates an in-tree volume's beta keys for its CSI driver, so nodes needn't carry them. */
function affinityLabelsOf(node: Node, volume: Volume): Labels | undefined {
  const { labels } = node.metadata;
  if (!migratedTo(volume)) return labels;
  return { [BETA_ZONE]: zoneOf(node) ?? '', [BETA_REGION]: labels?.[REGION] ?? '', ...labels };
}

/** PVs with the same key can be mounted on the same nodes. */
export const reachKeyOf = (volume: Volume): string =>
  JSON.stringify([termsOf(volume), TOPOLOGY_LABELS.map(([key]) => valuesOf(volume, key)), migratedTo(volume)]);

/** Whether the scheduler would let a pod on this node use the volume. */
export function canMount(node: Node, volume: Volume): boolean {
  const labels = node.metadata.labels ?? {};
  const terms = termsOf(volume);
  return (!terms || matchesTerms(terms, affinityLabelsOf(node, volume))) && matchesZoneLabels(labels, volume);
}

/** The zones that a PV is restricted to. Empty if any zone can mount it, or if it names only its node. */
export function zonesOfVolume(volume: Volume): string[] {
  const required = (termsOf(volume) ?? [])
    .flatMap(({ matchExpressions = [] }) => matchExpressions)
    .flatMap(({ key, operator, values = [] }) => (operator === 'In' && isZoneKey(key) ? values : []));
  return [...new Set(required.length > 0 ? required : (valuesOf(volume, ZONE) ?? valuesOf(volume, BETA_ZONE)))];
}

/** Whether the data is on one machine's own disk, and so goes when that machine does. */
export function isLocal(volume: Volume): boolean {
  if (volume.spec.local ?? volume.spec.hostPath) return true;
  return (termsOf(volume) ?? []).some(({ matchExpressions = [] }) =>
    matchExpressions.some(
      ({ key, operator }) => operator === 'In' && /(^|[/.-])(hostname|node(-?name|-?id)?)$/i.test(key),
    ),
  );
}

/** Whether the PV is local to a node that no longer exists. Always false if the list of nodes is empty. */
export const isLost = (volume: Volume | undefined, nodes: Node[]): boolean =>
  volume !== undefined && nodes.length > 0 && isLocal(volume) && !nodes.some((node) => canMount(node, volume));

/** Whether any Ready node can mount the PV. */
export const isMountable = (volume: Volume, nodes: Node[]): boolean =>
  nodes.some((node) => isNodeReady(node) && canMount(node, volume));

export function allowsTopology({ allowedTopologies = [] }: StorageClass, node: Node): boolean {
  const terms = allowedTopologies.map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map((expression) => ({ ...expression, operator: 'In' })),
  }));
  return terms.length === 0 || matchesTerms(terms, node.metadata.labels);
}

/** `in zone-a`, or `local to a1`. */
export function whereIs(volume: Volume, nodes: Node[]): string {
  const zones = zonesOfVolume(volume);
  if (zones.length > 0 && !isLocal(volume)) return `in ${zones.join(' and ')}`;
  const near = namesOf(nodes.filter((node) => canMount(node, volume)));
  return near.length > 0 ? `local to ${listOf(near)}` : 'local to a node that is gone';
}
