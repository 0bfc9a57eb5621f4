import { isDeepStrictEqual } from 'node:util';
import type { NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Toleration } from '../../../model/objects.ts';
import { requiredTermsOf } from './filters/node.ts';

export interface Pin {
  requirements: NodeSelectorRequirement[];
  tolerations: Toleration[];
}

/**
 * The flags of `relocate` that finish an interrupted --pin: they restart every pod with the current pod template, on
 * any node that it allows.
 */
export const FINISH_PIN = ['--pin', '--allow-copy'];

const distinct = <T>(items: T[]): T[] =>
  items.filter((item, index) => items.findIndex((other) => isDeepStrictEqual(item, other)) === index);

function withRequirements(spec: PodSpec, requirements: NodeSelectorRequirement[]): PodSpec {
  const keys = new Set(requirements.map(({ key }) => key));
  const { nodeSelector = {}, ...rest } = spec;
  const kept = Object.entries(nodeSelector).filter(([key]) => !keys.has(key));
  // A node needs to match only one term, so every term must get the new requirements.
  const terms = (requiredTermsOf(spec) ?? [{}]).map((term): NodeSelectorTerm => ({
    ...term,
    matchExpressions: [...(term.matchExpressions ?? []).filter(({ key }) => !keys.has(key)), ...requirements],
  }));
  const nodeAffinity = {
    ...spec.affinity?.nodeAffinity,
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: distinct(terms) },
  };
  return {
    ...rest,
    ...(kept.length > 0 && { nodeSelector: Object.fromEntries(kept) }),
    affinity: { ...spec.affinity, nodeAffinity },
  };
}

const meaningOf = ({ key, operator, value, effect, tolerationSeconds }: Toleration): string =>
  [key, operator ?? 'Equal', value, effect, tolerationSeconds].join();

/**
 * Adds node affinity and tolerations to a pod spec, replacing any existing requirements on the same labels. Idempotent.
 */
export function applyPin(spec: PodSpec, { requirements, tolerations }: Pin): PodSpec {
  const pinned = requirements.length > 0 ? withRequirements(spec, requirements) : spec;
  const present = new Set(spec.tolerations?.map(meaningOf));
  const added = distinct(tolerations).filter((toleration) => !present.has(meaningOf(toleration)));
  return added.length > 0 ? { ...pinned, tolerations: [...(spec.tolerations ?? []), ...added] } : pinned;
}

export const isPinned = (spec: PodSpec, pin: Pin): boolean => isDeepStrictEqual(applyPin(spec, pin), spec);
