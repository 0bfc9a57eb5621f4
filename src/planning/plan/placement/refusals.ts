import { refusal, type Finding } from '../../../model/finding.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import { parseSelector } from '../../../model/selectors.ts';
import { nearMatches } from '../../../model/suggest.ts';
import { listOf } from '../../../model/wording.ts';
import { unreachableVolumes, type Candidate } from './candidates.ts';
import { isOtherNodePool } from './filters/node.ts';
import { lacksAvailableVolumes, reasonsOf } from './fit.ts';
import type { Filter, SchedulerCache, NodeInfo } from './scheduler-cache.ts';
import { assign, assumeChoice, turnFilter, whileDown, type NodeSearchResult, type PlacementRules } from './search.ts';
import { nodesNeeded, type UnschedulablePod } from './shortfall.ts';
import { isLocal, isLost, whereIs, zonesOfVolume } from './volumes.ts';

const CREATE_VOLUMES =
  'Create more PVs of that StorageClass where the replicas can run, or select fewer replicas with --replica.';

export const replicaNames = (candidates: Candidate[]): string =>
  listOf(candidates.toSorted((a, b) => a.replica.ordinal - b.replica.ordinal).map(({ replica }) => replica.name));

/**
 * The nodes to add to the destination so that every replica that must move has one, without sharing a node that it
 * doesn't share now.
 */
export function shortfallOf(cache: SchedulerCache, candidates: Candidate[], rules: PlacementRules): string {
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

export function noDestination(cache: SchedulerCache, { toSelector }: NodeConstraints, shortfall: string): Finding {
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

function describe(destination: NodeInfo[]): string {
  const zones = [...new Set(destination.map(({ zone }) => zone ?? 'no zone'))].sort();
  return `the destination (${listOf(destination.map(({ name }) => name))}) is in ${zones.join(' and ')}`;
}

interface Obstacle {
  id: 'volume-zone' | 'local-volume' | 'shared-volume' | 'no-node';
  /** The part of the message that comes after the replicas' names. */
  text: string;
  fix: string;
}

function mainFixFor(destination: NodeInfo[], rejects: Filter): string {
  if (lacksAvailableVolumes(destination, rejects)) return CREATE_VOLUMES;
  return destination.every((nodeInfo) => rejects(nodeInfo)?.kind === 'NodeUnschedulable')
    ? 'Uncordon a node that nobody is draining, or choose other nodes.'
    : 'Free up capacity, or choose other nodes.';
}

/** Why a replica fits on no node of the destination, even if no other replica moves. */
function obstacleOf(cache: SchedulerCache, candidate: Candidate, rules: PlacementRules): Obstacle | undefined {
  const { destination, boundVolumes } = candidate;
  const rejects = turnFilter(cache, candidate, rules);
  if (destination.some((nodeInfo) => !rejects(nodeInfo))) return undefined;
  if (boundVolumes.some(({ volume }) => isLost(volume, cache.topology.nodes))) {
    const text = ": a PV is local to a node that is gone, so it can't be mounted or copied.";
    return { id: 'local-volume', text, fix: 'Rebuild that replica first, or leave it out with --replica.' };
  }
  const blockingClaim = candidate.shared.find(({ reachFilter }) => destination.every(reachFilter));
  if (blockingClaim) {
    const reasons = reasonsOf(destination, blockingClaim.reachFilter, '\n');
    return {
      id: 'shared-volume',
      text: `: the destination can't mount the PVC ${blockingClaim.claim}, and it can't be copied while ${listOf(blockingClaim.mountedBy)} share it.\n${reasons}`,
      fix: 'Choose nodes that can mount it. Or make sure that only one replica uses it during the run, and add --allow-copy.',
    };
  }
  const withCopy = turnFilter(cache, candidate, { ...rules, copying: 'allowed' });
  const copyHelps = destination.some((nodeInfo) => !withCopy(nodeInfo));
  const stranded = boundVolumes.find(({ reachFilter }) => destination.every(reachFilter));
  if (!stranded || rules.copying === 'allowed') {
    const reasons = reasonsOf(destination, rejects, '\n');
    const hints = [
      mainFixFor(destination, rejects),
      copyHelps &&
        destination.some((nodeInfo) => unreachableVolumes(candidate, nodeInfo).length > 0) &&
        "With --allow-copy, it could also go to nodes that can't mount its current PVs.",
      destination.some((nodeInfo) => isOtherNodePool(rejects(nodeInfo))) &&
        "--pin rewrites the pod template's node affinity, and with --tolerate adds a toleration.",
    ];
    return {
      id: 'no-node',
      text: `: no node of the destination can run it.\n${reasons}`,
      fix: hints.filter(Boolean).join(' '),
    };
  }
  const { volume } = stranded;
  const zones = zonesOfVolume(volume);
  const place = whereIs(volume, cache.topology.nodes);
  const besides = copyHelps ? '' : ` Copying it wouldn't be enough:\n${reasonsOf(destination, withCopy, '\n')}`;
  if (isLocal(volume) || zones.length === 0) {
    return {
      id: 'local-volume',
      text: `: a PV ${place} can't move with its pod.${besides}`,
      fix: 'Add --allow-copy to copy the data to new PVs.',
    };
  }
  const possible = zones.filter((zone) => rules.zones?.includes(zone) ?? true);
  const otherwise = possible.length > 0 ? `, or give the destination a node in ${possible.join(' or ')}` : '';
  return {
    id: 'volume-zone',
    text: `: a PV ${place} can't move with its pod, since ${describe(destination)}.${besides}`,
    fix: `Add --allow-copy to copy the data to new PVs${otherwise}.`,
  };
}

/** Explains a failed search: for each replica that fits nowhere, or else for all the replicas together. */
export function refusalsOf(
  cache: SchedulerCache,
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
