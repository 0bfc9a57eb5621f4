import type { StaticBinding } from './binding.ts';
import type { Command, Settings } from './goal.ts';
import type { NodeSelectorRequirement, PodSpec, Toleration } from './objects.ts';
import type { RenamePlan } from './rename.ts';
import type { SetChange } from './set-fields.ts';
import { TRAITS } from './volume-methods.ts';

// A plan is plain data: it is shown, printed as JSON and journaled. Sizes are Kubernetes quantities.

export interface VolumeShape {
  size: string;
  storageClass?: string;
  attributesClass?: string;
  /** Only where it changes. Several are joined by commas. */
  accessMode?: string;
  /**
   * Set only for a volumeClaimTemplate, and for a PVC that is to bind to a statically provisioned PV. Such a PVC has
   * the same selector in `from` and `to`.
   */
  binding?: StaticBinding;
}

/** Why no mover may read a volume while its replica runs. */
export type ColdReason = 'asked' | 'exclusive' | 'selinux' | 'one-mount' | 'no-room' | 'unused';

export type VolumeAction =
  | { action: 'keep'; /** Why it is left alone although it differs from the goal. */ reason?: string }
  /** Grown in place. */
  | { action: 'expand' }
  /** Changed in place, through a VolumeAttributesClass. */
  | { action: 'modify' }
  /** Replaced by a verified copy. Unless it is `warm`, all data is copied while the replica is down. */
  | { action: 'copy'; warm: boolean; why?: ColdReason }
  /** Replaced by a volume made from its snapshot. With `grows`, Kubernetes is made to grow its filesystem. */
  | { action: 'snapshot'; snapshotClass?: string; grows?: boolean }
  /** Replaced by an empty volume. With `lost`, this happens only if the node with its disk is still gone. */
  | { action: 'rebuild'; lost?: boolean }
  /** Replaced by an old PV that we kept, with the data that it had then. */
  | { action: 'revert'; volume: string };

export type VolumePlan = VolumeAction & { template: string; claim: string; from: VolumeShape; to: VolumeShape };

export interface Location {
  node?: string;
  zone?: string;
}

export interface ReplicaPlan {
  ordinal: number;
  /** The pod's name. A Deployment or a PVC has one replica, with the workload's name. */
  name: string;
  /** An `absent` replica has PVCs but no pod, because the StatefulSet was scaled down. */
  state: 'serving' | 'down' | 'absent';
  from: Location;
  /** Set when the replica moves. `node` is our pick; the scheduler may take any of `allowed`. */
  to?: Location & { node: string; allowed: string[] };
  restart: boolean;
  /** A Deployment's pods at the time of planning. They stop together. */
  pods?: string[];
  volumes: VolumePlan[];
}

export interface TemplatePlan {
  when: 'first' | 'last';
  /** The volumeClaimTemplates that keep their names, and get another size, StorageClass or the like. */
  claims: { template: string; from: VolumeShape; to: VolumeShape }[];
  /** Present if anything else changes, or if pods must restart to match the StatefulSet. */
  set?: SetChange;
}

export type PodPlacement = Pick<PodSpec, 'affinity' | 'nodeSelector' | 'tolerations'>;

/** Node affinity and tolerations for the pod template. Terms on the same keys are replaced. */
export interface PinPlan {
  requirements: NodeSelectorRequirement[];
  tolerations: Toleration[];
  /** For `rollback`: the placement to put back, in place of the above. */
  restore?: PodPlacement;
}

/** A snapshot for `--snapshot-first`. */
export interface BackupPlan {
  claim: string;
  snapshotClass?: string;
}

export interface Plan {
  command: Command;
  namespace: string;
  name: string;
  /** The requested size. A relative size has been converted to an absolute one. */
  size?: string;
  /** By volume name, instead of `size`, if the volumes get different sizes. */
  sizes?: Record<string, string>;
  /** Every replica, in the order of their turns. Those with nothing to do are here too. */
  replicas: ReplicaPlan[];
  /** The PVCs that the pod template mounts by `claimName`. Each appears in the plan of only one replica. */
  namedClaims?: string[];
  template?: TemplatePlan;
  pin?: PinPlan;
  /** For `rename` and its rollback. Such a plan has no `replicas`, because all pods stop together. */
  rename?: RenamePlan;
  /** The nodes that are cordoned while a replica is being scheduled. Only `evacuate` ever cordons any others. */
  cordons?: string[];
  backups?: BackupPlan[];
  /** `--strategy snapshot` could be used instead of copying. */
  maySnapshot?: boolean;
  /** Set where a plain `rollback` can't undo it: only `--discard-writes` can, or nothing. */
  undo?: 'discard-writes' | 'none';
  /** For `rollback`: the operation that it undoes. */
  undoes?: {
    id: string;
    command: Command;
    startedAt: string;
    /** The replicas that were Ready before it. */
    wereReady?: string[];
    /** By PVC: the PV from before it, where that is still kept. */
    originals?: Record<string, string>;
  };
  /** The leaders at the time of planning, if the user gave a way to find them. */
  leaders?: string[];
  /** The profile that was chosen by the image, or `none`. Absent if the user named one. */
  app?: string;
  /** The other StatefulSets, in the same namespace, that run the same database. */
  group?: string[];
}

export const replacesVolume = ({ action }: VolumePlan): boolean => TRAITS[action].effect === 'replaced';
export const changesInPlace = ({ action }: VolumePlan): boolean => TRAITS[action].effect === 'in-place';
export const getsFreshVolume = ({ action }: VolumePlan): boolean => TRAITS[action].provisions === true;
export const isStaged = ({ action }: VolumePlan): boolean => TRAITS[action].staged === true;
export const isCreatedInOutage = ({ action }: VolumePlan): boolean => TRAITS[action].createdInOutage === true;

/** With fewer replicas, one that is emptied would have a single peer to refill from, or none. */
export const FEWEST_TO_REBUILD = 3;

export const rebuilds = ({ volumes }: ReplicaPlan): boolean => volumes.some(({ action }) => action === 'rebuild');

export const copies = ({ volumes }: ReplicaPlan): boolean => volumes.some(({ action }) => action === 'copy');

export const needsTurn = (replica: ReplicaPlan): boolean => replica.restart || replica.volumes.some(replacesVolume);

/** The nodes that replicas leave or go to, which autoscalers are asked not to remove during the run. */
export const guardedNodesOf = ({ replicas }: Plan): string[] =>
  [...new Set(replicas.filter(needsTurn).flatMap(({ from, to }) => [from.node ?? [], to?.node ?? []].flat()))].sort();

export const hasWork = (replica: ReplicaPlan): boolean =>
  replica.restart || replica.volumes.some(({ action }) => action !== 'keep');

export const requestedSizeOf = ({ size, sizes }: Plan, volume: string): string | undefined =>
  sizes ? sizes[volume] : size;

export const isEmpty = (plan: Plan): boolean =>
  !plan.template && !plan.pin && !plan.rename && !plan.replicas.some(hasWork);

export const volumesOf = (plan: Plan): VolumePlan[] => plan.replicas.flatMap(({ volumes }) => volumes);

/** Whether an expansion needs restarts shows only once it has begun. */
export const mayStopPods = (plan: Plan, { allowRestart = false }: Partial<Settings>): boolean =>
  plan.replicas.some(({ restart }) => restart) ||
  (allowRestart && volumesOf(plan).some(({ action }) => action === 'expand'));
