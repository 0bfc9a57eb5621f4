import type { Finding } from './finding.ts';
import type { MemberRole } from './members.ts';
import type { TimeEstimate } from './time-estimate.ts';

export type ReplicaStep =
  | 'queued'
  | 'provisioning'
  | 'copying'
  | 'snapshotting'
  /** The warm copy is done, and the replica waits for its turn. */
  | 'prepared'
  | 'expanding'
  | 'modifying'
  | 'gate'
  | 'switchover'
  | 'flushing'
  /** The database profile waits until every replica is healthy and has caught up with the leader. */
  | 'catching-up'
  | 'stopping'
  | 'final-copy'
  | 'final-snapshot'
  /** The replica's new PVs are being restored from the final snapshots. */
  | 'from-snapshot'
  | 'swapping'
  | 'starting'
  | 'settling'
  /** The replica is going back to its old PVs. */
  | 'restoring'
  /** `cleanup` is deleting the replica's old PVs. */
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
  /** The source of `clusterSaid`, if it isn't the cluster: `gate`, or a database. */
  saidBy?: string;
  /** What to do if the wait times out. */
  fix?: string;
  /** For a wait that ends at a known time, in milliseconds since 1970. It is shown as a countdown. */
  endsAt?: number;
  /** It waits for a copy that is running normally, so the copy's progress is shown and the wait is not. */
  isForCopy?: boolean;
}

export type RunEventBody =
  /** The StatefulSet's lock has been taken, so the work on it begins. */
  | { type: 'locked' }
  | { type: 'step'; replica: string; step: ReplicaStep; detail?: string }
  | { type: 'placed'; replica: string; node: string; zone?: string }
  | { type: 'role'; replica: string; role: MemberRole }
  | { type: 'progress'; replica: string; progress: CopyProgress }
  /** The latest status text from the mover of a PVC. */
  | { type: 'mover'; replica: string; claim: string; words: string }
  | { type: 'estimate'; replica: string; downtime: TimeEstimate }
  /**
   * Sent when a wait has lasted a short time, and whenever its text changes. Without `replica`, the whole run waits.
   */
  | { type: 'waiting'; replica?: string; wait: Wait; since: number }
  | { type: 'wait-over'; replica?: string }
  | { type: 'down'; replica: string }
  | { type: 'up'; replica: string; downtimeSeconds: number }
  | { type: 'serving'; ready: number; total: number }
  /** A finished step of the whole run, such as an update of the volumeClaimTemplate. */
  | { type: 'note'; message: string }
  | { type: 'finding'; finding: Finding }
  | { type: 'interrupting' };

/** `set` is `namespace/name`, since one view can show many StatefulSets. `at` is milliseconds since 1970. */
export type RunEvent = RunEventBody & { set: string; at: number };
