import type { Finding } from './finding.ts';
import type { Role } from './members.ts';
import type { Span } from './span.ts';

export type ReplicaStep =
  | 'queued'
  | 'provisioning'
  | 'copying'
  | 'verifying'
  | 'snapshotting'
  /** The warm copy is done, and the replica waits for its turn. */
  | 'prepared'
  | 'expanding'
  | 'modifying'
  | 'gate'
  | 'switchover'
  | 'flushing'
  /** The profile waits for every replica to be healthy and level with the leader. */
  | 'catching-up'
  | 'stopping'
  | 'final-copy'
  | 'final-snapshot'
  /** Making its new volumes from those snapshots. */
  | 'from-snapshot'
  | 'swapping'
  | 'starting'
  | 'settling'
  /** Going back to its old volume. */
  | 'restoring'
  /** `cleanup` is deleting its kept volumes. */
  | 'deleting'
  | 'done'
  | 'unchanged'
  | 'failed';

/** Measured by the movers, and summed over a replica's volumes. */
export interface CopyProgress {
  bytesDone: number;
  bytesTotal?: number;
  bytesPerSecond?: number;
  secondsLeft?: number;
}

export interface Wait {
  /** Completes "waiting for ...". */
  reason: string;
  clusterSaid?: string;
  /** Who said that, if not the cluster: `gate`, or a database. */
  saidBy?: string;
  /** What to do if the wait times out. */
  fix?: string;
}

export type RunEventBody =
  /** The StatefulSet's lock has been taken, so the work on it begins. */
  | { type: 'locked' }
  | { type: 'step'; replica: string; step: ReplicaStep; detail?: string }
  | { type: 'placed'; replica: string; node: string; zone?: string }
  | { type: 'role'; replica: string; role: Role }
  | { type: 'progress'; replica: string; progress: CopyProgress }
  /** What the mover of a claim last said of itself. */
  | { type: 'mover'; replica: string; claim: string; words: string }
  | { type: 'estimate'; replica: string; downtime: Span }
  /** Sent once a wait has lasted a moment, and when its words change. With no replica, the whole run waits. */
  | { type: 'waiting'; replica?: string; wait: Wait; since: number }
  | { type: 'wait-over'; replica?: string }
  | { type: 'down'; replica: string }
  | { type: 'up'; replica: string; downtimeSeconds: number }
  | { type: 'serving'; ready: number; total: number }
  /** A finished step of the whole run, such as "claim template updated". */
  | { type: 'note'; message: string }
  | { type: 'finding'; finding: Finding }
  | { type: 'interrupting' };

/** `set` is `namespace/name`, since one view can show many StatefulSets. `at` is milliseconds since 1970. */
export type RunEvent = RunEventBody & { set: string; at: number };
