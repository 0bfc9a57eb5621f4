import type { Pod, PodSpec } from '../../../../model/objects.ts';
import { matchesRequirements } from '../../../../model/selectors.ts';
import { allOf, type SchedulerCache, type Filter, type NodeRejection } from '../scheduler-cache.ts';
import { nodeAffinityRejection, nodeKeyOf, taintTolerationRejection } from './node.ts';
import { narrowed } from './pod-affinity.ts';

type Constraint = NonNullable<PodSpec['topologySpreadConstraints']>[number];

export const hardConstraintsOf = (spec: PodSpec): Constraint[] =>
  (spec.topologySpreadConstraints ?? []).filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');

/** Which nodes count towards a constraint, and how many domains they make. By default, cordoned ones count. */
function eligibleNodesOf(
  cache: SchedulerCache,
  spec: PodSpec,
  constraint: Constraint,
): { counts: boolean[]; domains: number } {
  const { topologyKey, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
  const keys = hardConstraintsOf(spec).map((each) => each.topologyKey);
  return cache.memo(
    `field ${[topologyKey, nodeAffinityPolicy, nodeTaintsPolicy, ...keys, nodeKeyOf(spec)].join()}`,
    () => {
      const counts = cache.nodeInfos.map(
        (nodeInfo) =>
          keys.every((key) => nodeInfo.labels[key] !== undefined) &&
          (nodeAffinityPolicy === 'Ignore' || !nodeAffinityRejection(spec, nodeInfo)) &&
          (nodeTaintsPolicy !== 'Honor' || !taintTolerationRejection(spec, nodeInfo)),
      );
      const counted = cache.nodeInfos.filter(({ index }) => counts[index]);
      return { counts, domains: new Set(counted.map(({ labels }) => labels[topologyKey])).size };
    },
  );
}

function constraintFilter(cache: SchedulerCache, { metadata, spec }: Pod, constraint: Constraint): Filter {
  const { topologyKey, maxSkew, minDomains = 1 } = constraint;
  const requirements = narrowed(constraint, metadata.labels);
  const { counts, domains } = eligibleNodesOf(cache, spec, constraint);
  const peers = cache.matching(
    `spread ${metadata.namespace} ${JSON.stringify(requirements)}`,
    ({ metadata: other }) =>
      other.namespace === metadata.namespace &&
      !other.deletionTimestamp &&
      !!requirements?.length &&
      matchesRequirements(requirements, other.labels),
  );
  const tally = new Map<string | undefined, number>();
  for (const { nodeInfo } of peers) {
    if (nodeInfo && counts[nodeInfo.index])
      tally.set(nodeInfo.labels[topologyKey], (tally.get(nodeInfo.labels[topologyKey]) ?? 0) + 1);
  }
  const least = domains < minDomains || tally.size < domains ? 0 : Math.min(...tally.values());
  const self = requirements && matchesRequirements(requirements, metadata.labels) ? 1 : 0;
  const unlabelled: NodeRejection = {
    kind: 'PodTopologySpread',
    text: `no ${topologyKey} label for the spread constraint`,
  };
  const skewed: NodeRejection = {
    kind: 'PodTopologySpread',
    text: `spread constraint on ${topologyKey} (maxSkew ${maxSkew})`,
  };
  return ({ labels }) => {
    const domain = labels[topologyKey];
    if (domain === undefined) return unlabelled;
    return (tally.get(domain) ?? 0) + self - least > maxSkew ? skewed : undefined;
  };
}

export const podTopologySpreadFilter = (cache: SchedulerCache, pod: Pod): Filter =>
  allOf(hardConstraintsOf(pod.spec).map((constraint) => constraintFilter(cache, pod, constraint)));
