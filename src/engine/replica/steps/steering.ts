import { recordOf, reroute } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { readPodsOfReplica, readSet, refOf, requireSet, unlessForbidden } from '../../../kube/read.ts';
import { named, type Topology } from '../../../model/cluster-state.ts';
import { setKey } from '../../../model/marks.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { isCreatedInOutage, isStaged, rebuilds, replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { claimNameOf, replicasOf, templateNamesOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { isOnSeveralNodes } from '../../../model/workload.ts';
import { steeringPod } from '../../../mover/spec/steering-pod.ts';
import { readTopology } from '../../../planning/inventory/topology.ts';
import { placeReplicas } from '../../../planning/plan/placement/place.ts';
import { nextNodesOf, type NextNodes } from '../../../planning/plan/placement/steer.ts';
import { chooseSteering, type SteeringOptions } from '../../../planning/plan/placement/steering-method.ts';
import { cordonRefusals, mayBind, refusalOfPods, STEERING_POD_FIX } from '../../../planning/preflight/steering.ts';
import type { Run } from '../../context/run.ts';
import { awaitOpening, ensureUncordoned } from '../../temporary/cordon.ts';
import { createSteeringPods, removeSteeringPods } from '../../temporary/steering-pods.ts';
import { readMoverConstraints } from '../../volumes/copy/lookups.ts';
import { operationOf } from '../../volumes/staging/temporaries.ts';
import type { Steering, Turn } from '../turn.ts';

export const UNSTEERED: Steering = {
  open: [],
  cordon: [],
  pods: [],
  manifests: { beforeStop: [], atRelease: [] },
  isOptional: true,
  at: Infinity,
};

/**
 * The nodes that a replica's next pod may run on. A replica that restarts only because of `--pin` stays on its node.
 */
export function allowedNextNodes(run: Run, replica: ReplicaPlan): string[] | undefined {
  const stays = run.operation.goal.where && replica.from.node ? [replica.from.node] : undefined;
  return replica.to?.allowed ?? stays;
}

/** A message if a replica that was to move is now on a node that the plan does not allow. */
export function misplacement(run: Run, replica: ReplicaPlan): string | undefined {
  const { node } = recordOf(run.operation, replica);
  const allowed = allowedNextNodes(run, replica);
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

/** If the planned nodes are full or gone, picks another node that meets the goal and passes every check. */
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
    message: `${replica.name} goes to ${move.node}, because it can no longer be scheduled on its planned nodes`,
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
  if (wouldBind && (await mayBind(run.cluster, refOf(run, next.pod.metadata.name), node)))
    method = chooseSteering(next, { ...options, mayBind: true });

  const manifests: Steering['manifests'] = { beforeStop: [], atRelease: [] };
  if (method.pods.length > 0) {
    const terms = await readMoverConstraints(run);
    const steered = { name: replica.name, namespace: run.namespace, spec: next.pod.spec, selector: next.selector };
    for (const steering of method.pods) {
      const pod = steeringPod(operationOf(run), run.settings, { replica: steered, steering, terms });
      manifests[steering.atRelease ? 'atRelease' : 'beforeStop'].push(pod);
    }
  }
  return { ...method, manifests, isOptional: options.isOptional, at: performance.now() };
}

export const steeringPodsOf = ({ manifests }: Steering): Pod[] => [...manifests.beforeStop, ...manifests.atRelease];

/**
 * Steers a replica that could run anywhere back to its current node, where its disks are attached, if that is permitted
 * and it still fits.
 */
export async function planStaying(run: Run, replica: ReplicaPlan, side: Side): Promise<Steering> {
  const pods = await readPodsOfReplica(run, replica.name);
  const node = pods[0]?.spec.nodeName;
  if (!node || isOnSeveralNodes(pods, replica.name)) return UNSTEERED;
  const [topology, set] = await Promise.all([unlessForbidden(readTopology(run.cluster)), readSet(run)]);
  if (!topology || !set) return UNSTEERED;
  const volumes = nextVolumesOf(run, replica, set, topology, side);
  const next = nextNodesOf(topology, set, replica.ordinal, [node], volumes, plannedClaimsOf(replica));
  if (next.blocked) return UNSTEERED;
  // When returning to the old PVs, the pod must not depend on this process to bind it.
  const steering = await steeringFor(run, replica, next, {
    isOptional: true,
    ...(side === 'old' && { mayBind: false }),
  });
  return (await refusalOfPods(run.cluster, steeringPodsOf(steering))) ? UNSTEERED : steering;
}

const podRefused = ({ name }: ReplicaPlan, clusterSaid: string): Problem =>
  new Problem('failed', `The cluster refuses a temporary pod that steers ${name} to its next node.`, {
    id: 'forbidden',
    clusterSaid,
    fix: STEERING_POD_FIX,
  });

async function requireAdmitted(run: Run, replica: ReplicaPlan, steering: Steering): Promise<void> {
  const [ofPods, [ofCordon]] = await Promise.all([
    refusalOfPods(run.cluster, steeringPodsOf(steering)),
    cordonRefusals(run.cluster, steering.cordon, setKey(run.namespace, run.name)),
  ]);
  if (ofPods) throw podRefused(replica, ofPods);
  if (!ofCordon) return;
  const fix = `Change the RBAC rule or admission policy that refuses this, or cordon ${listOf(steering.cordon)} yourself.`;
  throw new Problem('failed', ofCordon.message, { id: 'forbidden', fix });
}

/**
 * Plans the steering from the current state of the cluster. Throws if none of the allowed nodes can take the replica.
 */
export async function planSteering(run: Run, replica: ReplicaPlan): Promise<Steering> {
  if (!allowedNextNodes(run, replica)) return planStaying(run, replica, 'new');
  const [topology, set] = await Promise.all([readTopology(run.cluster), requireSet(run)]);
  const volumes = nextVolumesOf(run, replica, set, topology, 'new');
  const among = (nodes = allowedNextNodes(run, replica) ?? []): NextNodes =>
    nextNodesOf(topology, set, replica.ordinal, nodes, volumes, plannedClaimsOf(replica));
  // Its new PVs were provisioned for that node, so try it first.
  let next = replica.to && replica.volumes.some(isStaged) ? among([replica.to.node]) : among();
  if (next.blocked) {
    next = among();
    const [first] = next.open;
    if (first && replica.to && replica.volumes.some(isCreatedInOutage) && volumes.length < replica.volumes.length) {
      reroute(run.operation, replica, { ...replica.to, node: first.name, zone: first.zone });
      next = among([first.name]);
    }
  }
  if (next.blocked) {
    await tryReroute(run, replica, set, topology);
    next = among();
  }
  if (next.blocked)
    throw new Problem('failed', next.blocked, {
      id: 'no-room',
      fix: 'Free up resources on those nodes, or fix what else keeps the pod off them.',
    });

  const steering = await steeringFor(run, replica, next, {
    to: replica.to?.node,
    oldNode: replica.volumes.some(replacesVolume) ? named(topology.nodes, replica.from.node) : undefined,
    mayCordon: run.operation.plan.cordons,
  });
  if (recordOf(run.operation, replica).phase === 'pending') await requireAdmitted(run, replica, steering);
  return steering;
}

/**
 * Plans the steering while the replica still runs, and waits until other runs have uncordoned the nodes that it needs.
 */
export async function prepareSteering(run: Run, turn: Turn): Promise<void> {
  const { replica } = turn;
  await Promise.all([removeSteeringPods(run), unlessForbidden(ensureUncordoned(run, turn.pod?.spec.nodeName))]);
  do turn.steering = turn.pod ? await planSteering(run, replica) : UNSTEERED;
  while (await awaitOpening(run, replica.name, turn.steering));
  const mayGiveUp = run.settings.maxDowntimeSeconds !== undefined && turn.plan.newVolumes !== 'none';
  turn.steeringBack = mayGiveUp ? await planStaying(run, replica, 'old') : undefined;
}

/** Creates steering pods. Resolves to false if the cluster refuses them and the steering is optional. */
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

/** Creates steering pods before the eviction, so that they add no request to the outage. */
export async function steerBeforeStop(run: Run, replica: ReplicaPlan, steering = UNSTEERED): Promise<void> {
  await tryCreate(run, replica, steering, steering.manifests.beforeStop);
}
