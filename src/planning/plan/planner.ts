import { named, namesOf, type ClusterState } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import {
  getsFreshVolume,
  replacesVolume,
  volumesOf,
  type Plan,
  type ReplicaPlan,
  type VolumePlan,
} from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { isShared, namedClaimsOf, replicasOf, templatesOf, requestOf, type Replica } from '../../model/replicas.ts';
import { podsOf } from '../../model/rollout.ts';
import { isStatefulSet, kindOf, podsOfReplica } from '../../model/workload.ts';
import { coldTest } from './cold.ts';
import { pvRequirementsOf, undoOf, withSelector } from './free-volumes.ts';
import { lostVolumesOf } from './lost-disks.ts';
import { METHOD_PLANNERS } from './methods/all.ts';
import { withHostPathAffinity } from './placement/host-paths.ts';
import { placeReplicas } from './placement/place.ts';
import { canMount } from './placement/volumes.ts';
import { zoneOf } from './placement/zones.ts';
import {
  inTurnOrder,
  requireKnownNames,
  replicaStateOf,
  asksForEmptyVolumes,
  requireKnownClasses,
  usualVolumesOf,
  volumeGoals,
} from './selection.ts';
import { planSetChange, type PlannedSetChange } from './set-change.ts';
import { resolveSize } from './sizes.ts';
import { planTemplate } from './template.ts';
import { COPY, isClaimed, keep, planVolume, sameShape, type ClaimedVolume, type VolumeTarget } from './volumes.ts';

export interface Planned {
  plan: Plan;
  /** What the planner itself has to say, such as why a replica has nowhere to go. */
  findings: Finding[];
}

type PlacementExtras = Pick<Parameters<typeof placeReplicas>[0], 'destinations' | 'rebound'>;

interface Draft {
  volume: ClaimedVolume;
  plan: VolumePlan;
}

/** A PVC that replicas share is planned once, under the first Ready replica. If it doesn't change, the plan omits it. */
function volumeDrafts(
  replicas: Replica[],
  planOf: (volume: ClaimedVolume, replica: Replica) => VolumePlan,
): Map<Replica, Draft[]> {
  const taken = new Set<string>();
  const rank = (replica: Replica): number => Number(replicaStateOf(replica) !== 'serving');
  const draftsOf = (replica: Replica): Draft[] =>
    replica.volumes.filter(isClaimed).flatMap((volume) => {
      const plan = planOf(volume, replica);
      if (isShared(volume) && (taken.has(plan.claim) || (plan.action === 'keep' && !plan.reason))) return [];
      taken.add(plan.claim);
      return [{ volume, plan }];
    });
  return new Map(
    replicas.toSorted((a, b) => rank(a) - rank(b) || a.ordinal - b.ordinal).map((each) => [each, draftsOf(each)]),
  );
}

/** For a Deployment or a PVC with no pod: a node that its volumes are tied to, where a rollback takes them again. */
function nodeOfVolumes({ nodes }: ClusterState, { name, volumes }: Replica): string | undefined {
  if (isStatefulSet(name)) return undefined;
  const near = nodes.filter((node) => volumes.every(({ volume }) => !volume || canMount(node, volume)));
  return near.length < nodes.length ? near[0]?.metadata.name : undefined;
}

/** Decides where each replica runs, given what happens to its volumes, and puts the replicas in order. */
export function planReplicas(
  { snapshot: found, goal, settings }: { snapshot: ClusterState; goal: Goal; settings: Settings },
  planOf: (volume: ClaimedVolume, replica: Replica) => VolumePlan,
  { setChange, ...extras }: PlacementExtras & { setChange?: PlannedSetChange } = {},
): Planned {
  const snapshot = withHostPathAffinity(found, settings.accept);
  const leaders = snapshot.application?.leadership?.names;
  const replicas = inTurnOrder(replicasOf(snapshot.set, snapshot), settings, leaders, setChange?.isLowestFirst);
  const drafted = volumeDrafts(replicas, planOf);
  const drafts = replicas.map((replica) => ({ replica, volumes: drafted.get(replica) ?? [] }));
  const fresh = new Map(
    drafts
      .flatMap(({ volumes }) => volumes)
      .filter(({ plan }) => getsFreshVolume(plan))
      // Skip a missing StorageClass: the check class-missing explains that better than "no node fits".
      .filter(({ plan }) => named(snapshot.classes, plan.to.storageClass))
      .map(({ plan }) => [plan.claim, plan.to.storageClass]),
  );
  const needs = new Map(
    drafts
      .flatMap(({ volumes }) => volumes)
      .map(({ volume, plan }) => [plan.claim, pvRequirementsOf(volume.claim, withSelector(plan, snapshot).to)]),
  );
  const mayMove = goal.where !== undefined || fresh.size > 0 || extras.destinations?.size || extras.rebound?.size;
  const method = METHOD_PLANNERS[goal.strategy];
  const placementSettings = { ...settings, allowCopy: settings.allowCopy || method !== undefined };
  const placement = mayMove
    ? placeReplicas({ snapshot, goal, settings: placementSettings, replicas, fresh, needs, ...extras })
    : undefined;

  const whyCold = coldTest(snapshot, settings);
  function withMethod(plan: VolumePlan, replica: Replica, all: VolumePlan[]): VolumePlan {
    if (plan.action !== 'copy') return plan;
    if (method) return method.insteadOfCopy(snapshot, plan, settings);
    const why = whyCold(replica, plan, all.filter(({ action }) => action === 'copy').length);
    return why ? { ...plan, warm: false, why } : plan;
  }

  const plans = drafts.map(({ replica, volumes }): ReplicaPlan => {
    const move = placement?.moves.get(replica.ordinal);
    const node = replica.pod ? replica.pod.spec.nodeName : move && nodeOfVolumes(snapshot, replica);
    const planned = volumes.map(({ plan }): VolumePlan => {
      if (!move?.copies.includes(plan.claim) || replacesVolume(plan)) return plan;
      return { ...COPY, template: plan.template, claim: plan.claim, from: plan.from, to: plan.to };
    });
    // A pin changes the pod template, so a pod that we didn't restart would be rolled by the controller.
    const changes = move !== undefined || placement?.pin !== undefined || planned.some(replacesVolume);
    return {
      ordinal: replica.ordinal,
      name: replica.name,
      state: replicaStateOf(replica),
      from: { node, zone: zoneOf(named(snapshot.nodes, node)) },
      to: move && { node: move.node, zone: move.zone, allowed: move.allowed },
      restart: (changes || !!setChange?.restarts(replica)) && replica.pod !== undefined,
      pods:
        kindOf(replica.name) === 'deployment'
          ? namesOf(podsOfReplica(podsOf(snapshot.set, snapshot.pods), replica.name)).sort()
          : undefined,
      volumes: planned.map((plan) =>
        withMethod(getsFreshVolume(plan) ? withSelector(plan, snapshot) : plan, replica, planned),
      ),
    };
  });
  const { namespace = '', name } = snapshot.set.metadata;
  const namedClaims = namedClaimsOf(snapshot.set)
    .map(({ claimName }) => claimName)
    .filter((claimName) => plans.some(({ volumes }) => volumes.some(({ claim }) => claim === claimName)));
  return {
    plan: {
      command: goal.command,
      namespace,
      name,
      replicas: plans,
      namedClaims: namedClaims.length > 0 ? namedClaims : undefined,
      leaders,
      pin: placement?.pin,
      cordons: placement?.cordons,
      ...Object.values(METHOD_PLANNERS).reduce(
        (all, each) => ({ ...all, ...each.planFields(snapshot, plans, settings) }),
        {},
      ),
    },
    findings: placement?.findings ?? [],
  };
}

/** Each volume's goal with an absolute size. A relative size counts from that volume's PVCs in the `chosen` replicas. */
function targetsOf(snapshot: ClusterState, goal: Goal, chosen: Replica[]): Map<string, VolumeTarget> {
  const volumes = chosen.flatMap((replica) => replica.volumes.filter(isClaimed));
  return new Map(
    [...volumeGoals(snapshot, goal)].map(([name, wanted]) => {
      requireKnownClasses(snapshot, wanted);
      const claims = volumes.filter(({ template }) => template === name).map(({ claim }) => claim);
      const templates = templatesOf(snapshot.set).filter(({ metadata }) => metadata?.name === name);
      return [name, { ...wanted, size: wanted.size && resolveSize(wanted.size, claims, templates) }];
    }),
  );
}

function sizesOf(targets: Map<string, VolumeTarget>): Pick<Plan, 'size' | 'sizes'> {
  const sizes = [...targets].flatMap(([name, { size }]) => (size === undefined ? [] : [[name, size] as const]));
  const [size, ...others] = new Set([...targets.values()].map((target) => target.size));
  return others.length > 0 ? { sizes: Object.fromEntries(sizes) } : { size };
}

/**
 * Compares a goal with the cluster, and picks the least disruptive method for each volume and each pod. `ordinals`
 * narrows the plan to some replicas, without the meaning that `--replica` has for a rebuild.
 */
export function planFor(snapshot: ClusterState, asked: Goal, settings: Settings, ordinals = asked.ordinals): Planned {
  const goal = { ...asked, ordinals };
  const replicas = replicasOf(snapshot.set, snapshot);
  requireKnownNames(snapshot, replicas, goal, settings);
  const isChosen = ({ ordinal }: Replica): boolean => ordinals?.includes(ordinal) ?? true;
  const targets = targetsOf(snapshot, goal, replicas.filter(isChosen));
  const request = { snapshot, goal, settings };
  const setChange = goal.set && planSetChange(snapshot, goal.set, goal.renames);

  function planOf(volume: ClaimedVolume, replica: Replica): VolumePlan {
    if (!isChosen(replica)) return keep(volume);
    const target = targets.get(volume.template);
    const planned = target ? planVolume(volume, target, request) : keep(volume);
    const { template, claim, from, to } = planned;
    // A PVC that no pod mounts finishes its expansion only when one does. Until then, it matches its manifest.
    const awaitsMount = planned.action === 'expand' && replica.leftover && sameShape(from, to);
    if (goal.set && awaitsMount && requestOf(volume.claim) >= bytesOf(to.size)) return keep(volume);
    if (goal.strategy !== 'rebuild') return planned;
    // A rebuild always replaces a local PV whose node is gone, even if the goal changes nothing about it.
    const lost = lostVolumesOf(replica, snapshot.nodes);
    if (lost.includes(volume)) return { action: 'rebuild', lost: true, template, claim, from, to };
    const isNamed = goal.volumes
      ? target && (target.fromClass ?? from.storageClass) === from.storageClass
      : lost.length === 0 && usualVolumesOf(snapshot.set).includes(template);
    const isEmptied = asksForEmptyVolumes(asked) && isNamed && volume.claim.status?.phase === 'Bound';
    return isEmptied ? { action: 'rebuild', template, claim, from, to } : planned;
  }

  const { plan, findings } = planReplicas(request, planOf, { setChange });
  const others = replicas.filter((replica) => !isChosen(replica));
  const replaced = volumesOf(plan).filter(replacesVolume);
  const left = replicas
    .flatMap(({ volumes }) => volumes)
    .flatMap(
      ({ claimName, claim }) => (replaced.some((each) => each.claim === claimName) && claim?.spec.volumeName) || [],
    );
  const template = setChange ? setChange.template : planTemplate({ snapshot, goal, targets, others, left });
  if (template && goal.strategy === 'rebuild') template.when = 'first';
  return { plan: { ...plan, ...sizesOf(targets), template, undo: undoOf(plan, snapshot) }, findings };
}
