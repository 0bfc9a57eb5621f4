import { unreachableVolumes, type Candidate } from './candidates.ts';
import { affinityTermsOf, antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { hardConstraintsOf } from './filters/spread.ts';
import type { SchedulerCache, NodeInfo } from './scheduler-cache.ts';
import { assumeChoice, turnFilter, whileDown, type Choice, type PlacementRules } from './search.ts';
import { reachKeyOf } from './volumes.ts';
import { HOSTNAME } from './zones.ts';

/**
 * The topology keys of the pod's affinity and spread rules. An alternative node must have the same values for them as
 * the chosen node, or the next replica may no longer fit.
 */
function bindingKeysOf({ after: { pod } }: Candidate): string[] {
  const apart = [...antiAffinityTermsOf(pod.spec), ...hardConstraintsOf(pod.spec)];
  return [...affinityTermsOf(pod.spec), ...apart.filter(({ topologyKey }) => topologyKey !== HOSTNAME)].map(
    ({ topologyKey }) => topologyKey,
  );
}

/**
 * For each replica that restarts, the nodes that are as good as the chosen one: nodes that no replica is on or is
 * planned for, and the chosen nodes of replicas that could swap with it. `nextNodesOf` later stops two replicas from
 * taking the same node.
 */
export function equivalentNodes(
  cache: SchedulerCache,
  candidates: Candidate[],
  choices: Choice[],
  rules: PlacementRules,
): Map<Choice, NodeInfo[]> {
  const occupied = new Set(candidates.map(({ origin }) => origin));
  const takers = Map.groupBy(choices, ({ nodeInfo }) => nodeInfo);
  const kindOf = ({ candidate, nodeInfo }: Choice): string | undefined =>
    occupied.has(nodeInfo) ||
    takers.get(nodeInfo)?.length !== 1 ||
    candidate.provisions ||
    unreachableVolumes(candidate, nodeInfo).length > 0
      ? undefined
      : JSON.stringify([
          nodeInfo.zone,
          bindingKeysOf(candidate).map((key) => nodeInfo.labels[key]),
          candidate.boundVolumes.map(({ volume }) => reachKeyOf(volume)),
          [...cache.usageOf(candidate.after).requests],
        ]);
  const kinds = new Map(choices.map((choice) => [choice, kindOf(choice)]));
  const byKind = new Map<string, NodeInfo[]>();

  function widen(choice: Choice): NodeInfo[] {
    const { candidate, nodeInfo: pick } = choice;
    if (candidate.destination.length === 1) return [pick];
    const kind = kinds.get(choice);
    const known = kind === undefined ? undefined : byKind.get(kind);
    if (known?.includes(pick)) return known;
    const keys = bindingKeysOf(candidate);
    const following = candidate.boundVolumes.filter(({ reachFilter }) => !reachFilter(pick));
    const rejects = turnFilter(cache, candidate, rules);
    const isFree = (nodeInfo: NodeInfo): boolean =>
      !occupied.has(nodeInfo) &&
      (takers.get(nodeInfo) ?? []).every((other) => kind !== undefined && !known && kinds.get(other) === kind);
    const nodeInfos = candidate.destination.filter(
      (nodeInfo) =>
        nodeInfo === pick ||
        (nodeInfo.zone === pick.zone &&
          isFree(nodeInfo) &&
          keys.every((key) => nodeInfo.labels[key] === pick.labels[key]) &&
          following.every(({ reachFilter }) => !reachFilter(nodeInfo)) &&
          !rejects(nodeInfo)),
    );
    if (kind !== undefined && !known) byKind.set(kind, nodeInfos);
    return nodeInfos;
  }

  const allowed = new Map<Choice, NodeInfo[]>();
  const undos = choices.map((choice) => {
    if (choice.stops)
      allowed.set(
        choice,
        whileDown(cache, choice.candidate, () => widen(choice)),
      );
    return assumeChoice(cache, choice);
  });
  for (const undo of undos.reverse()) undo();
  return allowed;
}
