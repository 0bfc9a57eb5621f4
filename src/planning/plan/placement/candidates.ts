import type { Goal, Settings } from '../../../model/goal.ts';
import type { Need } from '../../../model/hand-made.ts';
import type { Volume } from '../../../model/objects.ts';
import {
  classOf,
  isShared,
  type Replica,
  type ReplicaVolume,
  requestOf,
  templatesOf,
} from '../../../model/replicas.ts';
import type { Snapshot, Topology } from '../../../model/snapshot.ts';
import { allOf, type Board, type Disk, type Filter, type Occupant, type Site } from './board.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import { diskFilter, driverFilter, provisionFilter, reachFilter, rivalsOf } from './filters/storage.ts';
import type { Pin } from './pin.ts';
import { replacementOf } from './replacement.ts';
import { isLost } from './volumes.ts';
import { evacuatedNodes } from './where.ts';

export interface PlacementRequest {
  snapshot: Topology & Pick<Snapshot, 'set' | 'address' | 'serverVersion'>;
  goal: Goal;
  settings: Pick<Settings, 'allowCopy' | 'accept'>;
  /** All of them, in the order of their turns. */
  replicas: Replica[];
  /** Claims that get a new volume anyway, with its class. */
  fresh: Map<string, string | undefined>;
  /** What each claim would ask of a new volume. */
  needs?: Map<string, Need>;
  /** For rollback: the node that each ordinal goes back to. */
  destinations?: Map<number, string>;
  /** Claims that will be on another volume that exists. */
  rebound?: Map<string, Volume>;
}

/** A volume that goes with its replica where it can, and would be copied where it can't. */
export interface Luggage {
  claim: string;
  volume: Volume;
  /** The disk that a copy would need. */
  copy: Disk;
  reach: Filter;
  provision: Filter;
}

export interface Candidate {
  replica: Replica;
  origin?: Site;
  before?: Occupant;
  after: Occupant;
  /** The nodes that the goal allows. */
  destination: Site[];
  /** `stays` is never stopped; `may-move` is stopped only if that helps; `restarts` is stopped, and may come back. */
  role: 'stays' | 'may-move' | 'restarts' | 'leaves';
  /** What holds wherever the other replicas go, luggage aside. */
  admits: Filter;
  luggage: Luggage[];
  /** The claims that it mounts by name and shares, each with the nodes where it can be had. */
  shared: { claim: string; mountedBy: string[]; reach: Filter }[];
  /** Whether any of its volumes will be made where it goes. */
  provisions: boolean;
}

/** Nobody makes a named claim that is missing, and one that is shared is never copied. */
const isOwn = (volume: ReplicaVolume): boolean => !volume.mountedBy || (!!volume.claim && !isShared(volume));

function newDisk({ claim, className, bytes }: Omit<Disk, 'kind'>, needs: PlacementRequest['needs']): Disk {
  const { className: wanted, bytes: size = bytes, ...demands } = needs?.get(claim) ?? {};
  return { kind: 'new', claim, className, bytes: size, demands };
}

function luggageOf(board: Board, disk: Disk & { kind: 'bound' }, needs: PlacementRequest['needs']): Luggage {
  const { claim, volume } = disk;
  const copy = newDisk(disk, needs);
  const provision = isLost(volume, board.topology.nodes)
    ? () => 'its data is on a node that is gone'
    : provisionFilter(board, copy);
  return { claim, volume, copy, reach: reachFilter(board, volume), provision };
}

function ownDisksOf(board: Board, { snapshot, fresh, needs, rebound }: PlacementRequest, replica: Replica): Disk[] {
  return replica.volumes.filter(isOwn).flatMap(({ template, claimName, claim }): Disk[] => {
    const declared = templatesOf(snapshot.set).find(({ metadata }) => metadata?.name === template) ?? {};
    const present: Disk = claim
      ? board.diskOf(claim)
      : { kind: 'new', claim: claimName, className: classOf(declared), bytes: requestOf(declared) };
    const volume = rebound?.get(claimName);
    if (volume) return [{ ...present, kind: 'bound', volume }];
    if (fresh.has(claimName)) return [newDisk({ claim: claimName, className: fresh.get(claimName), bytes: 0n }, needs)];
    return claim || replica.pod ? [present] : [];
  });
}

/** A ReadWriteOnce claim that the replica shares with other pods ties it to their node. */
function sharedClaimFilters(board: Board, after: Occupant, { claim }: Disk): Filter[] {
  const hosts = rivalsOf(board, after, claim, 'ReadWriteOnce').filter(
    ({ pod }) => pod.metadata.name !== after.pod.metadata.name,
  );
  return hosts.slice(0, 1).map(
    ({ pod, site: host }) =>
      (site) =>
        site === host ? undefined : `${pod.metadata.name} keeps the ReadWriteOnce claim ${claim} on ${host?.name}`,
  );
}

/** `evacuate` has no business with a replica on a node that isn't being emptied, even outside the destination. */
const isBystander = ({ command, where = {} }: Goal, { node }: Site): boolean =>
  command === 'evacuate' && !where.spread && evacuatedNodes(where, [node]).length === 0;

export function candidateOf(
  board: Board,
  request: PlacementRequest,
  replica: Replica,
  allowed: Site[],
  pin?: Pin,
): Candidate {
  const { snapshot, goal, fresh, destinations, rebound } = request;
  const pod = replacementOf(snapshot.set, replica.ordinal, replica.pod, pin);
  const own = ownDisksOf(board, request, replica);
  const shared = board
    .disksOf({ pod })
    .filter(({ claim }) => !replica.volumes.some((volume) => volume.claimName === claim && isOwn(volume)));
  const after = { pod, disks: [...own, ...shared] };
  const luggage = own.flatMap((disk) =>
    disk.kind === 'bound' && !rebound?.has(disk.claim) ? [luggageOf(board, disk, request.needs)] : [],
  );
  const admits = allOf([
    healthFilter(board),
    nodeFilter(board, pod.spec),
    ...after.disks.map((disk) =>
      luggage.some(({ claim }) => claim === disk.claim) ? undefined : diskFilter(board, disk),
    ),
    ...after.disks.map((disk) => driverFilter(board, disk)),
    ...shared.flatMap((disk) => sharedClaimFilters(board, after, disk)),
  ]);

  const origin = board.site(replica.pod?.spec.nodeName);
  const home = board.site(destinations?.get(replica.ordinal));
  const destination = home ? [home] : allowed;
  const isReplaced = own.some(({ claim }) => fresh.has(claim) || rebound?.has(claim));
  const roleOf = (): Candidate['role'] => {
    if (goal.ordinals?.includes(replica.ordinal) === false || !(goal.where || home || isReplaced)) return 'stays';
    if (origin && !pin && isBystander(goal, origin)) return 'stays';
    if (!origin || !destination.includes(origin)) return 'leaves';
    if (isReplaced || pin) return 'restarts';
    return goal.where?.spread ? 'may-move' : 'stays';
  };
  const before = board.occupantOf(replica.pod);
  const provisions = own.some(({ kind }) => kind === 'new');
  const sharing = shared.flatMap((disk) => {
    const { mountedBy } = replica.volumes.find(({ claimName }) => claimName === disk.claim) ?? {};
    if (!mountedBy || disk.kind !== 'bound') return [];
    const reach = allOf([diskFilter(board, disk), ...sharedClaimFilters(board, after, disk)]);
    return [{ claim: disk.claim, mountedBy, reach }];
  });
  return { replica, origin, before, after, destination, role: roleOf(), admits, luggage, shared: sharing, provisions };
}

export const leftBehind = ({ luggage }: Candidate, site: Site): Luggage[] => luggage.filter(({ reach }) => reach(site));

export type Copying = 'allowed' | 'forbidden';

/** Whether each volume can follow to a node, or be copied there. */
export const luggageFilter = ({ luggage }: Candidate, copying: Copying): Filter =>
  allOf(
    luggage.map(({ reach, provision }): Filter =>
      copying === 'allowed' ? (site) => reach(site) && provision(site) : reach,
    ),
  );
