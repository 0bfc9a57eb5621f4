import type { Finding } from '../../../model/finding.ts';
import type { Where } from '../../../model/goal.ts';
import { parseSelector } from '../../../model/selectors.ts';
import { nearMatches } from '../../../model/suggest.ts';
import { listOf } from '../../../model/wording.ts';
import type { Board, Site } from './board.ts';
import { type Candidate, leftBehind } from './candidates.ts';
import { isOtherPoolReason } from './filters/node.ts';
import { NO_FREE_VOLUME } from './filters/storage.ts';
import { refusal } from './findings.ts';
import { reasonsOf } from './fit.ts';
import { type Assignment, assign, play, type Rules, turnFilter, whileDown } from './search.ts';
import { type Homeless, nodesNeeded } from './shortfall.ts';
import { isLocal, isLost, whereIs, zonesOfVolume } from './volumes.ts';

const MAKE_VOLUMES =
  'Make more PersistentVolumes of that class where the replicas can run, or take fewer with --replica.';

export const replicaNames = (candidates: Candidate[]): string =>
  listOf(candidates.toSorted((a, b) => a.replica.ordinal - b.replica.ordinal).map(({ replica }) => replica.name));

/** What to add to the destination so that every replica that must move has a node, and none is newly stacked. */
export function shortfallOf(board: Board, candidates: Candidate[], rules: Rules): string {
  const homeless: Homeless[] = [];
  const taken = new Map(candidates.filter(({ role }) => role !== 'leaves').map(({ origin }) => [origin, origin]));
  const takeBacks = candidates.flatMap((candidate) => {
    if (candidate.role !== 'leaves') return [];
    const { origin, after: occupant, destination } = candidate;
    const site = whileDown(board, candidate, () => {
      const fits = turnFilter(board, candidate, rules.zones ? rules : { ...rules, copying: 'forbidden' });
      return destination.find((each) => (!taken.has(each) || (origin && taken.get(each) === origin)) && !fits(each));
    });
    if (site) taken.set(site, origin);
    else homeless.push({ occupant, origin, family: 'replicas', zones: rules.zones });
    return site ? [play(board, { candidate, site, stops: true })] : [];
  });
  for (const takeBack of takeBacks.reverse()) takeBack();
  return nodesNeeded(board, homeless) || 'a node';
}

export function noDestination(board: Board, { toSelector }: Where, shortfall: string): Finding {
  const near = (toSelector === undefined ? [] : parseSelector(toSelector)).flatMap(({ key, values = [] }) => {
    const known = board.sites.flatMap(({ labels }) => labels[key] ?? []);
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
function obstacleOf(board: Board, candidate: Candidate, rules: Rules): Obstacle | undefined {
  const { destination, luggage } = candidate;
  const fits = turnFilter(board, candidate, rules);
  if (destination.some((site) => !fits(site))) return undefined;
  if (luggage.some(({ volume }) => isLost(volume, board.topology.nodes))) {
    const text = ': a volume local to a node that is gone can neither follow its pod nor be copied.';
    return { id: 'local-volume', text, fix: 'Rebuild that replica first, or leave it out with --replica.' };
  }
  const anchor = candidate.shared.find(({ reach }) => destination.every(reach));
  if (anchor) {
    const reasons = reasonsOf(destination, anchor.reach).replaceAll('; ', '\n');
    return {
      id: 'shared-volume',
      text: `: ${anchor.claim} can't follow, and is never copied while ${listOf(anchor.mountedBy)} share it.\n${reasons}`,
      fix: 'Choose nodes that reach it. Or leave one replica as its only user for the run, and add --allow-copy.',
    };
  }
  const withCopy = turnFilter(board, candidate, { ...rules, copying: 'allowed' });
  const copyHelps = destination.some((site) => !withCopy(site));
  const stranded = luggage.find(({ reach }) => destination.every(reach));
  if (!stranded || rules.copying === 'allowed') {
    const reasons = reasonsOf(destination, fits).replaceAll('; ', '\n');
    const hints = [
      reasons.includes(NO_FREE_VOLUME) ? MAKE_VOLUMES : 'Make room, or choose other nodes.',
      copyHelps &&
        destination.some((site) => leftBehind(candidate, site).length > 0) &&
        '--allow-copy would open the nodes that its volumes are out of reach of.',
      destination.some((site) => isOtherPoolReason(fits(site) ?? '')) &&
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
  const place = whereIs(volume, board.topology.nodes);
  const besides = copyHelps
    ? ''
    : ` A copy alone wouldn't do.\n${reasonsOf(destination, withCopy).replaceAll('; ', '\n')}`;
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
  board: Board,
  candidates: Candidate[],
  rules: Rules,
  failure: Assignment & { found: false },
): Finding[] {
  const moving = candidates.filter(({ role }) => role === 'leaves' || role === 'restarts');
  const obstacles = moving.flatMap((candidate) => {
    const obstacle = whileDown(board, candidate, () => obstacleOf(board, candidate, rules));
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
  const copyHelps = rules.copying === 'forbidden' && assign(board, candidates, { ...rules, copying: 'allowed' }).found;
  const detail = stuck
    ? ` At the turn of ${stuck.candidate.replica.name}:\n${stuck.reasons.replaceAll('; ', '\n')}`
    : '';
  return [
    refusal(
      'no-room',
      `Each of ${replicaNames(moving)} fits alone, but no way was found to place them all together.${detail}`,
      stuck?.reasons.includes(NO_FREE_VOLUME)
        ? MAKE_VOLUMES
        : `Add ${shortfallOf(board, candidates, rules)} to the destination, or move fewer with --replica.${copyHelps ? ' With --allow-copy they all fit.' : ''}`,
    ),
  ];
}
