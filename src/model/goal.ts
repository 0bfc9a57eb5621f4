import type { AcceptableId } from './checks.ts';
import type { MoverTemplate } from './mover-template.ts';
import type { Toleration } from './objects.ts';
import type { Profile } from './profile.ts';

export type Command = 'resize' | 'migrate' | 'relocate' | 'evacuate' | 'rollback';

/** A quantity, or growth counted from the largest selected claim. */
export type SizeGoal = { to: string } | { by: string } | { byPercent: number };

/** Which nodes are allowed. All parts must hold. Selectors are in kubectl's syntax. */
export interface Where {
  toNodes?: string[];
  toSelector?: string;
  toZone?: string;
  fromNodes?: string[];
  fromSelector?: string;
  spread?: 'node' | 'zone';
}

export const namesSource = ({ fromNodes, fromSelector }: Where): boolean =>
  !!fromNodes?.length || fromSelector !== undefined;

/** What the user wants of a StatefulSet. It is journaled: the same goal, given again, resumes. */
export interface Goal {
  command: Command;
  /** Claim templates, or the pod's volumes for claims that it mounts by name. Absent means the only one. */
  volumes?: string[];
  ordinals?: number[];
  size?: SizeGoal;
  storageClass?: string;
  attributesClass?: string;
  accessMode?: string;
  where?: Where;
  pin?: { tolerations: Toleration[] };
  strategy: 'copy' | 'snapshot' | 'rebuild';
  claimsOnly?: boolean;
  /** For `rollback`. */
  discardWrites?: boolean;
}

/** What the user permits, and how the run is paced. `resume` may give these anew. */
export interface Settings {
  allowCopy: boolean;
  allowShrink: boolean;
  allowRestart: boolean;
  /** Ids of overridden checks. */
  accept: AcceptableId[];
  order?: number[];
  leaderSelector?: string;
  /** A built-in profile's name, or `auto`. */
  app?: string;
  verify: 'changed' | 'full';
  settleSeconds?: number;
  timeoutSeconds: number;
  parallel: number;
  bytesPerSecond?: number;
  moverImage: string;
  /** Lends the mover its Node. Without it, `moverImage` is the only image. */
  helperImage?: string;
  moverPullSecret?: string;
  moverTemplate?: MoverTemplate;
  /** No mover reads a volume while its replica runs. */
  cold?: boolean;
  snapshotClass?: string;
  snapshotFirst?: boolean;
  pauseOwner: boolean;
  /** `namespace/name`. */
  pauseDeployment?: string;
  /** The rest hold for one process, and are never taken from the journal. */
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

/** Those that a volume can be written in, as its copy must be. */
export const WRITABLE_MODES = ['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany'];

export const DEFAULT_MOVER_IMAGE = 'docker.io/utkuozdemir/pv-migrate-sshd:v3.6.1';
export const DEFAULT_HELPER_IMAGE = 'docker.io/library/node:24.18.1-alpine';
