import { cordonHolders, EVACUATE_HOLDER } from '../../../model/marks.ts';
import type { Node, PodSpec, Toleration } from '../../../model/objects.ts';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** Ignores a cordon that we set only while one replica is scheduled, because we are about to remove it. */
export function isCordoned(node: Node): boolean {
  if (!node.spec?.unschedulable) return false;
  const holders = cordonHolders(node);
  return holders.length === 0 || holders.includes(EVACUATE_HOLDER);
}

/**
 * The taints that keep new pods off the node. The unschedulable taint is derived from `spec.unschedulable`, because the
 * real taint is updated with a delay.
 */
export function taintsOf(node: Node): Taint[] {
  const taints = (node.spec?.taints ?? []).filter(
    ({ key, effect }) => key !== CORDON.key && effect !== 'PreferNoSchedule',
  );
  return isCordoned(node) ? [CORDON, ...taints] : taints;
}

const covers = ({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === 'Exists' || value === (taint.value ?? ''));

export const tolerates = (spec: PodSpec, taint: Taint): boolean =>
  spec.tolerations?.some((toleration) => covers(toleration, taint)) ?? false;

export const formatTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ''}:${effect}`;
