import type { MoverTemplate } from '../../model/mover-template.ts';
import type { Labels, LimitRange } from '../../model/objects.ts';
import { amountOf, formatAmount } from '../../model/quantity.ts';

/**
 * `idle` pods only inspect a volume, or only have to exist. They request nothing, so that they fit beside any replica.
 */
const SIZES = {
  copying: { requests: { cpu: '50m', memory: '64Mi' }, limits: { cpu: '2', memory: '1Gi' } },
  idle: { requests: { cpu: '0', memory: '0' }, limits: { cpu: '500m', memory: '256Mi' } },
};

/** The constraints that the namespace and the user put on a mover's containers. */
export interface MoverConstraints {
  limitRanges: LimitRange[];
  template?: MoverTemplate;
  /** Admission has refused a mover that had no limits. */
  needsLimits?: boolean;
}

/** No limits unless something asks for them, since a mover's memory grows with the number of files. */
export function moverResources(
  terms: MoverConstraints,
  size: keyof typeof SIZES,
): { requests: Labels; limits: Labels } {
  const ranges = terms.limitRanges
    .flatMap(({ spec }) => spec?.limits ?? [])
    .filter(({ type }) => /^(Container|Pod)$/.test(type));
  const resources = terms.template?.spec?.containers?.[0]?.resources;
  const given = size === 'idle' ? { limits: resources?.limits, requests: undefined } : resources;
  const [requests, limits]: [Labels, Labels] = [{}, {}];
  for (const resource of ['cpu', 'memory'] as const) {
    const amount = (quantity: string | undefined): number[] => (quantity ? [amountOf(resource, quantity)] : []);
    const bounds = (key: 'min' | 'max'): number[] => ranges.flatMap((range) => amount(range[key]?.[resource]));
    const [asked = 0] = amount(given?.requests?.[resource]);
    const usual = Math.max(amountOf(resource, SIZES[size].limits[resource]), asked, ...bounds('min'));
    const [limit = Math.min(usual, ...bounds('max'))] = amount(given?.limits?.[resource]);
    const byRatio = ranges.map(({ maxLimitRequestRatio }) =>
      Math.ceil(limit / Number(maxLimitRequestRatio?.[resource] ?? Infinity)),
    );
    const request = Math.max(amountOf(resource, SIZES[size].requests[resource]), ...bounds('min'), ...byRatio);
    requests[resource] = formatAmount(resource, Math.min(request, limit));
    // A LimitRange's default may be too low for a mover.
    if (terms.needsLimits || ranges.length > 0) limits[resource] = formatAmount(resource, limit);
  }
  return { requests: { ...requests, ...given?.requests }, limits: { ...limits, ...given?.limits } };
}
