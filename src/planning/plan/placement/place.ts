import { warning, type Finding } from '../../../model/finding.ts';
import { hasUnfinishedPin } from '../../../model/marks.ts';
import { Problem } from '../../../model/problem.ts';
import { placeAbsent } from './absent.ts';
import { adviceOn } from './advice.ts';
import { equivalentNodes } from './allowed.ts';
import { candidateOf, unreachableVolumes, type Candidate, type PlacementRequest } from './candidates.ts';
import { nodesToCordon, primariesOn } from './cordons.ts';
import { isPinned, type Pin } from './pin.ts';
import { noDestination, refusalsOf, shortfallOf } from './refusals.ts';
import { SchedulerCache, type NodeInfo } from './scheduler-cache.ts';
import { assign, type NodeSearchResult, type PlacementRules } from './search.ts';
import { skewOf } from './skew.ts';
import { reserveStaticVolumes } from './static-volumes.ts';
import { checkWhere, destinationTest, requirementsFor, sourceTest, withEvacuated, zonesNamedBy } from './where.ts';

export type { PlacementRequest };

export interface ReplicaMove {
  /**
   * The chosen node. It can be the current node, for a replica that restarts for another reason and must stay within
   * the destination.
   */
  node: string;
  zone?: string;
  allowed: string[];
  /** The PVCs that must be copied, because the chosen node can't mount their PVs. */
  copies: string[];
}

export interface ReplicaPlacement {
  moves: Map<number, ReplicaMove>;
  /** What --pin adds to the pod template. Undefined if the template already has it. */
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
    throw new Problem('usage', '--pin needs a destination to write into the pod template.', {
      fix: 'Give it a --to-… or --from-… flag.',
    });
  }
  const { spec } = snapshot.set.spec.template;
  return spec && isPinned(spec, pin) ? undefined : pin;
}

/** The rules to try, strictest first. Those that need an override which wasn't given come last. */
function attemptsOf(
  cache: SchedulerCache,
  { goal, settings, snapshot }: PlacementRequest,
  allowed: NodeInfo[],
): [PlacementRules, ...PlacementRules[]] {
  const spread = goal.where?.spread;
  const loose: PlacementRules = {
    copying: settings.allowCopy ? 'allowed' : 'forbidden',
    stacking: 'allowed',
    spread,
    zones: zonesNamedBy(goal.where ?? {}),
  };
  const mayStack = settings.accept.includes('stacking') || spread === 'node' || goal.command === 'rollback';
  const apart: PlacementRules[] = mayStack ? [] : [{ ...loose, stacking: 'forbidden' }];
  const versionFilter = cache.memoFilter('skew', ({ node }) => {
    const text = skewOf(node, snapshot.serverVersion);
    return text === undefined ? undefined : { kind: 'VersionSkew', text };
  });
  const skewed = [...apart, loose];
  if (!allowed.some(versionFilter)) return [apart[0] ?? loose, ...skewed.slice(1)];
  const [strictest = loose, ...inPolicy] = skewed.map((rules) => ({ ...rules, versionFilter }));
  return [
    strictest,
    ...(settings.accept.includes('version-skew') ? [...apart, ...inPolicy, loose] : [...inPolicy, ...skewed]),
  ];
}

function firstFound(
  cache: SchedulerCache,
  candidates: Candidate[],
  [rules, ...looser]: [PlacementRules, ...PlacementRules[]],
): [PlacementRules, NodeSearchResult] {
  const assignment = assign(cache, candidates, rules);
  const [next, ...rest] = looser;
  return assignment.found || !next ? [rules, assignment] : firstFound(cache, candidates, [next, ...rest]);
}

const moveOf = (candidate: Candidate, nodeInfo: NodeInfo, allowed: NodeInfo[]): [number, ReplicaMove] => [
  candidate.replica.ordinal,
  {
    node: nodeInfo.name,
    zone: nodeInfo.zone,
    allowed: allowed.map(({ name }) => name),
    copies: unreachableVolumes(candidate, nodeInfo).map(({ claim }) => claim),
  },
];

/** Decides where every replica of a StatefulSet goes, all together. */
export function placeReplicas(request: PlacementRequest): ReplicaPlacement {
  const { snapshot, goal, replicas } = request;
  const { where = {} } = goal;
  if (!goal.where && snapshot.nodes.length === 0) return { moves: new Map(), findings: [] };
  checkWhere(where, snapshot.nodes);
  const pin = pinOf(request);
  const cache = new SchedulerCache(goal.command === 'evacuate' ? withEvacuated(snapshot, where) : snapshot);
  const isDestination = destinationTest(where);
  const allowed = cache.nodeInfos.filter(({ node }) => isDestination(node));
  const all = replicas.map((replica) => candidateOf(cache, request, replica, allowed, pin));
  const candidates = all.filter(({ replica }) => replica.pod);
  const attempts = attemptsOf(cache, request, allowed);
  const refused = (findings: Finding[]): ReplicaPlacement => ({ moves: new Map(), findings });
  if (allowed.length === 0) return refused([noDestination(cache, where, shortfallOf(cache, candidates, attempts[0]))]);

  const [rules, assignment] = firstFound(cache, candidates, attempts);
  if (!assignment.found) return refused(refusalsOf(cache, candidates, rules, assignment));
  const { choices } = assignment;
  const moved = choices.filter(({ candidate, nodeInfo }) => nodeInfo !== candidate.origin);
  const finalNodes = new Map(
    candidates.flatMap((candidate) => (candidate.origin ? [[candidate, candidate.origin] as const] : [])),
  );
  for (const { candidate, nodeInfo } of moved) finalNodes.set(candidate, nodeInfo);
  const reservations = choices
    .filter(({ stops }) => stops)
    .map(({ candidate, nodeInfo }) => reserveStaticVolumes(cache, candidate, nodeInfo));
  const absent = placeAbsent(
    cache,
    all.filter(({ replica }) => !replica.pod),
    rules.copying,
    [...finalNodes.values()],
  );
  for (const release of reservations) release();
  const steered = [...equivalentNodes(cache, candidates, choices, rules)].filter(
    ([choice]) => goal.where || moved.includes(choice),
  );

  const findings = [...adviceOn({ cache, request, rules, candidates, moved, finalNodes }), ...absent.findings];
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
    ...steered.map(([{ candidate, nodeInfo }, nodeInfos]) => moveOf(candidate, nodeInfo, nodeInfos)),
    ...[...absent.nodeInfos].map(([candidate, nodeInfo]) => moveOf(candidate, nodeInfo, [nodeInfo])),
  ]);
  const cordons = nodesToCordon(cache, goal, choices);
  findings.push(...primariesOn(cordons, snapshot.pods));
  return { moves, pin, cordons: cordons.length > 0 ? cordons : undefined, findings };
}
