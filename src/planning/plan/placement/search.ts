import { allOf, type Board, type Filter, type Site } from './board.ts';
import { type Candidate, type Copying, leftBehind, luggageFilter } from './candidates.ts';
import { Distribution, type Spread } from './distribution.ts';
import { companyFilter, reasonsOf } from './fit.ts';
import { stockFilter, takeStock } from './stock.ts';

export interface Rules {
  copying: Copying;
  /** Whether replicas that are on different nodes may end up on one. */
  stacking: 'allowed' | 'forbidden';
  spread?: Spread;
  suits?: Filter;
  /** The zones that the goal names for its destination. */
  zones?: string[];
}

export interface Choice {
  candidate: Candidate;
  site: Site;
  stops: boolean;
}

export type Assignment =
  | { found: true; choices: Choice[] }
  /** The furthest that any attempt got. */
  | { found: false; stuck?: { candidate: Candidate; reasons: string } };

interface Option extends Choice {
  cost: number;
  /** The order in which to try options, lowest first. */
  rank: number[];
}

// Each aim outweighs any amount of the next.
const COST = { sharedDomain: 2 ** 36, move: 2 ** 26, copy: 2 ** 14, sharedNode: 1 };
// The work allowed beyond a first attempt, in nodes judged. Small clusters are searched in full well within it.
const BUDGET = 60_000;
const WORK_OF_A_TURN = 10;

function precedes(a: Option, b: Option): boolean {
  let index = 0;
  while (index < a.rank.length - 1 && a.rank[index] === b.rank[index]) index++;
  return (a.rank[index] ?? 0) < (b.rank[index] ?? 0);
}

/** Whether a replica may go to a node now. It must be off the board. */
export const turnFilter = (board: Board, candidate: Candidate, rules: Rules): Filter =>
  allOf([
    candidate.admits,
    luggageFilter(candidate, rules.copying),
    rules.suits,
    stockFilter(board, candidate),
    companyFilter(board, candidate.after),
  ]);

/** Carries out a choice on the board, and returns how to take it back. */
export function play(board: Board, { candidate, site, stops }: Choice): () => void {
  if (!stops) return () => undefined;
  const { before, after, origin } = candidate;
  const giveBack = takeStock(board, candidate, site);
  if (before) board.put(before, undefined);
  board.put(after, site);
  return () => {
    giveBack();
    board.put(after, undefined);
    if (before) board.put(before, origin);
  };
}

/** Looks at the board as it is while a replica is down. */
export function whileDown<T>(board: Board, { before, origin }: Candidate, look: () => T): T {
  if (before) board.put(before, undefined);
  const seen = look();
  if (before) board.put(before, origin);
  return seen;
}

/** The nodes that are worth judging at a replica's turn. */
function prospectsOf(candidate: Candidate, { copying }: Rules): Site[] {
  const { destination, origin, admits } = candidate;
  const carries = luggageFilter(candidate, copying);
  return destination.filter((site) => site === origin || !(carries(site) ?? admits(site)));
}

function leastCostOf(candidate: Candidate, prospects: Site[]): number {
  if (candidate.role !== 'leaves') return 0;
  let copies = candidate.luggage.length;
  for (const site of prospects) if (copies > 0) copies = Math.min(copies, leftBehind(candidate, site).length);
  return COST.move + copies * COST.copy;
}

/**
 * Gives every replica a node, such that each fits at its own turn: as evenly as `spread` asks, then with the fewest
 * moves, copies and shared nodes. Branch and bound, best guess first. The board is left as it was.
 */
export function assign(board: Board, candidates: Candidate[], rules: Rules): Assignment {
  const turns = candidates.filter(({ role }) => role !== 'stays');
  const distribution = new Distribution(candidates, rules.spread);
  const prospects = turns.map((candidate) => prospectsOf(candidate, rules));
  const least = turns.map((candidate, turn) => leastCostOf(candidate, prospects[turn] ?? []));
  const path: Choice[] = [];
  let work = BUDGET + turns.reduce((sum, { destination }) => sum + destination.length + WORK_OF_A_TURN, 0);
  let best: { cost: number; choices: Choice[] } | undefined;
  let stuck: { depth: number; candidate: Candidate; reasons: string } | undefined;

  function optionsOf(candidate: Candidate): Option[] {
    const { role, origin, destination } = candidate;
    const stacks: Filter = (site) =>
      rules.stacking === 'forbidden' && distribution.wouldStack(candidate, site)
        ? 'taken by another replica'
        : undefined;
    const fits = allOf([stacks, turnFilter(board, candidate, rules)]);
    const sites = (prospects[path.length] ?? []).filter(
      (site) => !(role === 'may-move' && site === origin ? stacks : fits)(site),
    );
    if (sites.length === 0 && path.length > (stuck?.depth ?? -1)) {
      stuck = { depth: path.length, candidate, reasons: reasonsOf(destination, fits) };
    }
    const scarce = distribution.scarceZones(sites);
    return sites.map((site) => {
      const moves = site === origin ? 0 : 1;
      const copies = moves && rules.copying === 'allowed' ? leftBehind(candidate, site).length : 0;
      const { inDomain, onNode } = distribution.settledAt(site);
      const expected = distribution.expectedAt(site);
      return {
        candidate,
        site,
        stops: site !== origin || role === 'restarts',
        cost: inDomain * COST.sharedDomain + moves * COST.move + copies * COST.copy + onNode * COST.sharedNode,
        rank: [
          !moves && distribution.hasShareIn(site) ? -1 : expected.inDomain,
          moves,
          copies,
          expected.onNode,
          Number(scarce.has(site.zone)),
          Number(site.zone !== origin?.zone),
          expected.inZone,
          site.occupants.size,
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
    let options = whileDown(board, candidate, () => optionsOf(candidate));
    while (work >= 0 && spent + ahead < (best?.cost ?? Infinity)) {
      if (best) options = options.filter(({ cost }) => spent + cost + rest < (best?.cost ?? Infinity));
      if (options.length === 0) break;
      const option = options.reduce((first, other) => (precedes(other, first) ? other : first));
      options.splice(options.indexOf(option), 1);
      const takeBack = play(board, option);
      distribution.settle(candidate, option.site);
      path.push(option);
      explore(spent + option.cost, rest);
      path.pop();
      distribution.unsettle(candidate, option.site);
      takeBack();
    }
    distribution.restore(candidate);
  }

  explore(
    0,
    least.reduce((sum, cost) => sum + cost, 0),
  );
  return best ? { found: true, choices: best.choices } : { found: false, stuck };
}
