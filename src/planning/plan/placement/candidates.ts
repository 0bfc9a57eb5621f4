import type { ClusterState, Topology } from '../../../model/cluster-state.ts';
import type { Goal, Settings } from '../../../model/goal.ts';
import type { Volume } from '../../../model/objects.ts';
import {
  classOf,
  isShared,
  requestOf,
  templatesOf,
  type Replica,
  type ReplicaVolume,
} from '../../../model/replicas.ts';
import type { VolumeRequest } from '../../../model/static-volumes.ts';
import type { Workload } from '../../../model/workload.ts';
import { nodeResourcesFitFilter } from './filters/node-resources.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import {
  driverFilter,
  otherPodsUsing,
  provisionFilter,
  volumeBindingFilter,
  volumeNodeAffinityFilter,
} from './filters/storage.ts';
import type { Pin } from './pin.ts';
import { replacementOf } from './replacement.ts';
import {
  allOf,
  type SchedulerCache,
  type PodVolumeInfo,
  type Filter,
  type PodInfo,
  type NodeInfo,
} from './scheduler-cache.ts';
import { isLost } from './volumes.ts';
import { evacuatedNodes } from './where.ts';

export interface PlacementRequest {
  snapshot: Topology & Pick<ClusterState, 'set' | 'address' | 'serverVersion'>;
  goal: Goal;
  settings: Pick<Settings, 'allowCopy' | 'accept'>;
  /** Every replica of the StatefulSet, in the order of their turns. */
  replicas: Replica[];
  /** The PVCs that get a new PV wherever their pod goes, each with its new StorageClass. */
  fresh: Map<string, string | undefined>;
  /** For each PVC, what a new PV would have to provide. */
  needs?: Map<string, VolumeRequest>;
  /** For rollback: the node that each ordinal goes back to. */
  destinations?: Map<number, string>;
  /** The PVCs that will be bound to a different, existing PV. */
  rebound?: Map<string, Volume>;
}

/** A replica's own PV. The replica keeps it on a node that can mount it, and needs a copy on any other node. */
export interface BoundVolume {
  claim: string;
  volume: Volume;
  /** The new volume that a copy would need. */
  copy: PodVolumeInfo;
  reachFilter: Filter;
  copyFilter: Filter;
}

export interface Candidate {
  replica: Replica;
  origin?: NodeInfo;
  before?: PodInfo;
  after: PodInfo;
  /** The nodes that the goal allows. */
  destination: NodeInfo[];
  /** `stays` is never stopped; `may-move` is stopped only if that helps; `restarts` is stopped, and may come back. */
  role: 'stays' | 'may-move' | 'restarts' | 'leaves';
  /** The filters that don't depend on where the other replicas go. It doesn't check `boundVolumes`. */
  baseFilter: Filter;
  boundVolumes: BoundVolume[];
  /** The PVCs that it mounts by name and shares with other pods, each with a filter for the nodes that can mount it. */
  shared: { claim: string; mountedBy: string[]; reachFilter: Filter }[];
  /** Whether any of its PVCs will get a new PV on the node that it goes to. */
  provisions: boolean;
}

/**
 * Whether the PVC belongs to this replica alone. A PVC that is mounted by name doesn't if it is shared, or if it is
 * missing, since nothing will create it.
 */
const isOwn = (volume: ReplicaVolume): boolean => !volume.mountedBy || (!!volume.claim && !isShared(volume));

function newPodVolume(
  { claim, className, bytes }: Omit<PodVolumeInfo, 'kind'>,
  needs: PlacementRequest['needs'],
): PodVolumeInfo {
  const { className: wanted, bytes: size = bytes, ...demands } = needs?.get(claim) ?? {};
  return { kind: 'new', claim, className, bytes: size, demands };
}

function boundVolumeOf(
  cache: SchedulerCache,
  podVolume: PodVolumeInfo & { kind: 'bound' },
  needs: PlacementRequest['needs'],
): BoundVolume {
  const { claim, volume } = podVolume;
  const copy = newPodVolume(podVolume, needs);
  const copyFilter: Filter = isLost(volume, cache.topology.nodes)
    ? () => ({ kind: 'VolumeBinding', text: 'its data is on a node that is gone' })
    : provisionFilter(cache, copy);
  return { claim, volume, copy, reachFilter: volumeNodeAffinityFilter(cache, volume), copyFilter };
}

function ownVolumesOf(
  cache: SchedulerCache,
  { snapshot, fresh, needs, rebound }: PlacementRequest,
  replica: Replica,
): PodVolumeInfo[] {
  return replica.volumes.filter(isOwn).flatMap(({ template, claimName, claim }): PodVolumeInfo[] => {
    const declared = templatesOf(snapshot.set).find(({ metadata }) => metadata?.name === template) ?? {};
    const present: PodVolumeInfo = claim
      ? cache.podVolumeOf(claim)
      : { kind: 'new', claim: claimName, className: classOf(declared), bytes: requestOf(declared) };
    const volume = rebound?.get(claimName);
    if (volume) return [{ ...present, kind: 'bound', volume }];
    if (fresh.has(claimName))
      return [newPodVolume({ claim: claimName, className: fresh.get(claimName), bytes: 0n }, needs)];
    return claim || replica.pod ? [present] : [];
  });
}

/** A replica that shares a ReadWriteOnce PVC with other pods must run on their node. */
function sharedClaimFilters(cache: SchedulerCache, after: PodInfo, { claim }: PodVolumeInfo): Filter[] {
  const hosts = otherPodsUsing(cache, after, claim, 'ReadWriteOnce').filter(
    ({ pod }) => pod.metadata.name !== after.pod.metadata.name,
  );
  return hosts.slice(0, 1).map(
    ({ pod, nodeInfo: host }) =>
      (nodeInfo) =>
        nodeInfo === host
          ? undefined
          : {
              kind: 'VolumeRestrictions',
              text: `${pod.metadata.name} uses the ReadWriteOnce PVC ${claim} on ${host?.name}`,
            },
  );
}

/** A Deployment's pods go to one node together. The search itself places only the first of them. */
function roomForAllPods(
  cache: SchedulerCache,
  { desiredPods = 1 }: Workload,
  { pod: live }: Replica,
  after: PodInfo,
): Filter | undefined {
  if (desiredPods < 2) return undefined;
  const containers = Array.from({ length: desiredPods }, () =>
    after.pod.spec.containers.map(({ ports, ...container }) => container),
  ).flat();
  const fits = nodeResourcesFitFilter(cache, {
    ...after,
    pod: { ...after.pod, spec: { ...after.pod.spec, containers } },
  });
  return (nodeInfo) => (nodeInfo.name === live?.spec.nodeName ? undefined : fits(nodeInfo));
}

/**
 * `evacuate` leaves a replica alone if its node isn't being evacuated, even if that node is outside the destination.
 */
const isOnOtherNode = ({ command, where = {} }: Goal, { node }: NodeInfo): boolean =>
  command === 'evacuate' && !where.spread && evacuatedNodes(where, [node]).length === 0;

export function candidateOf(
  cache: SchedulerCache,
  request: PlacementRequest,
  replica: Replica,
  allowed: NodeInfo[],
  pin?: Pin,
): Candidate {
  const { snapshot, goal, fresh, destinations, rebound } = request;
  const pod = replacementOf(snapshot.set, replica.ordinal, replica.pod, pin);
  const own = ownVolumesOf(cache, request, replica);
  const shared = cache
    .podVolumesOf({ pod })
    .filter(({ claim }) => !replica.volumes.some((volume) => volume.claimName === claim && isOwn(volume)));
  const after = { pod, podVolumes: [...own, ...shared] };
  const boundVolumes = own.flatMap((podVolume) =>
    podVolume.kind === 'bound' && !rebound?.has(podVolume.claim)
      ? [boundVolumeOf(cache, podVolume, request.needs)]
      : [],
  );
  const baseFilter = allOf([
    healthFilter(cache),
    nodeFilter(cache, pod.spec),
    ...after.podVolumes.map((podVolume) =>
      boundVolumes.some(({ claim }) => claim === podVolume.claim) ? undefined : volumeBindingFilter(cache, podVolume),
    ),
    ...after.podVolumes.map((podVolume) => driverFilter(cache, podVolume)),
    ...shared.flatMap((podVolume) => sharedClaimFilters(cache, after, podVolume)),
    roomForAllPods(cache, snapshot.set, replica, after),
  ]);

  const origin = cache.nodeInfo(replica.pod?.spec.nodeName);
  const target = cache.nodeInfo(destinations?.get(replica.ordinal));
  const destination = target ? [target] : allowed;
  const isReplaced = own.some(({ claim }) => fresh.has(claim) || rebound?.has(claim));
  const roleOf = (): Candidate['role'] => {
    if (goal.ordinals?.includes(replica.ordinal) === false || !(goal.where || target || isReplaced)) return 'stays';
    if (origin && !pin && isOnOtherNode(goal, origin)) return 'stays';
    if (!origin || !destination.includes(origin)) return 'leaves';
    if (isReplaced || pin) return 'restarts';
    return goal.where?.spread ? 'may-move' : 'stays';
  };
  const before = cache.podInfoOf(replica.pod);
  const provisions = own.some(({ kind }) => kind === 'new');
  const sharing = shared.flatMap((podVolume) => {
    const { mountedBy } = replica.volumes.find(({ claimName }) => claimName === podVolume.claim) ?? {};
    if (!mountedBy || podVolume.kind !== 'bound') return [];
    const reachFilter = allOf([volumeBindingFilter(cache, podVolume), ...sharedClaimFilters(cache, after, podVolume)]);
    return [{ claim: podVolume.claim, mountedBy, reachFilter }];
  });
  return {
    replica,
    origin,
    before,
    after,
    destination,
    role: roleOf(),
    baseFilter,
    boundVolumes,
    shared: sharing,
    provisions,
  };
}

export const unreachableVolumes = ({ boundVolumes }: Candidate, nodeInfo: NodeInfo): BoundVolume[] =>
  boundVolumes.filter(({ reachFilter }) => reachFilter(nodeInfo));

export type Copying = 'allowed' | 'forbidden';

/** Accepts a node if it can mount each of the replica's PVs, or, if copying is allowed, can get a new PV for a copy. */
export const boundVolumesFilter = ({ boundVolumes }: Candidate, copying: Copying): Filter =>
  allOf(
    boundVolumes.map(({ reachFilter, copyFilter }): Filter =>
      copying === 'allowed' ? (nodeInfo) => reachFilter(nodeInfo) && copyFilter(nodeInfo) : reachFilter,
    ),
  );
