import type { Address } from './command-line.ts';
import type { Leadership, Member } from './members.ts';
import type {
  AttributesClass,
  Budget,
  Claim,
  ClusterEvent,
  CsiDriver,
  CsiNode,
  LimitRange,
  Namespace,
  Node,
  Pod,
  Quota,
  Service,
  SnapshotClass,
  StatefulSet,
  StorageClass,
  Volume,
} from './objects.ts';
import type { Profile } from './profile.ts';

/** What the scheduler would know. */
export interface Topology {
  nodes: Node[];
  csiNodes: CsiNode[];
  /** For the namespace selectors of pod affinity. */
  namespaces: Namespace[];
  classes: StorageClass[];
  /** The whole cluster's when something moves; otherwise at least the StatefulSet's namespace. */
  pods: Pod[];
  claims: Claim[];
  volumes: Volume[];
}

/** What the database in a StatefulSet says of itself. */
export interface ApplicationState {
  /** The one that was asked for, and what the Ready replicas answered it. */
  profile?: Profile;
  members: Member[];
  leadership?: Leadership;
  /** The built-in profile that knows the image. */
  recognised?: string;
}

/** Something else in the namespace that makes pods. */
export interface Workload {
  /** Such as `CronJob backup`. */
  label: string;
  claims: string[];
  /** It is scaled to zero, or suspended. */
  isIdle: boolean;
}

/** The cluster as it was when a command began, around one StatefulSet. */
export interface Snapshot extends Topology {
  address: Address;
  /** Such as `v1.34.3`. */
  serverVersion: string;
  set: StatefulSet;
  application?: ApplicationState;
  /** Absent where the cluster doesn't serve VolumeAttributesClass. */
  attributesClasses?: AttributesClass[];
  /** Absent where it doesn't serve VolumeSnapshotClass, or the goal has no use for them. */
  snapshotClasses?: SnapshotClass[];
  /** Read only when a volume may be replaced. */
  csiDrivers?: CsiDriver[];
  budgets: Budget[];
  quotas: Quota[];
  limitRanges: LimitRange[];
  services: Service[];
  /** Read only when a size is asked for: older clusters tell of an expansion in events alone. */
  claimEvents?: ClusterEvent[];
  /** Read only when a claim that is mounted by name may be replaced. */
  workloads?: Workload[];
  /** Kinds, by their plural, that we were not allowed to read; their lists are empty. */
  unreadable: string[];
}

export const named = <T extends { metadata: { name: string } }>(objects: T[], name?: string): T | undefined =>
  objects.find(({ metadata }) => metadata.name === name);

export const namesOf = (objects: { metadata: { name: string } }[]): string[] =>
  objects.map(({ metadata }) => metadata.name);

export const byName = <T extends { metadata: { name: string } }>(objects: T[]): Map<string, T> =>
  new Map(objects.map((object) => [object.metadata.name, object]));

export function claimIn({ claims, address }: Snapshot, name: string): Claim | undefined {
  return claims.find(({ metadata }) => metadata.name === name && metadata.namespace === address.namespace);
}

export const volumeBehind = (cluster: Snapshot, claim: string): Volume | undefined =>
  named(cluster.volumes, claimIn(cluster, claim)?.spec.volumeName);
