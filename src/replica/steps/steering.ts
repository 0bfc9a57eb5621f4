import { readPod, readSet, requireSet, unlessForbidden } from '../../inventory/read.ts';
import { readTopology } from '../../inventory/topology.ts';
import { recordOf, reroute } from '../../journal/progress.ts';
import { CORDONED_BY } from '../../model/marks.ts';
import type { StatefulSet, Volume } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { claimNameOf, replicasOf, templateNamesOf } from '../../model/replicas.ts';
import { named, type Topology } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import { placeReplicas } from '../../plan/placement/place.ts';
import { nodesToCordon } from '../../plan/placement/steer.ts';
import { zoneOf } from '../../plan/placement/zones.ts';
import { isStaged, replacesVolume, snapshots, type ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { mayCordon, type Steering } from '../../temporary/cordon.ts';

export const UNSTEERED: Steering = { cordon: [], open: [], at: Infinity };

/** More would hold up the cluster, and the replica too, for longer than staying is worth. */
const MOST_OPTIONAL_CORDONS = 100;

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
  if (!move || findings.some(({ id, severity }) => severity === 'error' && !settings.accept.includes(id))) return;
  run.emit({
    type: 'note',
    message: `${replica.name} goes to ${move.node}, since its planned nodes no longer take it`,
  });
  reroute(operation, replica, { node: move.node, zone: move.zone, allowed: move.allowed });
  await run.save();
}

/** Keeps a replica that may run anywhere on its node, where its disks are attached, if we may and it still fits there. */
export async function planStaying(run: Run, replica: ReplicaPlan, side: Side): Promise<Steering> {
  const node = (await readPod(run, replica.name))?.spec.nodeName;
  if (!node || !(await mayCordon(run, node))) return UNSTEERED;
  const [topology, set] = await Promise.all([unlessForbidden(readTopology(run.cluster)), readSet(run)]);
  if (!topology || !set) return UNSTEERED;
  const volumes = nextVolumesOf(run, replica, set, topology, side);
  const { cordon, open } = nodesToCordon(topology, set, replica.ordinal, [node], volumes, plannedClaimsOf(replica));
  if (open.length === 0 || cordon.length > MOST_OPTIONAL_CORDONS) return UNSTEERED;
  return { cordon, open, isOptional: true, at: performance.now() };
}

/** Looks at the cluster as it is now. Throws if no node that should take the replica can. */
export async function planSteering(run: Run, replica: ReplicaPlan): Promise<Steering> {
  if (!allowedNodes(run, replica)) return planStaying(run, replica, 'new');
  const [topology, set] = await Promise.all([readTopology(run.cluster), requireSet(run)]);
  const volumes = nextVolumesOf(run, replica, set, topology, 'new');
  const steer = (nodes = allowedNodes(run, replica) ?? []): ReturnType<typeof nodesToCordon> =>
    nodesToCordon(topology, set, replica.ordinal, nodes, volumes, plannedClaimsOf(replica));
  // Its new disks are made for that node.
  let steering = replica.to && replica.volumes.some(isStaged) ? steer([replica.to.node]) : steer();
  if (steering.blocked) {
    steering = steer();
    const [node] = steering.open;
    if (node && replica.to && snapshots(replica) && volumes.length < replica.volumes.length) {
      reroute(run.operation, replica, { ...replica.to, node, zone: zoneOf(named(topology.nodes, node)) });
      steering = steer([node]);
    }
  }
  if (steering.blocked) {
    await tryReroute(run, replica, set, topology);
    steering = steer();
  }
  if (steering.blocked) throw new Problem('failed', steering.blocked, { id: 'no-room', fix: 'Make room there.' });
  const [closed] = steering.cordon;
  if (closed && recordOf(run.operation, replica).phase === 'pending' && !(await mayCordon(run, closed))) {
    throw new Problem('failed', `The cluster doesn't let us cordon ${closed}, and ${replica.name} could land there.`, {
      id: 'forbidden',
      fix: `Allow a cordon with the annotation ${CORDONED_BY}, or cordon ${listOf(steering.cordon)} yourself.`,
    });
  }
  return { ...steering, at: performance.now() };
}
