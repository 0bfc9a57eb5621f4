import type { AcceptableId } from './checks.ts';
import type { MoverTemplate } from './mover-template.ts';
import type { Toleration } from './objects.ts';
import type { Profile } from './profile.ts';
import type { Renames, SetFields } from './set-fields.ts';

export type Command = 'resize' | 'migrate' | 'relocate' | 'evacuate' | 'apply' | 'rename' | 'rollback';

/** An absolute size, or an increase over the largest selected PVC. */
export type SizeGoal = { to: string } | { by: string } | { byPercent: number };

/** Which nodes the replicas may run on. A node must meet every condition. Selectors are in kubectl's syntax. */
export interface NodeConstraints {
  toNodes?: string[];
  toSelector?: string;
  toZone?: string;
  fromNodes?: string[];
  fromSelector?: string;
  spread?: 'node' | 'zone';
}

export const namesSource = ({ fromNodes, fromSelector }: NodeConstraints): boolean =>
  !!fromNodes?.length || fromSelector !== undefined;

/** What the user wants for one volume, in every selected replica. A field that is absent stays as it is. */
export interface VolumeGoal {
  /**
   * The name of a volumeClaimTemplate, or of a pod volume that has a `claimName`. Without it, the goal is for the only
   * volume or, with `fromClass`, for all.
   */
  name?: string;
  /** For `apply`: the PVC that the volume must mount by name. Without it, the volume is a volumeClaimTemplate. */
  claim?: string;
  /** Only PVCs of this StorageClass are changed. */
  fromClass?: string;
  size?: SizeGoal;
  storageClass?: string;
  attributesClass?: string;
  /** Several are sorted, and joined by commas. */
  accessMode?: string;
}

/** What the user wants for a StatefulSet. It is journaled, so that repeating the same command resumes the operation. */
export interface Goal {
  command: Command;
  volumes?: VolumeGoal[];
  /** For `apply`: the StatefulSet's immutable fields, as the manifest has them. */
  set?: SetFields;
  renames?: Renames;
  ordinals?: number[];
  where?: NodeConstraints;
  pin?: { tolerations: Toleration[] };
  strategy: 'copy' | 'snapshot' | 'rebuild';
  claimsOnly?: boolean;
  /** These two are for `rollback`. The size is for every volume that it copies back. */
  discardWrites?: boolean;
  size?: { to: string };
}

/** What the user permits, and how fast the run goes. `resume` can override these. */
export interface Settings {
  allowCopy: boolean;
  allowShrink: boolean;
  allowRestart: boolean;
  /** Ids of overridden checks. */
  accept: AcceptableId[];
  order?: number[];
  leaderSelector?: string;
  /** A built-in profile's name, `auto` (the default) or `none`. */
  app?: string;
  /** A selector for the StatefulSets that run the same database, or `none`. By default they are looked for. */
  group?: string;
  /** The selector of `-l`. */
  selectedBy?: string;
  verify: 'changed' | 'full';
  settleSeconds?: number;
  timeoutSeconds: number;
  parallel: number;
  bytesPerSecond?: number;
  moverImage: string;
  moverPullSecret?: string;
  moverTemplate?: MoverTemplate;
  /** No mover reads a volume while its replica runs. */
  cold?: boolean;
  /** A sidecar of each source mover traces which blocks are written, so that passes can skip the rest. */
  trackWrites?: boolean;
  snapshotClass?: string;
  snapshotFirst?: boolean;
  pauseOwner: boolean;
  /** `namespace/name`. */
  pauseDeployment?: string;
  /** This field and those below apply to one process only, and are never read from the journal. */
  prepare?: boolean;
  /** Milliseconds since 1970. */
  startAt?: number;
  deadline?: number;
  maxDowntimeSeconds?: number;
  /** The plan was printed for review, so the run may not go beyond it. */
  isReviewed?: boolean;
  gate?: string;
  switchover?: string;
  leaderCommand?: string;
  appFile?: { path: string; profile: Profile };
}

/** The access modes that allow writing, which the destination of a copy needs. */
export const WRITABLE_MODES = ['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany'];
