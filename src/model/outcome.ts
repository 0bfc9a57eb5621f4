import type { ChangeWindow } from './change-window.ts';
import type { Finding } from './finding.ts';
import type { ManifestComparison } from './manifest.ts';
import type { MemberRole } from './members.ts';
import type { Plan } from './plan.ts';
import type { TimeEstimate } from './time-estimate.ts';

export type Outcome = 'planned' | 'detached' | 'done' | 'waiting' | 'unchanged' | 'refused' | 'failed' | 'interrupted';

export interface ReplicaResult {
  name: string;
  state: 'done' | 'unchanged' | 'prepared' | 'pending';
  /** Zero for a replica that we never stopped. */
  downtimeSeconds: number;
  node?: string;
  zone?: string;
  /** The latest estimate. After the replica's turn, it is the one that was shown before the replica stopped. */
  expectedDowntime?: TimeEstimate;
  finalCopySeconds?: number;
  verifiedBytes?: number;
  /** What the final pass read from the old volumes. */
  readBytes?: number;
  /** What the final copy wrote block by block. */
  writtenBytes?: number;
}

/** What is known before anything is done, of the replicas that have yet to restart. */
export interface Forecast {
  /** The data to copy. Without usage figures from the kubelets or the movers, it is the PVs' capacity. */
  data?: { bytes: number; isCapacity: boolean };
  /** The duration of the whole run, if copies run at `assumedRate`. */
  seconds?: number;
  assumedRate?: number;
  /** The longest downtime of any replica. */
  downtime?: TimeEstimate;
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

export interface ObservedClaim {
  name: string;
  /** The PVC's phase, or `Terminating` or `Missing`. */
  phase: string;
  /** The capacity of its PV, which may be more or less than the PVC requests. */
  size?: string;
  requested?: string;
  storageClass?: string;
  attributesClass?: string;
  volume?: string;
}

export interface DownReplica {
  name: string;
  why: string;
  /** Whether it was Ready before the operation or, for a rollback, before the operation that is undone. */
  wasReady: boolean;
  /** Its containers keep exiting, so the kubelet waits longer and longer between starts. */
  isCrashing: boolean;
}

/** What was read from the cluster when the command ended. */
export interface ObservedState {
  /** These two count pods. */
  desired: number;
  ready?: number;
  down: DownReplica[];
  /** The PVCs in the plan. */
  claims: ObservedClaim[];
  templates: { name: string; size: string; storageClass?: string }[];
  leaders?: string[];
}

/** The replica whose turn was interrupted, and what the command that continues the operation does to it first. */
export interface OpenTurn {
  replica: string;
  state: 'ready' | 'held' | 'down';
  downSince?: string;
  /** `start-old` starts the replica on its old PVs, and `start-new` on its new PVs. */
  action: 'finish' | 'repeat' | 'start-old' | 'start-new' | 'undo';
}

/** How a command ended for one StatefulSet. */
export interface SetResult {
  namespace: string;
  name: string;
  outcome: Outcome;
  plan?: Plan;
  forecast?: Forecast;
  /** For `apply`. */
  manifest?: ManifestComparison;
  /** This command's `--prepare`, `--max-downtime`, `--start-at` and `--deadline`. */
  terms?: { onlyPrepares?: boolean; capSeconds?: number; window?: ChangeWindow };
  openTurn?: OpenTurn;
  /** For `rollback`: the PVCs that have a copy which no replica has run on. */
  unusedCopies?: string[];
  /** `unreadable`: the cluster didn't answer at the end. */
  observed?: ObservedState | 'unreadable';
  /** By pod name, as a profile found them when the plan was made. */
  roles?: Record<string, MemberRole>;
  findings: Finding[];
  replicas: ReplicaResult[];
  kept: KeptVolume[];
  /** What `cleanup` deleted, or would delete when only planned. */
  deleted?: KeptVolume[];
  /** What `--snapshot-first` took, and which of those `cleanup` deleted or would delete. */
  snapshots?: KeptSnapshot[];
  deletedSnapshots?: KeptSnapshot[];
  /** An earlier process has already changed the volumeClaimTemplates in the plan. */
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

export const observedIn = ({ observed }: SetResult): ObservedState | undefined =>
  observed === 'unreadable' ? undefined : observed;

export const downIn = (result: SetResult): DownReplica[] => observedIn(result)?.down ?? [];

/** A Deployment is one replica with many pods, so it has a count of its own. */
export const readyIn = ({ desired, down, ready }: ObservedState): number => ready ?? desired - down.length;
