import { named, type ClusterState } from '../../model/cluster-state.ts';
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
import { isShared, namedClaimsOf, replicasOf, templatesOf, type Replica } from '../../model/replicas.ts';
import { coldTest } from './cold.ts';
import { pvRequirementsOf, undoOf, withSelector } from './free-volumes.ts';
import { lostVolumesOf } from './lost-disks.ts';
import { METHOD_PLANNERS } from './methods/all.ts';
import { withHostPathAffinity } from './placement/host-paths.ts';
import { placeReplicas } from './placement/place.ts';
import { zoneOf } from './placement/zones.ts';
import { inTurnOrder, requireKnownNames, selectTemplates, replicaStateOf } from './selection.ts';
import { resolveSize } from './sizes.ts';
import { planTemplate } from './template.ts';
import { COPY, isClaimed, keep, planVolume, type ClaimedVolume } from './volumes.ts';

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

/** Decides where each replica runs, given what happens to its volumes, and puts the replicas in order. */
export function planReplicas(
  { snapshot: found, goal, settings }: { snapshot: ClusterState; goal: Goal; settings: Settings },
  planOf: (volume: ClaimedVolume, replica: Replica) => VolumePlan,
  extras: PlacementExtras = {},
): Planned {
  const snapshot = withHostPathAffinity(found, settings.accept);
  const replicas = inTurnOrder(replicasOf(snapshot.set, snapshot), settings, snapshot.application?.leadership?.names);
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
    const node = replica.pod?.spec.nodeName;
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
      restart: changes && replica.pod !== undefined,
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
      leaders: snapshot.application?.leadership?.names,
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

/** Compares a goal with the cluster, and picks the least disruptive method for each volume and each pod. */
export function planFor(snapshot: ClusterState, goal: Goal, settings: Settings): Planned {
  const replicas = replicasOf(snapshot.set, snapshot);
  requireKnownNames(snapshot, replicas, goal, settings);
  const templates = selectTemplates(snapshot.set, goal);
  const isChosen = ({ ordinal }: Replica): boolean => goal.ordinals?.includes(ordinal) ?? true;

  const chosenClaims = replicas
    .filter(isChosen)
    .flatMap(({ volumes }) => volumes.filter(isClaimed))
    .filter(({ template }) => templates.includes(template))
    .map(({ claim }) => claim);
  const chosenTemplates = templatesOf(snapshot.set).filter(({ metadata }) => templates.includes(metadata?.name ?? ''));
  const size = goal.size && resolveSize(goal.size, chosenClaims, chosenTemplates);

  const request = { snapshot, goal, settings, size };
  const { plan, findings } = planReplicas(request, (volume, replica): VolumePlan => {
    if (!isChosen(replica)) return keep(volume);
    const planned = templates.includes(volume.template) ? planVolume(volume, request) : keep(volume);
    // A rebuild always replaces a local PV whose node is gone, even if the goal changes nothing about it.
    if (goal.strategy !== 'rebuild' || !lostVolumesOf(replica, snapshot.nodes).includes(volume)) return planned;
    const { template, claim, from, to } = planned;
    return { action: 'rebuild', lost: true, template, claim, from, to };
  });
  const others = replicas.filter((replica) => !isChosen(replica));
  const replaced = volumesOf(plan).filter(replacesVolume);
  const left = replicas
    .flatMap(({ volumes }) => volumes)
    .flatMap(
      ({ claimName, claim }) => (replaced.some((each) => each.claim === claimName) && claim?.spec.volumeName) || [],
    );
  const template = planTemplate({ snapshot, goal, templates, size, others, left });
  return { plan: { ...plan, size, template, undo: undoOf(plan, snapshot) }, findings };
}
