import { named } from '../../../model/cluster-state.ts';
import type { Node, Pod } from '../../../model/objects.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
export const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';
export const BETA_REGION = 'failure-domain.beta.kubernetes.io/region';
export const HOSTNAME = 'kubernetes.io/hostname';

/** The standard keys, and a CSI driver's own, such as `topology.gke.io/zone`. */
export const isZoneKey = (key: string): boolean => key.endsWith('/zone');

/** The label that says which zone a node is in. */
export function zoneKeyOf(node: Node | undefined): string | undefined {
  const labels = node?.metadata.labels ?? {};
  if (labels[ZONE]) return ZONE;
  if (labels[BETA_ZONE]) return BETA_ZONE;
  return Object.keys(labels).find((key) => isZoneKey(key) && labels[key]);
}

export function zoneOf(node: Node | undefined): string | undefined {
  const key = zoneKeyOf(node);
  return key && node?.metadata.labels?.[key];
}

/** Whether two of the pods are in the same zone. A node without a zone label counts as a zone of its own. */
export function sharesAZone(pods: Pod[], nodes: Node[]): boolean {
  const places = pods.flatMap(({ spec: { nodeName } }) => zoneOf(named(nodes, nodeName)) ?? nodeName ?? []);
  return new Set(places).size < places.length;
}
