import { cordonHolders, EVACUATE_HOLDER } from '../../../model/marks.ts';
import type { Node, PodSpec, Toleration } from '../../../model/objects.ts';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** A cordon that only steers one of our replicas is about to lift, so it doesn't count. */
export function isCordoned(node: Node): boolean {
  if (!node.spec?.unschedulable) return false;
  const holders = cordonHolders(node);
  return holders.length === 0 || holders.includes(EVACUATE_HOLDER);
}

/** The taints that keep new pods away. A cordon's own taint lags behind the cordon, so it is worked out afresh. */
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
