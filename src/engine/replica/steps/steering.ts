import { recordOf, reroute } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { readPod, readSet, refOf, requireSet, unlessForbidden } from '../../../kube/read.ts';
import { setKey } from '../../../model/marks.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { isCreatedInOutage, isStaged, rebuilds, replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { claimNameOf, replicasOf, templateNamesOf } from '../../../model/replicas.ts';
import { named, type Topology } from '../../../model/snapshot.ts';
import { listOf } from '../../../model/wording.ts';
import { steeringPod } from '../../../mover/spec/steering-pod.ts';
import { readTopology } from '../../../planning/inventory/topology.ts';
import { placeReplicas } from '../../../planning/plan/placement/place.ts';
import { nextNodesOf, type NextNodes } from '../../../planning/plan/placement/steer.ts';
import {
  chooseSteering,
  type SteeringMethod,
  type SteeringOptions,
} from '../../../planning/plan/placement/steering-method.ts';
import { cordonRefusals, mayBind, refusalOfPods, STEERING_POD_FIX } from '../../../planning/preflight/steering.ts';
import type { Run } from '../../context/run.ts';
import { awaitOpening, ensureUncordoned } from '../../temporary/cordon.ts';
import { createSteeringPods, removeSteeringPods } from '../../temporary/steering-pods.ts';
import { readTerms } from '../../volumes/copy/lookups.ts';
import { operationOf } from '../../volumes/staging/temporaries.ts';
import type { Turn } from '../turn.ts';

/** How a replica's next pod is kept to its nodes. */
export interface Steering extends SteeringMethod {
  /** Those of `pods`, by when they are created. */
  manifests: Record<'beforeStop' | 'atRelease', Pod[]>;
  /** The pod may land elsewhere, at the cost of some time. */
  isOptional?: boolean;
  /** When it was worked out, by `performance.now()`. */
  at: number;
}

export const UNSTEERED: Steering = {
  open: [],
  cordon: [],
  pods: [],
  manifests: { beforeStop: [], atRelease: [] },
  isOptional: true,
  at: Infinity,
};

/** Where a replica's next pod may land. One that restarts only for a pin stays where it is. */
export function allowedNodes(run: Run, replica: ReplicaPlan): string[] | undefined {
  const stays = run.operation.goal.where && replica.from.node ? [replica.from.node] : undefined;
  return replica.to?.allowed ?? stays;
}

/** Says so if a replica that was asked to move came back on a node that it wasn't sent to. */
export function misplacement(run: Run, replica: ReplicaPlan): string | undefined {
  const { node } = recordOf(run.operation, replica);
  const allowed = allowedNodes(run, replica);
  if (!run.operation.goal.where && run.operation.goal.command !== 'rollback') return undefined;
  if (!node || !allowed || allowed.includes(node)) return undefined;
  return `${replica.name} landed on ${node}, not on ${listOf(allowed)}.`;
}

type Side = 'old' | 'new';

const plannedClaimsOf = ({ volumes }: ReplicaPlan): string[] => volumes.map(({ claim }) => claim);

function nextVolumesOf(run: Run, replica: ReplicaPlan, set: StatefulSet, topology: Topology, side: Side): Volume[] {
  const claims = topology.claims.filter(({ metadata }) => metadata.namespace === run.namespace);
  const { swaps } = recordOf(run.operation, replica);
  const fromTemplates = templateNamesOf(set).map((template) => claimNameOf(template, run.name, replica.ordinal));
  return [...new Set([...fromTemplates, ...plannedClaimsOf(replica)])].flatMap((claim) => {
    const swap = side === 'new' ? swaps[claim] : undefined;
    return named(topology.volumes, swap ? swap.newVolume : named(claims, claim)?.spec.volumeName) ?? [];
  });
}

/** When the planned nodes have filled up or gone, any other that meets the goal and every check does as well. */
async function tryReroute(run: Run, replica: ReplicaPlan, set: StatefulSet, topology: Topology): Promise<void> {
  const { address, operation, settings } = run;
  const { where } = operation.goal;
  if (!where || replica.volumes.some(replacesVolume)) return;
  const exist = (names: string[] = []): string[] => names.filter((name) => named(topology.nodes, name));
  if (where.toNodes && exist(where.toNodes).length === 0) return;
  const goal = {
    ...operation.goal,
    where: { ...where, toNodes: exist(where.toNodes), fromNodes: exist(where.fromNodes) },
    ordinals: [replica.ordinal],
    pin: undefined,
  };
  const { gitVersion: serverVersion } = await run.cluster.request<{ gitVersion: string }>('GET', '/version');
  const { moves, findings } = placeReplicas({
    snapshot: { ...topology, set, address, serverVersion },
    goal,
    settings: { accept: settings.accept, allowCopy: false },
    replicas: replicasOf(set, topology),
    fresh: new Map(),
  });
  const move = moves.get(replica.ordinal);
  if (
    !move ||
    findings.some(({ id, severity }) => severity === 'error' && !settings.accept.some((each) => each === id))
  )
    return;
  run.emit({
    type: 'note',
    message: `${replica.name} goes to ${move.node}, since its planned nodes no longer take it`,
  });
  reroute(operation, replica, { node: move.node, zone: move.zone, allowed: move.allowed });
  await run.save();
}

async function steeringFor(
  run: Run,
  replica: ReplicaPlan,
  next: NextNodes,
  options: SteeringOptions,
): Promise<Steering> {
  let method = chooseSteering(next, options);
  const [node] = method.open;
  // Only the scheduler can have an empty PV provisioned.
  const wouldBind = node && method.isUncertain && options.mayBind !== false && !rebuilds(replica);
  if (wouldBind && (await mayBind(run.cluster, refOf(run, replica.name), node)))
    method = chooseSteering(next, { ...options, mayBind: true });

  const manifests: Steering['manifests'] = { beforeStop: [], atRelease: [] };
  if (method.pods.length > 0) {
    const terms = await readTerms(run);
    const steered = { name: replica.name, namespace: run.namespace, spec: next.pod.spec };
    for (const steering of method.pods) {
      const pod = steeringPod(operationOf(run), run.settings, { replica: steered, steering, terms });
      manifests[steering.atRelease ? 'atRelease' : 'beforeStop'].push(pod);
    }
  }
  return { ...method, manifests, isOptional: options.isOptional, at: performance.now() };
}

export const podsOf = ({ manifests }: Steering): Pod[] => [...manifests.beforeStop, ...manifests.atRelease];

/** Keeps a replica that may run anywhere on its node, where its disks are attached, if we may and it still fits there. */
export async function planStaying(run: Run, replica: ReplicaPlan, side: Side): Promise<Steering> {
  const node = (await readPod(run, replica.name))?.spec.nodeName;
  if (!node) return UNSTEERED;
  const [topology, set] = await Promise.all([unlessForbidden(readTopology(run.cluster)), readSet(run)]);
  if (!topology || !set) return UNSTEERED;
  const volumes = nextVolumesOf(run, replica, set, topology, side);
  const next = nextNodesOf(topology, set, replica.ordinal, [node], volumes, plannedClaimsOf(replica));
  if (next.blocked) return UNSTEERED;
  // On the way back, nothing may make the pod wait for us.
  const steering = await steeringFor(run, replica, next, {
    isOptional: true,
    ...(side === 'old' && { mayBind: false }),
  });
  return (await refusalOfPods(run.cluster, podsOf(steering))) ? UNSTEERED : steering;
}

const podRefused = ({ name }: ReplicaPlan, clusterSaid: string): Problem =>
  new Problem('failed', `The cluster refuses a pod that steers ${name} to its next node.`, {
    id: 'forbidden',
    clusterSaid,
    fix: STEERING_POD_FIX,
  });

async function requireAdmitted(run: Run, replica: ReplicaPlan, steering: Steering): Promise<void> {
  const [ofPods, [ofCordon]] = await Promise.all([
    refusalOfPods(run.cluster, podsOf(steering)),
    cordonRefusals(run.cluster, steering.cordon, setKey(run.namespace, run.name)),
  ]);
  if (ofPods) throw podRefused(replica, ofPods);
  if (!ofCordon) return;
  const fix = `Allow that, or cordon ${listOf(steering.cordon)} yourself.`;
  throw new Problem('failed', ofCordon.message, { id: 'forbidden', fix });
}

/** Looks at the cluster as it is now. Throws if no node that should take the replica can. */
export async function planSteering(run: Run, replica: ReplicaPlan): Promise<Steering> {
  if (!allowedNodes(run, replica)) return planStaying(run, replica, 'new');
  const [topology, set] = await Promise.all([readTopology(run.cluster), requireSet(run)]);
  const volumes = nextVolumesOf(run, replica, set, topology, 'new');
  const among = (nodes = allowedNodes(run, replica) ?? []): NextNodes =>
    nextNodesOf(topology, set, replica.ordinal, nodes, volumes, plannedClaimsOf(replica));
  // Its new disks are made for that node.
  let next = replica.to && replica.volumes.some(isStaged) ? among([replica.to.node]) : among();
  if (next.blocked) {
    next = among();
    const [site] = next.open;
    if (site && replica.to && replica.volumes.some(isCreatedInOutage) && volumes.length < replica.volumes.length) {
      reroute(run.operation, replica, { ...replica.to, node: site.name, zone: site.zone });
      next = among([site.name]);
    }
  }
  if (next.blocked) {
    await tryReroute(run, replica, set, topology);
    next = among();
  }
  if (next.blocked) throw new Problem('failed', next.blocked, { id: 'no-room', fix: 'Make room there.' });

  const steering = await steeringFor(run, replica, next, {
    to: replica.to?.node,
    oldNode: replica.volumes.some(replacesVolume) ? named(topology.nodes, replica.from.node) : undefined,
    mayCordon: run.operation.plan.cordons,
  });
  if (recordOf(run.operation, replica).phase === 'pending') await requireAdmitted(run, replica, steering);
  return steering;
}

/** Works out the turn's steering while the replica still runs, and waits for other runs' cordons to go. */
export async function armSteering(run: Run, turn: Turn): Promise<void> {
  const { replica } = turn;
  await Promise.all([removeSteeringPods(run), unlessForbidden(ensureUncordoned(run, turn.pod?.spec.nodeName))]);
  do turn.steering = turn.pod ? await planSteering(run, replica) : UNSTEERED;
  while (await awaitOpening(run, replica.name, turn.steering));
  const mayGiveUp = run.settings.maxDowntimeSeconds !== undefined && turn.plan.newVolumes !== 'none';
  turn.steeringBack = mayGiveUp ? await planStaying(run, replica, 'old') : undefined;
}

/** Resolves to false if the cluster refuses pods that the replica can do without. */
export async function tryCreate(
  run: Run,
  replica: ReplicaPlan,
  { isOptional }: Steering,
  pods: Pod[],
): Promise<boolean> {
  try {
    await createSteeringPods(run, pods);
    return true;
  } catch (error) {
    if (!isApiError(error)) throw error;
    if (!isOptional) throw podRefused(replica, error.message);
    run.emit({ type: 'note', message: `${replica.name} may restart on another node: ${error.message}` });
    return false;
  }
}

/** Before the eviction, so that it adds no request to the outage. */
export async function steerBeforeStop(run: Run, replica: ReplicaPlan, steering = UNSTEERED): Promise<void> {
  await tryCreate(run, replica, steering, steering.manifests.beforeStop);
}
