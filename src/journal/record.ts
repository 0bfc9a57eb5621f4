import type { Goal, Settings } from '../model/goal.ts';
import type { Claim, StatefulSet } from '../model/objects.ts';
import type { Plan, PodPlacement } from '../plan/plan.ts';

export const JOURNAL_VERSION = 1;

/** One volume being replaced. */
export interface SwapRecord {
  /** The claim as it was. The new one is made from it, and so is the old one if we go back. */
  claim: Claim;
  oldVolume: string;
  newVolume?: string;
  verifiedBytes?: number;
}

/**
 * How far a replica's turn has come. Each is journaled before the acts that it names.
 * - `stopping`: hold and evict it, and copy what changed. Its claims are untouched.
 * - `swapping`: the copy is verified for `holdId`; replace the claims.
 * - `releasing`: the claims are on the new volumes; let the pod go. This is the commit point.
 * - `restoring`: put the claims back on the old volumes and let the pod go; then it is `pending` again.
 */
export type Stage = 'pending' | 'stopping' | 'swapping' | 'releasing' | 'restoring' | 'done';

export interface ReplicaRecord {
  stage: Stage;
  /** The held pod's UID, or for a replica with no pod, a token of the StatefulSet's generation. */
  holdId?: string;
  /** Set once no pod can start on the old claims any more, so that the copy can't go stale. */
  sealed?: boolean;
  /** Set when a pod may have started on the new volumes before we released it. There is no way back then. */
  escaped?: boolean;
  /** `done` only because a rollback has begun: it has yet to settle and pass the gate, if the operation goes on. */
  unconfirmed?: boolean;
  /** Whether it was Ready when its turn came. One that was not may be mended whatever its peers do. */
  wasServing?: boolean;
  stoppedAt?: number;
  downtimeSeconds?: number;
  /** The node that it came back on. */
  node?: string;
  /** By claim name. */
  swaps: Record<string, SwapRecord>;
}

export interface TemplateRecord {
  /** `replacing`: the StatefulSet `oldUid` is being deleted and made again from `manifest`. */
  stage: 'replacing' | 'done';
  oldUid: string;
  manifest: StatefulSet;
  /** What the old StatefulSet had, to check and restore once the new one is there. `pods` maps names to UIDs. */
  before?: { at: number; revision?: string; pods: Record<string, string>; ownedClaims: string[] };
  absentSeconds?: number;
}

/** The pod template's placement and the update strategy, as they were before `--pin`. */
export interface PinRecord {
  stage: 'pinned' | 'unpinned' | 'done';
  updateStrategy: StatefulSet['spec']['updateStrategy'];
  placement: PodPlacement;
}

export type JournaledSettings = Omit<Settings, 'prepare' | 'deadline' | 'maxDowntimeSeconds' | 'gate' | 'switchover'>;

/** Shared by the operations that one command began on many StatefulSets, however often it had to be given. */
export interface Batch {
  id: string;
  startedAt: string;
  /** For a relative size: each `namespace/name` that is to grow, to tell whether the batch has got through. */
  members?: string[];
}

export interface Operation {
  id: string;
  startedAt: string;
  finishedAt?: string;
  /** `user@host`. */
  startedBy: string;
  /**
   * `prepared` and `waiting` ended on purpose, with every replica left serving.
   * `failed` is finished too: the cluster refused for good, and resuming could not help.
   */
  state: 'running' | 'prepared' | 'waiting' | 'done' | 'failed' | 'undone';
  /** Set once it is asked to prepare, or is left prepared. Between turns, an emergency resize may then set it aside. */
  prepares?: boolean;
  batch?: Batch;
  /** Set once `rollback` has begun to unwind it. From then on `resume` goes on with the rollback. */
  undoing?: { discardWrites: boolean };
  goal: Goal;
  settings: JournaledSettings;
  /** Commands are never run from the journal: `resume` must be given these again. */
  needs: ('gate' | 'switchover')[];
  plan: Plan;
  /** By pod name. */
  replicas: Record<string, ReplicaRecord>;
  template?: TemplateRecord;
  pin?: PinRecord;
  /** Set before the operator is paused, and cleared once it runs again. */
  paused?: { owner?: boolean; deployment?: string; /** The operation that has only to unpause. */ waitingIn?: string };
  /** Set before the first node is cordoned or guarded. The nodes themselves carry the marks. */
  marksNodes?: boolean;
  /** By class: volumes were found to grow only at a restart or only while detached, and restarts were agreed to. */
  growth?: Record<string, 'restart' | 'detached'>;
}

export interface Journal {
  version: typeof JOURNAL_VERSION;
  namespace: string;
  name: string;
  /** Counts the processes that have held the lock. */
  epoch: number;
  /** The StatefulSet as it was when the latest operation began. */
  savedManifest?: StatefulSet;
  /** The unfinished operation. */
  operation?: Operation;
  /** A prepared operation, set aside while an emergency resize runs. */
  parked?: Operation;
  /** Finished operations, latest last. */
  history: Operation[];
}
