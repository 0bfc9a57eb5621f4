import type { Address } from './command-line.ts';
import type { Sibling } from './group.ts';
import type { Leadership, Member } from './members.ts';
import type {
  VolumeAttributesClass,
  PodDisruptionBudget,
  Claim,
  ClusterEvent,
  CsiDriver,
  CsiNode,
  LimitRange,
  Namespace,
  Node,
  Pod,
  ResourceQuota,
  Service,
  VolumeSnapshotClass,
  StorageClass,
  Volume,
} from './objects.ts';
import type { Profile } from './profile.ts';
import type { Workload } from './workload.ts';

/** The objects that the scheduler uses to place a pod. */
export interface Topology {
  nodes: Node[];
  csiNodes: CsiNode[];
  /** For the namespace selectors of pod affinity. */
  namespaces: Namespace[];
  classes: StorageClass[];
  /** Those of the whole cluster if a replica moves, and otherwise at least those of the StatefulSet's namespace. */
  pods: Pod[];
  claims: Claim[];
  volumes: Volume[];
}

/** Why the default run has no profile for an image that a profile knows. */
export type UnusableProfile =
  { because: 'no-exec' | 'none-ready' } | { because: 'no-answer'; profile: string; member?: Member };

/** What the database in a StatefulSet reports about itself. */
export interface ApplicationState {
  /** The profile in use. `members` has what the Ready pods of the whole group answered. */
  profile?: Profile;
  unusable?: UnusableProfile;
  members: Member[];
  leadership?: Leadership;
  /** The built-in profile that matches the image. */
  recognised?: string;
  /** The other StatefulSets of the same database. */
  siblings?: Sibling[];
  /** The pods that the same command restarts before it gets to this StatefulSet. */
  restartedEarlier?: string[];
}

/** Another workload in the namespace that creates pods. */
export interface OtherWorkload {
  /** Such as `CronJob backup`. */
  label: string;

  claims: string[];

  /** It is scaled to zero, or suspended. */
  isIdle: boolean;
}

/** One StatefulSet and the objects that matter to it, as they were when the command began. */
export interface ClusterState extends Topology {
  address: Address;
  /** Such as `v1.34.3`. */
  serverVersion: string;
  set: Workload;
  application?: ApplicationState;
  /** Absent where the cluster doesn't serve VolumeAttributesClass. */
  attributesClasses?: VolumeAttributesClass[];
  /** Absent if the cluster doesn't serve VolumeSnapshotClass, or the goal doesn't need them. */
  snapshotClasses?: VolumeSnapshotClass[];
  /** Read only when a volume may be replaced. */
  csiDrivers?: CsiDriver[];
  budgets: PodDisruptionBudget[];
  quotas: ResourceQuota[];
  limitRanges: LimitRange[];
  services: Service[];
  /** Read only when a size is requested, because older clusters report an expansion only in Events. */
  claimEvents?: ClusterEvent[];
  /** Read only when a PVC that is mounted by `claimName` may be replaced. */
  workloads?: OtherWorkload[];
  /** Kinds, by their plural, that we were not allowed to read; their lists are empty. */
  unreadable: string[];
}

export const named = <T extends { metadata: { name: string } }>(objects: T[], name?: string): T | undefined =>
  objects.find(({ metadata }) => metadata.name === name);

export const namesOf = (objects: { metadata: { name: string } }[]): string[] =>
  objects.map(({ metadata }) => metadata.name);

export const byName = <T extends { metadata: { name: string } }>(objects: T[]): Map<string, T> =>
  new Map(objects.map((object) => [object.metadata.name, object]));

export function claimIn({ claims, address }: ClusterState, name: string): Claim | undefined {
  return claims.find(({ metadata }) => metadata.name === name && metadata.namespace === address.namespace);
}

export const volumeBehind = (cluster: ClusterState, claim: string): Volume | undefined =>
  named(cluster.volumes, claimIn(cluster, claim)?.spec.volumeName);
