import type { Labels, LabelSelector, NodeSelectorRequirement, Pod, PodSpec } from '../../../../model/objects.ts';
import { matchesRequirements, matchesSelector, requirementsOf } from '../../../../model/selectors.ts';
import { allOf, type SchedulerCache, type Filter, type NodeRejection, type PodInfo } from '../scheduler-cache.ts';

type Rules = NonNullable<NonNullable<PodSpec['affinity']>['podAffinity']>;
type Term = NonNullable<Rules['requiredDuringSchedulingIgnoredDuringExecution']>[number];

interface Rule {
  id: string;
  topologyKey: string;
  selects(pod: Pod): boolean;
}

export const affinityTermsOf = (spec: PodSpec): Term[] =>
  spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
export const antiAffinityTermsOf = (spec: PodSpec): Term[] =>
  spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];

/**
 * A term's label selector, plus the requirements that `matchLabelKeys` and `mismatchLabelKeys` take from the pod's own
 * labels.
 */
export function narrowed(
  {
    labelSelector,
    matchLabelKeys = [],
    mismatchLabelKeys = [],
  }: Pick<Term, 'matchLabelKeys' | 'mismatchLabelKeys'> & { labelSelector?: LabelSelector },
  own: Labels = {},
): NodeSelectorRequirement[] | undefined {
  const from = (keys: string[], operator: string): NodeSelectorRequirement[] =>
    keys.flatMap((key) => (own[key] === undefined ? [] : [{ key, operator, values: [own[key]] }]));
  return (
    labelSelector && [
      ...requirementsOf(labelSelector),
      ...from(matchLabelKeys, 'In'),
      ...from(mismatchLabelKeys, 'NotIn'),
    ]
  );
}

function ruleOf(cache: SchedulerCache, owner: Pod, term: Term): Rule {
  const { namespaceSelector, topologyKey } = term;
  const namespaces =
    term.namespaces?.length || namespaceSelector ? (term.namespaces ?? []) : [owner.metadata.namespace];
  const requirements = narrowed(term, owner.metadata.labels);
  return {
    id: JSON.stringify([namespaces, namespaceSelector, requirements]),
    topologyKey,
    selects: ({ metadata: { namespace = '', labels } }) =>
      requirements !== undefined &&
      (namespaces.includes(namespace) ||
        (namespaceSelector !== undefined && matchesSelector(namespaceSelector, cache.namespaceLabels(namespace)))) &&
      matchesRequirements(requirements, labels),
  };
}

const antiAffinityRules = new WeakMap<PodInfo, Rule[]>();

function antiRulesOf(cache: SchedulerCache, podInfo: PodInfo): Rule[] {
  const { pod } = podInfo;
  const rules = antiAffinityRules.get(podInfo) ?? antiAffinityTermsOf(pod.spec).map((term) => ruleOf(cache, pod, term));
  antiAffinityRules.set(podInfo, rules);
  return rules;
}

function domainsOf(podInfos: Iterable<PodInfo>, key: string): Set<string | undefined> {
  const domains = new Set<string | undefined>();
  for (const { nodeInfo } of podInfos) domains.add(nodeInfo?.labels[key]);
  domains.delete(undefined);
  return domains;
}

function affinityFilters(cache: SchedulerCache, pod: Pod): Filter[] {
  const rules = affinityTermsOf(pod.spec).map((term) => ruleOf(cache, pod, term));
  if (rules.length === 0) return [];
  // Only a pod that satisfies every term counts for any of them.
  const wanted = (other: Pod): boolean => rules.every((rule) => rule.selects(other));
  const matchingPods = cache.matching(`affinity ${rules.map(({ id }) => id).join()}`, wanted);
  const terms = rules.map(({ topologyKey: key }) => ({ key, domains: domainsOf(matchingPods, key) }));
  const isFirst = wanted(pod) && terms.every(({ domains }) => domains.size === 0);
  return terms.map(({ key, domains }) => {
    const reason: NodeRejection = { kind: 'InterPodAffinity', text: `pod affinity on ${key} not met` };
    return ({ labels }) => ((isFirst ? labels[key] !== undefined : domains.has(labels[key])) ? undefined : reason);
  });
}

function antiAffinityFilters(cache: SchedulerCache, podInfo: PodInfo): Filter[] {
  const barred = new Map<string, Set<string | undefined>>();
  const bar = (key: string, { nodeInfo }: PodInfo): void => {
    if (nodeInfo?.labels[key] !== undefined) barred.set(key, (barred.get(key) ?? new Set()).add(nodeInfo.labels[key]));
  };
  for (const { id, topologyKey, selects } of antiRulesOf(cache, podInfo)) {
    for (const other of cache.matching(`affinity ${id}`, selects)) bar(topologyKey, other);
  }
  const repelled = new Map<string, boolean>();
  for (const other of cache.matching('repellent', ({ spec }) => antiAffinityTermsOf(spec).length > 0)) {
    for (const { id, topologyKey, selects } of antiRulesOf(cache, other)) {
      if (!repelled.has(id)) repelled.set(id, selects(podInfo.pod));
      if (repelled.get(id)) bar(topologyKey, other);
    }
  }
  return [...barred].map(([key, domains]) => {
    const reason: NodeRejection = { kind: 'InterPodAffinity', text: `pod anti-affinity on ${key}` };
    return ({ labels }) => (domains.has(labels[key]) ? reason : undefined);
  });
}

/** The pod's own affinity and anti-affinity, and the anti-affinity of pods that are already there. */
export const interPodAffinityFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf([...affinityFilters(cache, podInfo.pod), ...antiAffinityFilters(cache, podInfo)]);
