import { isDeepStrictEqual } from 'node:util';
import type { NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Toleration } from '../../../model/objects.ts';
import { requiredTermsOf } from './filters/node.ts';

export interface Pin {
  requirements: NodeSelectorRequirement[];
  tolerations: Toleration[];
}

/** The flags of `relocate` that restart every pod onto the template as it is, wherever that lets it run. */
export const FINISH_PIN = ['--pin', '--allow-copy'];

const distinct = <T>(items: T[]): T[] =>
  items.filter((item, index) => items.findIndex((other) => isDeepStrictEqual(item, other)) === index);

function withRequirements(spec: PodSpec, requirements: NodeSelectorRequirement[]): PodSpec {
  const keys = new Set(requirements.map(({ key }) => key));
  const { nodeSelector = {}, ...rest } = spec;
  const kept = Object.entries(nodeSelector).filter(([key]) => !keys.has(key));
  // Terms are alternatives, so each of them must carry the pin.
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

/** Writes a destination into a pod spec, in place of what it said about the same labels. Twice is the same as once. */
export function applyPin(spec: PodSpec, { requirements, tolerations }: Pin): PodSpec {
  const pinned = requirements.length > 0 ? withRequirements(spec, requirements) : spec;
  const present = new Set(spec.tolerations?.map(meaningOf));
  const added = distinct(tolerations).filter((toleration) => !present.has(meaningOf(toleration)));
  return added.length > 0 ? { ...pinned, tolerations: [...(spec.tolerations ?? []), ...added] } : pinned;
}

export const isPinned = (spec: PodSpec, pin: Pin): boolean => isDeepStrictEqual(applyPin(spec, pin), spec);
