import type { Finding } from '../../../model/finding.ts';
import { hasUnfinishedPin } from '../../../model/marks.ts';
import { Problem } from '../../../model/problem.ts';
import { placeAbsent } from './absent.ts';
import { adviceOn } from './advice.ts';
import { allowedSites } from './allowed.ts';
import { Board, type Site } from './board.ts';
import { candidateOf, leftBehind, type Candidate, type PlacementRequest } from './candidates.ts';
import { nodesToCordon, primariesOn } from './cordons.ts';
import { warning } from './findings.ts';
import { isPinned, type Pin } from './pin.ts';
import { noDestination, refusalsOf, shortfallOf } from './refusals.ts';
import { assign, type Assignment, type Rules } from './search.ts';
import { skewOf } from './skew.ts';
import { takeStock } from './stock.ts';
import { checkWhere, destinationTest, requirementsFor, sourceTest, withEvacuated, zonesNamedBy } from './where.ts';

export type { PlacementRequest };

export interface Move {
  /** Our pick. It is the present node for a replica that restarts anyway and must be kept within the goal. */
  node: string;
  zone?: string;
  allowed: string[];
  /** The claims whose volumes can't follow. */
  copies: string[];
}

export interface Placement {
  moves: Map<number, Move>;
  /** Absent when the template already says it. */
  pin?: Pin;
  /** The nodes to cordon while a replica is being scheduled. */
  cordons?: string[];
  findings: Finding[];
}

function pinOf({ goal, snapshot }: PlacementRequest): Pin | undefined {
  if (!goal.pin) return undefined;
  const pin = { requirements: requirementsFor(goal.where ?? {}, snapshot.nodes), tolerations: goal.pin.tolerations };
  if (hasUnfinishedPin(snapshot.set)) return pin;
  if (pin.requirements.length + pin.tolerations.length === 0) {
    throw new Problem('usage', '--pin has no destination to write.', { fix: 'Give it a --to-… or --from-… flag.' });
  }
  const { spec } = snapshot.set.spec.template;
  return spec && isPinned(spec, pin) ? undefined : pin;
}

/** The rules to try, strictest first. Those that need an override which wasn't given come last. */
function attemptsOf(
  board: Board,
  { goal, settings, snapshot }: PlacementRequest,
  allowed: Site[],
): [Rules, ...Rules[]] {
  const spread = goal.where?.spread;
  const loose: Rules = {
    copying: settings.allowCopy ? 'allowed' : 'forbidden',
    stacking: 'allowed',
    spread,
    zones: zonesNamedBy(goal.where ?? {}),
  };
  const mayStack = settings.accept.includes('stacking') || spread === 'node' || goal.command === 'rollback';
  const apart: Rules[] = mayStack ? [] : [{ ...loose, stacking: 'forbidden' }];
  const suits = board.fixed('skew', ({ node }) => skewOf(node, snapshot.serverVersion));
  const skewed = [...apart, loose];
  if (!allowed.some(suits)) return [apart[0] ?? loose, ...skewed.slice(1)];
  const [strictest = loose, ...inPolicy] = skewed.map((rules) => ({ ...rules, suits }));
  return [
    strictest,
    ...(settings.accept.includes('version-skew') ? [...apart, ...inPolicy, loose] : [...inPolicy, ...skewed]),
  ];
}

function firstFound(
  board: Board,
  candidates: Candidate[],
  [rules, ...looser]: [Rules, ...Rules[]],
): [Rules, Assignment] {
  const assignment = assign(board, candidates, rules);
  const [next, ...rest] = looser;
  return assignment.found || !next ? [rules, assignment] : firstFound(board, candidates, [next, ...rest]);
}

const moveOf = (candidate: Candidate, site: Site, allowed: Site[]): [number, Move] => [
  candidate.replica.ordinal,
  {
    node: site.name,
    zone: site.zone,
    allowed: allowed.map(({ name }) => name),
    copies: leftBehind(candidate, site).map(({ claim }) => claim),
  },
];

/** Decides where every replica of a StatefulSet goes, all together. */
export function placeReplicas(request: PlacementRequest): Placement {
  const { snapshot, goal, replicas } = request;
  const { where = {} } = goal;
  if (!goal.where && snapshot.nodes.length === 0) return { moves: new Map(), findings: [] };
  checkWhere(where, snapshot.nodes);
  const pin = pinOf(request);
  const board = new Board(goal.command === 'evacuate' ? withEvacuated(snapshot, where) : snapshot);
  const isDestination = destinationTest(where);
  const allowed = board.sites.filter(({ node }) => isDestination(node));
  const all = replicas.map((replica) => candidateOf(board, request, replica, allowed, pin));
  const candidates = all.filter(({ replica }) => replica.pod);
  const attempts = attemptsOf(board, request, allowed);
  const refused = (findings: Finding[]): Placement => ({ moves: new Map(), findings });
  if (allowed.length === 0) return refused([noDestination(board, where, shortfallOf(board, candidates, attempts[0]))]);

  const [rules, assignment] = firstFound(board, candidates, attempts);
  if (!assignment.found) return refused(refusalsOf(board, candidates, rules, assignment));
  const { choices } = assignment;
  const moved = choices.filter(({ candidate, site }) => site !== candidate.origin);
  const homes = new Map(
    candidates.flatMap((candidate) => (candidate.origin ? [[candidate, candidate.origin] as const] : [])),
  );
  for (const { candidate, site } of moved) homes.set(candidate, site);
  const stock = choices.filter(({ stops }) => stops).map(({ candidate, site }) => takeStock(board, candidate, site));
  const absent = placeAbsent(
    board,
    all.filter(({ replica }) => !replica.pod),
    rules.copying,
    [...homes.values()],
  );
  for (const giveBack of stock) giveBack();
  const steered = [...allowedSites(board, candidates, choices, rules)].filter(
    ([choice]) => goal.where || moved.includes(choice),
  );

  const findings = [...adviceOn({ board, request, rules, candidates, moved, homes }), ...absent.findings];
  if (where.fromSelector !== undefined && !snapshot.nodes.some(sourceTest({ fromSelector: where.fromSelector }))) {
    findings.push(
      warning(
        'no-source',
        `No node matches ${where.fromSelector}.`,
        'Check --from-node-selector, unless those nodes are gone.',
      ),
    );
  }
  const moves = new Map([
    ...steered.map(([{ candidate, site }, sites]) => moveOf(candidate, site, sites)),
    ...[...absent.sites].map(([candidate, site]) => moveOf(candidate, site, [site])),
  ]);
  const cordons = nodesToCordon(board, goal, choices);
  findings.push(...primariesOn(cordons, snapshot.pods));
  return { moves, pin, cordons: cordons.length > 0 ? cordons : undefined, findings };
}
