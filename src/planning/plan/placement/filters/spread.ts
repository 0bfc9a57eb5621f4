import type { Pod, PodSpec } from '../../../../model/objects.ts';
import { matchesRequirements } from '../../../../model/selectors.ts';
import { allOf, type Board, type Filter } from '../board.ts';
import { affinityReason, nodeKeyOf, taintReason } from './node.ts';
import { narrowed } from './pod-affinity.ts';

type Constraint = NonNullable<PodSpec['topologySpreadConstraints']>[number];

export const hardConstraintsOf = (spec: PodSpec): Constraint[] =>
  (spec.topologySpreadConstraints ?? []).filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');

/** Which nodes count towards a constraint, and how many domains they make. By default, cordoned ones count. */
function fieldOf(board: Board, spec: PodSpec, constraint: Constraint): { counts: boolean[]; domains: number } {
  const { topologyKey, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
  const keys = hardConstraintsOf(spec).map((each) => each.topologyKey);
  return board.memo(
    `field ${[topologyKey, nodeAffinityPolicy, nodeTaintsPolicy, ...keys, nodeKeyOf(spec)].join()}`,
    () => {
      const counts = board.sites.map(
        (site) =>
          keys.every((key) => site.labels[key] !== undefined) &&
          (nodeAffinityPolicy === 'Ignore' || !affinityReason(spec, site)) &&
          (nodeTaintsPolicy !== 'Honor' || !taintReason(spec, site)),
      );
      const counted = board.sites.filter(({ index }) => counts[index]);
      return { counts, domains: new Set(counted.map(({ labels }) => labels[topologyKey])).size };
    },
  );
}

function constraintFilter(board: Board, { metadata, spec }: Pod, constraint: Constraint): Filter {
  const { topologyKey, maxSkew, minDomains = 1 } = constraint;
  const requirements = narrowed(constraint, metadata.labels);
  const { counts, domains } = fieldOf(board, spec, constraint);
  const peers = board.matching(
    `spread ${metadata.namespace} ${JSON.stringify(requirements)}`,
    ({ metadata: other }) =>
      other.namespace === metadata.namespace &&
      !other.deletionTimestamp &&
      !!requirements?.length &&
      matchesRequirements(requirements, other.labels),
  );
  const tally = new Map<string | undefined, number>();
  for (const { site } of peers) {
    if (site && counts[site.index]) tally.set(site.labels[topologyKey], (tally.get(site.labels[topologyKey]) ?? 0) + 1);
  }
  const least = domains < minDomains || tally.size < domains ? 0 : Math.min(...tally.values());
  const self = requirements && matchesRequirements(requirements, metadata.labels) ? 1 : 0;
  const unlabelled = `no ${topologyKey} label for the spread constraint`;
  const skewed = `spread constraint on ${topologyKey} (maxSkew ${maxSkew})`;
  return ({ labels }) => {
    const domain = labels[topologyKey];
    if (domain === undefined) return unlabelled;
    return (tally.get(domain) ?? 0) + self - least > maxSkew ? skewed : undefined;
  };
}

export const spreadFilter = (board: Board, pod: Pod): Filter =>
  allOf(hardConstraintsOf(pod.spec).map((constraint) => constraintFilter(board, pod, constraint)));
