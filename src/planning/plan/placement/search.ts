import { boundVolumesFilter, unreachableVolumes, type Candidate, type Copying } from './candidates.ts';
import { Distribution, type SpreadLevel } from './distribution.ts';
import { otherPodsFilter, lacksAvailableVolumes, reasonsOf } from './fit.ts';
import { allOf, type SchedulerCache, type Filter, type NodeInfo } from './scheduler-cache.ts';
import { reserveStaticVolumes, staticVolumesFilter } from './static-volumes.ts';

export interface PlacementRules {
  copying: Copying;
  /** Whether replicas that are on different nodes may end up on one. */
  stacking: 'allowed' | 'forbidden';
  spread?: SpreadLevel;
  versionFilter?: Filter;
  /** The zones that the goal names for its destination. */
  zones?: string[];
}

export interface Choice {
  candidate: Candidate;
  nodeInfo: NodeInfo;
  stops: boolean;
}

/** A replica for which the search found no node, after it had placed `depth` others. */
interface DeadEnd {
  depth: number;
  candidate: Candidate;
  reasons: string;
  lacksVolumes: boolean;
}

export type NodeSearchResult =
  | { found: true; choices: Choice[] }
  /** `stuck` is from the attempt that placed the most replicas. */
  | { found: false; stuck?: DeadEnd };

interface Option extends Choice {
  cost: number;
  /** The order in which to try options, lowest first. */
  rank: number[];
}

// Each cost is larger than any possible total of the costs after it.
const COST = { sharedDomain: 2 ** 36, move: 2 ** 26, copy: 2 ** 14, sharedNode: 1 };
// How many nodes the search may evaluate after its first attempt. That is enough to search a small cluster completely.
const BUDGET = 60_000;
const WORK_OF_A_TURN = 10;

function precedes(a: Option, b: Option): boolean {
  let index = 0;
  while (index < a.rank.length - 1 && a.rank[index] === b.rank[index]) index++;
  return (a.rank[index] ?? 0) < (b.rank[index] ?? 0);
}

/** Whether a replica may go to a node at its turn. Remove its current pod from the cache first. */
export const turnFilter = (cache: SchedulerCache, candidate: Candidate, rules: PlacementRules): Filter =>
  allOf([
    candidate.baseFilter,
    boundVolumesFilter(candidate, rules.copying),
    rules.versionFilter,
    staticVolumesFilter(cache, candidate),
    otherPodsFilter(cache, candidate.after),
  ]);

/** Applies a choice to the cache, as the scheduler "assumes" a pod. Returns a function that undoes it. */
export function assumeChoice(cache: SchedulerCache, { candidate, nodeInfo, stops }: Choice): () => void {
  if (!stops) return () => undefined;
  const { before, after, origin } = candidate;
  const release = reserveStaticVolumes(cache, candidate, nodeInfo);
  if (before) cache.put(before, undefined);
  cache.put(after, nodeInfo);
  return () => {
    release();
    cache.put(after, undefined);
    if (before) cache.put(before, origin);
  };
}

/** Calls `look` while the replica's current pod is removed from the cache. */
export function whileDown<T>(cache: SchedulerCache, { before, origin }: Candidate, look: () => T): T {
  if (before) cache.put(before, undefined);
  const seen = look();
  if (before) cache.put(before, origin);
  return seen;
}

/** The nodes that pass the filters which don't depend on other pods, plus the replica's current node. */
function feasibleNodesOf(candidate: Candidate, { copying }: PlacementRules): NodeInfo[] {
  const { destination, origin, baseFilter } = candidate;
  const volumesReject = boundVolumesFilter(candidate, copying);
  return destination.filter((nodeInfo) => nodeInfo === origin || !(volumesReject(nodeInfo) ?? baseFilter(nodeInfo)));
}

function leastCostOf(candidate: Candidate, feasibleNodes: NodeInfo[]): number {
  if (candidate.role !== 'leaves') return 0;
  let copies = candidate.boundVolumes.length;
  for (const nodeInfo of feasibleNodes)
    if (copies > 0) copies = Math.min(copies, unreachableVolumes(candidate, nodeInfo).length);
  return COST.move + copies * COST.copy;
}

/**
 * Chooses a node for every replica, so that each fits at its own turn. It prefers an even spread if `spread` is set,
 * then the fewest moves, copies and shared nodes. The search is branch and bound, best guess first. It leaves the cache
 * unchanged.
 */
export function assign(cache: SchedulerCache, candidates: Candidate[], rules: PlacementRules): NodeSearchResult {
  const turns = candidates.filter(({ role }) => role !== 'stays');
  const distribution = new Distribution(candidates, rules.spread);
  const feasibleNodes = turns.map((candidate) => feasibleNodesOf(candidate, rules));
  const least = turns.map((candidate, turn) => leastCostOf(candidate, feasibleNodes[turn] ?? []));
  const path: Choice[] = [];
  let work = BUDGET + turns.reduce((sum, { destination }) => sum + destination.length + WORK_OF_A_TURN, 0);
  let best: { cost: number; choices: Choice[] } | undefined;
  let stuck: DeadEnd | undefined;

  function optionsOf(candidate: Candidate): Option[] {
    const { role, origin, destination } = candidate;
    const stacks: Filter = (nodeInfo) =>
      rules.stacking === 'forbidden' && distribution.wouldStack(candidate, nodeInfo)
        ? { kind: 'SharedNode', text: 'taken by another replica' }
        : undefined;
    const rejects = allOf([stacks, turnFilter(cache, candidate, rules)]);
    const nodeInfos = (feasibleNodes[path.length] ?? []).filter(
      (nodeInfo) => !(role === 'may-move' && nodeInfo === origin ? stacks : rejects)(nodeInfo),
    );
    if (nodeInfos.length === 0 && path.length > (stuck?.depth ?? -1)) {
      stuck = {
        depth: path.length,
        candidate,
        reasons: reasonsOf(destination, rejects, '\n'),
        lacksVolumes: lacksAvailableVolumes(destination, rejects),
      };
    }
    const scarce = distribution.scarceZones(nodeInfos);
    return nodeInfos.map((nodeInfo) => {
      const moves = nodeInfo === origin ? 0 : 1;
      const copies = moves && rules.copying === 'allowed' ? unreachableVolumes(candidate, nodeInfo).length : 0;
      const { inDomain, onNode } = distribution.settledAt(nodeInfo);
      const expected = distribution.expectedAt(nodeInfo);
      return {
        candidate,
        nodeInfo,
        stops: nodeInfo !== origin || role === 'restarts',
        cost: inDomain * COST.sharedDomain + moves * COST.move + copies * COST.copy + onNode * COST.sharedNode,
        rank: [
          !moves && distribution.hasShareIn(nodeInfo) ? -1 : expected.inDomain,
          moves,
          copies,
          expected.onNode,
          Number(scarce.has(nodeInfo.zone)),
          Number(nodeInfo.zone !== origin?.zone),
          expected.inZone,
          nodeInfo.podInfos.size,
        ],
      };
    });
  }

  function explore(spent: number, ahead: number): void {
    const candidate = turns[path.length];
    if (!candidate) {
      best = { cost: spent, choices: [...path] };
      return;
    }
    const rest = ahead - (least[path.length] ?? 0);
    distribution.lift(candidate);
    work -= candidate.destination.length + WORK_OF_A_TURN;
    let options = whileDown(cache, candidate, () => optionsOf(candidate));
    while (work >= 0 && spent + ahead < (best?.cost ?? Infinity)) {
      if (best) options = options.filter(({ cost }) => spent + cost + rest < (best?.cost ?? Infinity));
      if (options.length === 0) break;
      const option = options.reduce((first, other) => (precedes(other, first) ? other : first));
      options.splice(options.indexOf(option), 1);
      const undo = assumeChoice(cache, option);
      distribution.settle(candidate, option.nodeInfo);
      path.push(option);
      explore(spent + option.cost, rest);
      path.pop();
      distribution.unsettle(candidate, option.nodeInfo);
      undo();
    }
    distribution.restore(candidate);
  }

  explore(
    0,
    least.reduce((sum, cost) => sum + cost, 0),
  );
  return best ? { found: true, choices: best.choices } : { found: false, stuck };
}
