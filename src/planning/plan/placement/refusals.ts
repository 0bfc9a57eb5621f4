import type { Finding } from '../../../model/finding.ts';
import type { Where } from '../../../model/goal.ts';
import { parseSelector } from '../../../model/selectors.ts';
import { nearMatches } from '../../../model/suggest.ts';
import { listOf } from '../../../model/wording.ts';
import type { Board, Site } from './board.ts';
import { unreachableVolumes, type Candidate } from './candidates.ts';
import { isOtherNodePool } from './filters/node.ts';
import { refusal } from './findings.ts';
import { lacksAvailableVolumes, reasonsOf } from './fit.ts';
import { assign, assumeChoice, turnFilter, whileDown, type NodeSearchResult, type PlacementRules } from './search.ts';
import { nodesNeeded, type UnschedulablePod } from './shortfall.ts';
import { isLocal, isLost, whereIs, zonesOfVolume } from './volumes.ts';

const CREATE_VOLUMES =
  'Make more PersistentVolumes of that class where the replicas can run, or take fewer with --replica.';

export const replicaNames = (candidates: Candidate[]): string =>
  listOf(candidates.toSorted((a, b) => a.replica.ordinal - b.replica.ordinal).map(({ replica }) => replica.name));

/** What to add to the destination so that every replica that must move has a node, and none is newly stacked. */
export function shortfallOf(cache: Board, candidates: Candidate[], rules: PlacementRules): string {
  const unschedulable: UnschedulablePod[] = [];
  const taken = new Map(candidates.filter(({ role }) => role !== 'leaves').map(({ origin }) => [origin, origin]));
  const undos = candidates.flatMap((candidate) => {
    if (candidate.role !== 'leaves') return [];
    const { origin, after: podInfo, destination } = candidate;
    const nodeInfo = whileDown(cache, candidate, () => {
      const rejects = turnFilter(cache, candidate, rules.zones ? rules : { ...rules, copying: 'forbidden' });
      return destination.find((each) => (!taken.has(each) || (origin && taken.get(each) === origin)) && !rejects(each));
    });
    if (nodeInfo) taken.set(nodeInfo, origin);
    else unschedulable.push({ podInfo, origin, workload: 'replicas', zones: rules.zones });
    return nodeInfo ? [assumeChoice(cache, { candidate, nodeInfo, stops: true })] : [];
  });
  for (const undo of undos.reverse()) undo();
  return nodesNeeded(cache, unschedulable) || 'a node';
}

export function noDestination(cache: Board, { toSelector }: Where, shortfall: string): Finding {
  const near = (toSelector === undefined ? [] : parseSelector(toSelector)).flatMap(({ key, values = [] }) => {
    const known = cache.nodeInfos.flatMap(({ labels }) => labels[key] ?? []);
    return values
      .filter((value) => !known.includes(value))
      .flatMap((value) => nearMatches(value, known).map((match) => `${key}=${match}`));
  });
  const typo = near.length > 0 ? `Did you mean ${near.join(' or ')}? ` : '';
  return refusal(
    'no-destination',
    toSelector === undefined
      ? 'No node is left in the destination.'
      : `No node of the destination matches ${toSelector}.`,
    `${typo}If its pool scales from zero, scale it up first: it needs ${shortfall}.`,
  );
}

function describe(destination: Site[]): string {
  const zones = [...new Set(destination.map(({ zone }) => zone ?? 'no zone'))].sort();
  return `the destination (${listOf(destination.map(({ name }) => name))}) is in ${zones.join(' and ')}`;
}

interface Obstacle {
  id: 'volume-zone' | 'local-volume' | 'shared-volume' | 'no-node';
  /** What follows the replicas' names. */
  text: string;
  fix: string;
}

/** Why a replica has nowhere to go, even with the others where they are. */
function obstacleOf(cache: Board, candidate: Candidate, rules: PlacementRules): Obstacle | undefined {
  const { destination, boundVolumes } = candidate;
  const rejects = turnFilter(cache, candidate, rules);
  if (destination.some((nodeInfo) => !rejects(nodeInfo))) return undefined;
  if (boundVolumes.some(({ volume }) => isLost(volume, cache.topology.nodes))) {
    const text = ': a volume local to a node that is gone can neither follow its pod nor be copied.';
    return { id: 'local-volume', text, fix: 'Rebuild that replica first, or leave it out with --replica.' };
  }
  const blockingClaim = candidate.shared.find(({ reachFilter }) => destination.every(reachFilter));
  if (blockingClaim) {
    const reasons = reasonsOf(destination, blockingClaim.reachFilter, '\n');
    return {
      id: 'shared-volume',
      text: `: ${blockingClaim.claim} can't follow, and is never copied while ${listOf(blockingClaim.mountedBy)} share it.\n${reasons}`,
      fix: 'Choose nodes that reach it. Or leave one replica as its only user for the run, and add --allow-copy.',
    };
  }
  const withCopy = turnFilter(cache, candidate, { ...rules, copying: 'allowed' });
  const copyHelps = destination.some((nodeInfo) => !withCopy(nodeInfo));
  const stranded = boundVolumes.find(({ reachFilter }) => destination.every(reachFilter));
  if (!stranded || rules.copying === 'allowed') {
    const reasons = reasonsOf(destination, rejects, '\n');
    const hints = [
      lacksAvailableVolumes(destination, rejects) ? CREATE_VOLUMES : 'Make room, or choose other nodes.',
      copyHelps &&
        destination.some((nodeInfo) => unreachableVolumes(candidate, nodeInfo).length > 0) &&
        '--allow-copy would open the nodes that its volumes are out of reach of.',
      destination.some((nodeInfo) => isOtherNodePool(rejects(nodeInfo))) &&
        '--pin rewrites the node selection, and with --tolerate adds a toleration.',
    ];
    return {
      id: 'no-node',
      text: `: no node of the destination will do.\n${reasons}`,
      fix: hints.filter(Boolean).join(' '),
    };
  }
  const { volume } = stranded;
  const zones = zonesOfVolume(volume);
  const place = whereIs(volume, cache.topology.nodes);
  const besides = copyHelps ? '' : ` A copy alone wouldn't do.\n${reasonsOf(destination, withCopy, '\n')}`;
  if (isLocal(volume) || zones.length === 0) {
    return {
      id: 'local-volume',
      text: `: a volume ${place} can't follow its pod.${besides}`,
      fix: 'Add --allow-copy to take the data along.',
    };
  }
  const possible = zones.filter((zone) => rules.zones?.includes(zone) ?? true);
  const otherwise = possible.length > 0 ? `, or give the destination a node in ${possible.join(' or ')}` : '';
  return {
    id: 'volume-zone',
    text: `: a volume ${place} can't follow its pod, since ${describe(destination)}.${besides}`,
    fix: `Add --allow-copy to take the data along${otherwise}.`,
  };
}

/** Why no assignment was found: replica by replica where that explains it, and otherwise for them all together. */
export function refusalsOf(
  cache: Board,
  candidates: Candidate[],
  rules: PlacementRules,
  failure: NodeSearchResult & { found: false },
): Finding[] {
  const moving = candidates.filter(({ role }) => role === 'leaves' || role === 'restarts');
  const obstacles = moving.flatMap((candidate) => {
    const obstacle = whileDown(cache, candidate, () => obstacleOf(cache, candidate, rules));
    return obstacle ? [{ ...obstacle, candidate }] : [];
  });
  const alone = [...Map.groupBy(obstacles, ({ text }) => text).values()].flatMap((group) =>
    group
      .slice(0, 1)
      .map(({ id, text, fix }) =>
        refusal(id, `Can't place ${replicaNames(group.map(({ candidate }) => candidate))}${text}`, fix),
      ),
  );
  if (alone.length > 0) return alone;

  const { stuck } = failure;
  const copyHelps = rules.copying === 'forbidden' && assign(cache, candidates, { ...rules, copying: 'allowed' }).found;
  const detail = stuck ? ` At the turn of ${stuck.candidate.replica.name}:\n${stuck.reasons}` : '';
  return [
    refusal(
      'no-room',
      `Each of ${replicaNames(moving)} fits alone, but no way was found to place them all together.${detail}`,
      stuck?.lacksVolumes
        ? CREATE_VOLUMES
        : `Add ${shortfallOf(cache, candidates, rules)} to the destination, or move fewer with --replica.${copyHelps ? ' With --allow-copy they all fit.' : ''}`,
    ),
  ];
}
