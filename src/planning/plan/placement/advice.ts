import { clusterCommand } from '../../../model/command-line.ts';
import { notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { unreachableVolumes, type Candidate, type PlacementRequest } from './candidates.ts';
import { domainOf, domainsFor } from './distribution.ts';
import { nodeFilter } from './filters/node.ts';
import { antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { hardConstraintsOf } from './filters/spread.ts';
import { replicaNames, shortfallOf } from './refusals.ts';
import { allOf, type SchedulerCache, type NodeInfo } from './scheduler-cache.ts';
import type { Choice, PlacementRules } from './search.ts';
import { skewOf } from './skew.ts';
import { CORDON, tolerates } from './taints.ts';
import { HOSTNAME, ZONE, zoneKeyOf } from './zones.ts';

const MOST_NAMED = 20;

/** The nodes that the search chose, with everything that the checks in this file need. */
export interface ProposedPlacement {
  cache: SchedulerCache;
  request: PlacementRequest;
  rules: PlacementRules;
  candidates: Candidate[];
  /** The choices that put a replica on another node. */
  moved: Choice[];
  /** Where each replica ends up. */
  finalNodes: Map<Candidate, NodeInfo>;
}

const pairsIn = (nodeInfos: (NodeInfo | undefined)[]): number =>
  nodeInfos.reduce(
    (pairs, nodeInfo, index) =>
      pairs + (nodeInfo ? nodeInfos.slice(0, index).filter((other) => other === nodeInfo).length : 0),
    0,
  );

const groupsOf = <Key>({ finalNodes }: ProposedPlacement, keyOf: (nodeInfo: NodeInfo) => Key): [Key, Candidate[]][] =>
  [...Map.groupBy(finalNodes, ([, nodeInfo]) => keyOf(nodeInfo))].map(([key, group]) => [
    key,
    group.map(([candidate]) => candidate),
  ]);

function stacking(placement: ProposedPlacement): Finding[] {
  const { cache, request, rules, candidates, finalNodes, moved } = placement;
  if (rules.stacking === 'forbidden' || request.goal.command === 'rollback') return [];
  if (rules.spread === 'node' && pairsIn([...finalNodes.values()]) <= pairsIn(candidates.map(({ origin }) => origin)))
    return [];
  const stacks = groupsOf(placement, ({ name }) => name)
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
      `${fewer} ${shortfallOf(cache, candidates, rules)} to the destination.${other}`,
    ),
  ];
}

function versionSkew({ request: { snapshot }, moved }: ProposedPlacement): Finding[] {
  const skewed = (nodeInfos: NodeInfo[]): string[] =>
    [...Map.groupBy(new Set(nodeInfos), ({ node }) => skewOf(node, snapshot.serverVersion))].flatMap(([skew, group]) =>
      skew ? [`${listOf(group.map(({ name }) => name))}: ${skew}.`] : [],
    );
  const fix = 'Upgrade the control plane first, and keep kubelets within the version skew policy.';
  const used = skewed(moved.map(({ nodeInfo }) => nodeInfo));
  if (used.length > 0) return used.map((message) => refusal('version-skew', message, fix));
  return skewed(moved[0]?.candidate.destination ?? []).map((message) =>
    warning('version-skew', `${message} No replica goes there.`, fix),
  );
}

function evenness(placement: ProposedPlacement): Finding[] {
  const {
    rules: { spread, copying },
    candidates,
  } = placement;
  if (!spread) return [];
  const groups = new Map(groupsOf(placement, (nodeInfo) => domainOf(nodeInfo, spread)));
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
        domains.length < candidates.length ? `Add more ${spread}s to give each replica its own.` : '',
      ),
    ];
  }
  const emptier = listOf(domains.filter((domain) => (groups.get(domain)?.length ?? 0) === least));
  const isVolumeBound =
    copying === 'forbidden' &&
    shared.some(([, group]) =>
      group.some((candidate) =>
        candidate.destination.some(
          (nodeInfo) => !candidate.baseFilter(nodeInfo) && unreachableVolumes(candidate, nodeInfo).length > 0,
        ),
      ),
    );
  return isVolumeBound
    ? [
        refusal(
          'partial-spread',
          `${message} Their PVs can't be mounted in ${emptier}.`,
          'Add --allow-copy to copy the data to new PVs.',
        ),
      ]
    : [
        refusal(
          'partial-spread',
          `${message} None of them fits in ${emptier}.`,
          'Free up capacity there, or add nodes.',
        ),
      ];
}

function oneZone({ request, candidates, finalNodes }: ProposedPlacement): Finding[] {
  const before = new Set(candidates.flatMap(({ origin }) => origin?.zone ?? []));
  const [zone, ...others] = new Set([...finalNodes.values()].map((nodeInfo) => nodeInfo.zone));
  if (before.size < 2 || !zone || others.length > 0 || request.goal.where?.toZone || request.destinations) return [];
  const message = `Every replica will be in ${zone}. Now they span ${listOf([...before].sort())}.`;
  return [warning('one-zone', message, 'To survive a zone outage, include nodes of other zones in the destination.')];
}

/**
 * The nodes outside the destination where a moved replica could be scheduled later, if they have capacity. Assumes that
 * a new PV is zonal.
 */
function nodesItCouldDriftTo(
  cache: SchedulerCache,
  { candidate, nodeInfo: target }: Choice,
  outside: NodeInfo[],
): NodeInfo[] {
  const hasNewVolume = candidate.provisions || unreachableVolumes(candidate, target).length > 0;
  const rejects = allOf([
    nodeFilter(cache, candidate.after.pod.spec),
    ...candidate.boundVolumes.map(({ reachFilter }) => (reachFilter(target) ? undefined : reachFilter)),
  ]);
  return outside.filter((nodeInfo) => (!hasNewVolume || nodeInfo.zone === target.zone) && !rejects(nodeInfo));
}

function drift({ cache, moved, request: { snapshot, goal } }: ProposedPlacement): Finding[] {
  const inside = new Set(moved[0]?.candidate.destination);
  const outside = goal.where && !goal.pin ? cache.nodeInfos.filter((nodeInfo) => !inside.has(nodeInfo)) : [];
  const driftTargets = new Set<NodeInfo>();
  const mayDrift = moved.filter((choice) => {
    const nodeInfos = nodesItCouldDriftTo(cache, choice, outside);
    for (const nodeInfo of nodeInfos) driftTargets.add(nodeInfo);
    return nodeInfos.length > 0;
  });
  const nodes = [...driftTargets].map(({ name }) => name);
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
  const pin = goal.ordinals ? 'Move all replicas with --pin' : 'Add --pin';
  const taint = clusterCommand(snapshot.address, 'taint', 'nodes', ...which, 'retired=true:NoSchedule');
  return [
    warning(
      'drift',
      `Nothing keeps ${replicaNames(mayDrift.map(({ candidate }) => candidate))} off ${listOf(nodes)} at a later restart.`,
      `${isStatefulSet(snapshot.set.metadata.name) ? pin : 'Add node affinity to its pod template'}, or taint those nodes, which keeps every new pod off them:\n${taint}`,
    ),
  ];
}

function antiAffinity({ cache, request: { snapshot }, rules: { spread }, candidates }: ProposedPlacement): Finding[] {
  const { selector: labelSelector, template } = snapshot.set.spec;
  if (!spread || !template.spec) return [];
  const topologyKey =
    spread === 'node' ? HOSTNAME : (zoneKeyOf(cache.nodeInfos.find(({ zone }) => zone)?.node) ?? ZONE);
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

function unsimulated({ request, moved }: ProposedPlacement): Finding[] {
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
        `The pod template sets nodeName: ${nodeName}, so its pods can't move to another node.`,
        'Replace nodeName with node affinity.',
      ),
    ];
  }
  const unknowns = [
    ...(schedulerName === 'default-scheduler'
      ? []
      : [`The pods use the scheduler ${schedulerName}, but the plan was checked against kube-scheduler's rules.`]),
    ...(resourceClaims.length === 0
      ? []
      : ["The pods have resourceClaims. Whether the destination has those devices wasn't checked."]),
  ];
  return unknowns.map((message) => warning('unjudged-scheduling', message, 'Try one replica first, with --replica.'));
}

export const adviceOn = (placement: ProposedPlacement): Finding[] =>
  [stacking, versionSkew, evenness, oneZone, drift, antiAffinity, unsimulated].flatMap((check) => check(placement));
