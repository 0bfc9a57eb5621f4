import { isDeepStrictEqual } from 'node:util';
import type { ClaimTemplate, LabelSelector } from './objects.ts';
import { formatSelector, requirementsOf } from './selectors.ts';

/** The fields that tie a PVC or a volumeClaimTemplate to statically provisioned PVs. */
export interface StaticBinding {
  selector?: LabelSelector;
  volumeName?: string;
}

const PARTS = ['selector', 'volumeName'] as const;

export const toStaticBinding = ({ selector, volumeName }: StaticBinding): StaticBinding | undefined =>
  selector || volumeName ? { ...(selector && { selector }), ...(volumeName && { volumeName }) } : undefined;

export const staticBindingOf = ({ spec = {} }: ClaimTemplate): StaticBinding | undefined => toStaticBinding(spec);

export const bindingDifferences = (one: StaticBinding = {}, other: StaticBinding = {}): (keyof StaticBinding)[] =>
  PARTS.filter((part) => !isDeepStrictEqual(one[part], other[part]));

/** Describes the fields that change, such as `no selector` or `volumeName pv-1`. */
export const describeRebinding = (from: StaticBinding | undefined, to: StaticBinding = {}): string[] =>
  bindingDifferences(from, to).map((part) => {
    const value = to[part];
    if (!value) return `no ${part}`;
    return `${part} ${typeof value === 'string' ? value : formatSelector(requirementsOf(value))}`;
  });
