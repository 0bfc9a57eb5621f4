import { clusterCommand } from '../../../model/command-line.ts';
import type { Finding } from '../../../model/finding.ts';
import { listOf } from '../../../model/wording.ts';
import { allOf, type Board, type Site } from './board.ts';
import { type Candidate, leftBehind, type PlacementRequest } from './candidates.ts';
import { domainOf, domainsFor } from './distribution.ts';
import { nodeFilter } from './filters/node.ts';
import { antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { hardConstraintsOf } from './filters/spread.ts';
import { notice, refusal, warning } from './findings.ts';
import { replicaNames, shortfallOf } from './refusals.ts';
import type { Choice, Rules } from './search.ts';
import { skewOf } from './skew.ts';
import { CORDON, tolerates } from './taints.ts';
import { HOSTNAME, ZONE, zoneKeyOf } from './zones.ts';

const MOST_NAMED = 20;

/** An assignment that was found, to be judged. */
export interface Arrangement {
  board: Board;
  request: PlacementRequest;
  rules: Rules;
  candidates: Candidate[];
  /** The choices that put a replica on another node. */
  moved: Choice[];
  /** Where each replica ends up. */
  homes: Map<Candidate, Site>;
}

const pairsIn = (sites: (Site | undefined)[]): number =>
  sites.reduce(
    (pairs, site, index) => pairs + (site ? sites.slice(0, index).filter((other) => other === site).length : 0),
    0,
  );

const groupsOf = <Key>({ homes }: Arrangement, keyOf: (site: Site) => Key): [Key, Candidate[]][] =>
  [...Map.groupBy(homes, ([, site]) => keyOf(site))].map(([key, group]) => [
    key,
    group.map(([candidate]) => candidate),
  ]);

function stacking(layout: Arrangement): Finding[] {
  const { board, request, rules, candidates, homes, moved } = layout;
  if (rules.stacking === 'forbidden' || request.goal.command === 'rollback') return [];
  if (rules.spread === 'node' && pairsIn([...homes.values()]) <= pairsIn(candidates.map(({ origin }) => origin)))
    return [];
  const stacks = groupsOf(layout, ({ name }) => name)
    .filter(([, group]) => group.length > 1 && group.some(({ origin }) => !origin || origin !== group[0]?.origin))
    .map(([node, group]) => `${replicaNames(group)} would share ${node}`);
  if (stacks.length === 0) return [];
  const fewer =
    request.goal.command !== 'evacuate' && moved.length > 1
      ? `Move one at a time with --replica ${moved[0]?.candidate.replica.ordinal}, or add`
      : 'Add';
  const other = !request.goal.ordinals || moved.length > 1 ? '' : ' Or move another replica with --replica.';
  return [
    refusal(
      'stacking',
      `${stacks.join('; ')}, so that one node's failure would take down more replicas than now.`,
      `${fewer} ${shortfallOf(board, candidates, rules)} to the destination.${other}`,
    ),
  ];
}

function versionSkew({ request: { snapshot }, moved }: Arrangement): Finding[] {
  const skewed = (sites: Site[]): string[] =>
    [...Map.groupBy(new Set(sites), ({ node }) => skewOf(node, snapshot.serverVersion))].flatMap(([skew, group]) =>
      skew ? [`${listOf(group.map(({ name }) => name))}: ${skew}.`] : [],
    );
  const fix = 'Upgrade the control plane first, and keep kubelets within the version skew policy.';
  const used = skewed(moved.map(({ site }) => site));
  if (used.length > 0) return used.map((message) => refusal('version-skew', message, fix));
  return skewed(moved[0]?.candidate.destination ?? []).map((message) =>
    warning('version-skew', `${message} No replica goes there.`, fix),
  );
}

function evenness(layout: Arrangement): Finding[] {
  const {
    rules: { spread, copying },
    candidates,
  } = layout;
  if (!spread) return [];
  const groups = new Map(groupsOf(layout, (site) => domainOf(site, spread)));
  const shared = [...groups].filter(([, group]) => group.length > 1);
  if (shared.length === 0) return [];
  const domains = [...domainsFor(candidates, spread)];
  const least = Math.min(...domains.map((domain) => groups.get(domain)?.length ?? 0));
  const message = `${shared.map(([domain, group]) => `${replicaNames(group)} would still share ${domain || 'nodes without a zone'}`).join('; ')}.`;
  if (!shared.some(([, group]) => group.length > least + 1 && group.some(({ role }) => role !== 'stays'))) {
    return [
      warning(
        'partial-spread',
        message,
        domains.length < candidates.length ? `Add more ${spread}s to part them all.` : '',
      ),
    ];
  }
  const emptier = listOf(domains.filter((domain) => (groups.get(domain)?.length ?? 0) === least));
  const isVolumeBound =
    copying === 'forbidden' &&
    shared.some(([, group]) =>
      group.some((candidate) =>
        candidate.destination.some((site) => !candidate.admits(site) && leftBehind(candidate, site).length > 0),
      ),
    );
  return isVolumeBound
    ? [
        refusal(
          'partial-spread',
          `${message} Their volumes can't follow them to ${emptier}.`,
          'Add --allow-copy to take the data along.',
        ),
      ]
    : [refusal('partial-spread', `${message} None of them fits in ${emptier}.`, 'Make room there.')];
}

function oneZone({ request, candidates, homes }: Arrangement): Finding[] {
  const before = new Set(candidates.flatMap(({ origin }) => origin?.zone ?? []));
  const [zone, ...others] = new Set([...homes.values()].map((site) => site.zone));
  if (before.size < 2 || !zone || others.length > 0 || request.goal.where?.toZone || request.destinations) return [];
  const message = `Every replica will be in ${zone}. Now they span ${listOf([...before].sort())}.`;
  return [warning('one-zone', message, 'To outlive the loss of a zone, give the destination nodes in the others.')];
}

/** The nodes outside the goal that would take a moved replica, room aside. A new volume is taken to be zonal. */
function temptationsOf(board: Board, { candidate, site: home }: Choice, outside: Site[]): Site[] {
  const hasNewVolume = candidate.provisions || leftBehind(candidate, home).length > 0;
  const takes = allOf([
    nodeFilter(board, candidate.after.pod.spec),
    ...candidate.luggage.map(({ reach }) => (reach(home) ? undefined : reach)),
  ]);
  return outside.filter((site) => (!hasNewVolume || site.zone === home.zone) && !takes(site));
}

function drift({ board, moved, request: { snapshot, goal } }: Arrangement): Finding[] {
  const inside = new Set(moved[0]?.candidate.destination);
  const outside = goal.where && !goal.pin ? board.sites.filter((site) => !inside.has(site)) : [];
  const tempting = new Set<Site>();
  const tempted = moved.filter((choice) => {
    const sites = temptationsOf(board, choice, outside);
    for (const site of sites) tempting.add(site);
    return sites.length > 0;
  });
  const nodes = [...tempting].map(({ name }) => name);
  const [first] = moved;
  if (!first) return [];
  if (nodes.length === 0) return [];
  if (goal.command === 'evacuate') {
    if (!tolerates(first.candidate.after.pod.spec, CORDON)) return [];
    const message = `The pods tolerate cordons, so nothing keeps them off ${listOf(nodes)} at a later restart.`;
    return [warning('cordon-ignored', message, 'Add --pin, which keeps them off by node affinity.')];
  }
  const { fromSelector, toSelector, toNodes, toZone, fromNodes } = goal.where ?? {};
  const isBySelector = fromSelector !== undefined && !(toSelector ?? toNodes ?? toZone ?? fromNodes);
  const which = isBySelector ? ['-l', fromSelector] : nodes.length <= MOST_NAMED ? nodes : ['-l', 'THEIR-LABEL'];
  const taint = clusterCommand(snapshot.address, 'taint', 'nodes', ...which, 'retired=true:NoSchedule');
  return [
    warning(
      'drift',
      `Nothing keeps ${replicaNames(tempted.map(({ candidate }) => candidate))} off ${listOf(nodes)} at a later restart.`,
      `${goal.ordinals ? 'Move all replicas with --pin' : 'Add --pin'}, or taint those nodes, which keeps every new pod off them:\n${taint}`,
    ),
  ];
}

function antiAffinity({ board, request: { snapshot }, rules: { spread }, candidates }: Arrangement): Finding[] {
  const { selector: labelSelector, template } = snapshot.set.spec;
  if (!spread || !template.spec) return [];
  const topologyKey = spread === 'node' ? HOSTNAME : (zoneKeyOf(board.sites.find(({ zone }) => zone)?.node) ?? ZONE);
  if (
    [...antiAffinityTermsOf(template.spec), ...hardConstraintsOf(template.spec)].some(
      (rule) => rule.topologyKey === topologyKey,
    )
  )
    return [];
  // With more replicas than domains, anti-affinity would leave some Pending.
  const rule =
    domainsFor(candidates, spread).size >= candidates.length
      ? {
          affinity: {
            podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey }] },
          },
        }
      : { topologySpreadConstraints: [{ labelSelector, topologyKey, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }] };
  return [
    notice(
      'anti-affinity',
      `Nothing keeps the replicas on different ${spread}s at a later restart.`,
      `Add this ${'affinity' in rule ? 'anti-affinity' : 'spread constraint'} to the pod template's spec, which restarts the pods:\n${JSON.stringify(rule)}`,
    ),
  ];
}

function unjudged({ request, moved }: Arrangement): Finding[] {
  const {
    nodeName,
    schedulerName = 'default-scheduler',
    resourceClaims = [],
  } = request.snapshot.set.spec.template.spec ?? {};
  if (moved.length === 0) return [];
  if (nodeName) {
    return [
      refusal(
        'fixed-node',
        `The pod template sets nodeName: ${nodeName}, so its pods go nowhere else.`,
        'Use node affinity in its place.',
      ),
    ];
  }
  const unknowns = [
    ...(schedulerName === 'default-scheduler'
      ? []
      : [`The pods use the scheduler ${schedulerName}, and were judged by kube-scheduler's rules.`]),
    ...(resourceClaims.length === 0 ? [] : ["The pods claim devices, and the destination's devices weren't checked."]),
  ];
  return unknowns.map((message) => warning('unjudged-scheduling', message, 'Try one replica first, with --replica.'));
}

export const adviceOn = (layout: Arrangement): Finding[] =>
  [stacking, versionSkew, evenness, oneZone, drift, antiAffinity, unjudged].flatMap((judge) => judge(layout));
