import type { Finding } from '../model/finding.ts';
import type { Role } from '../model/members.ts';
import type { Span } from '../model/span.ts';
import type { Plan } from './plan.ts';

export type Outcome = 'planned' | 'detached' | 'done' | 'waiting' | 'unchanged' | 'refused' | 'failed' | 'interrupted';

export interface ReplicaResult {
  name: string;
  state: 'done' | 'unchanged' | 'prepared' | 'pending';
  /** Zero for a replica that we never stopped. */
  downtimeSeconds: number;
  node?: string;
  zone?: string;
  /** The latest estimate, which for a replica that has had its turn is the promise. */
  expectedDowntime?: Span;
  finalCopySeconds?: number;
  verifiedBytes?: number;
  /** What the final copy wrote block by block. */
  writtenBytes?: number;
}

/** What is known before anything is done, of the replicas that have yet to restart. */
export interface Forecast {
  /** To be copied. Without figures from the kubelets or the movers, it is the volumes' capacity. */
  data?: { bytes: number; isCapacity: boolean };
  /** Of the whole run, with copies at `assumedRate`. */
  seconds?: number;
  assumedRate?: number;
  /** Of the replica that is down the longest. */
  downtime?: Span;
  /** What `downtime` leaves out, since only the run can measure it. */
  unknown: ('changes' | 'snapshot' | 'attach' | 'refill')[];
  /** What `changes` would add if every file changed. */
  worstCaseSeconds?: number;
}

export interface KeptVolume {
  volume: string;
  claim: string;
  size: string;
  storageClass?: string;
  keptAt?: string;
}

export interface KeptSnapshot {
  snapshot: string;
  claim: string;
  size: string;
  keptAt?: string;
}

/** How a command ended for one StatefulSet. */
export interface SetResult {
  namespace: string;
  name: string;
  outcome: Outcome;
  plan?: Plan;
  forecast?: Forecast;
  /** What this command was given: `--prepare` and `--max-downtime`. */
  terms?: { onlyPrepares?: boolean; capSeconds?: number };
  /** By pod name, as a profile found them when the plan was made. */
  roles?: Record<string, Role>;
  findings: Finding[];
  replicas: ReplicaResult[];
  kept: KeptVolume[];
  /** What `cleanup` deleted, or would delete when only planned. */
  deleted?: KeptVolume[];
  /** What `--snapshot-first` took, and which of those `cleanup` deleted or would delete. */
  snapshots?: KeptSnapshot[];
  deletedSnapshots?: KeptSnapshot[];
  /** An earlier process has changed the plan's claim templates already. */
  isTemplateDone?: boolean;
  /** For how long the StatefulSet object was absent, when its template changed. */
  absentSeconds?: number;
  /** What to do next: a reason, and usually a command ready to paste. */
  next: { why: string; command?: string }[];
}

/** How a command ended. A command given one NAME has one entry in `sets`, or none if it failed before finding it. */
export interface RunResult {
  command: string;
  context: string;
  scope: 'one' | 'many';
  outcome: Outcome;
  /** Findings that belong to no one StatefulSet. */
  findings: Finding[];
  sets: SetResult[];
  /** The Job that has taken the work over. */
  runner?: { id: string; namespace: string; job: string };
  failure?: { id: string; message: string; clusterSaid?: string; saidBy?: string; data?: string; fix?: string };
  seconds: number;
}
