import type { Phase } from '../../journal/phase.ts';

// The types of the state machine for one replica's turn. decide.ts has its rules, and docs/development/architecture.md
// a diagram.

/**
 * - `forward` carries out the turn.
 * - `abort` ends the outage by the shortest safe way, and does no more.
 * - `prepare` does the same, and also waits for a released replica to start.
 */
export type TurnIntent = 'forward' | 'abort' | 'prepare';

/** What the plan asks of this turn. */
export interface TurnPlan {
  /**
   * `copied` and `kept` PVs have the data. A replica may start on an `empty` PV only if other replicas can refill it.
   */
  newVolumes: 'none' | 'copied' | 'kept' | 'empty';
  /** Whether a switchover can move the leader role away. It is set when the leader is looked up. */
  hasSwitchover: boolean;
}

export type TurnStep =
  | 'discard'
  | 'prepare'
  | 'gate'
  | 'switchover'
  | 'set-up-stop'
  | 'evict'
  | 'sync'
  | 'hold-pvcs'
  | 'delete-pvcs'
  | 'rebind'
  | 'release'
  | 'release-anywhere'
  | 'start'
  | 'confirm'
  | 'withdraw'
  | 'keep-new-pvs'
  | 'restore';

/** What the journal and this process know without reading the cluster. Every phase has these facts. */
export interface KnownFacts {
  /** The steps that this process has finished in this phase. While pending, only those for the current pod and leader. */
  done: ReadonlySet<TurnStep>;
  /** An earlier process entered this phase, and this process found it in the journal. */
  inherited: boolean;
  /** The pod was Ready when its turn began. */
  serves: boolean;
  /** A pod may have started on the new PVs. */
  escaped: boolean;
  /** The database may have removed this replica from its members, and would then reject the data on its old PVs. */
  forgotten: boolean;
}

/** From the StatefulSet and its pods. */
export interface SetFacts {
  /** The state of the pod that the turn began with. `no-pod`: there was none, and the StatefulSet wasn't scaled since. */
  hold: 'running' | 'stopping' | 'stopped' | 'no-pod' | 'gone';
  /** All other replicas are Ready. */
  peersReady: boolean;
  /** `few`: too few replicas to refill an empty one. `gone`: the StatefulSet was deleted. */
  scale: 'enough' | 'few' | 'gone';
  /** A rollout is about to restart other replicas. */
  rolling: boolean;
}

/** What decides whether a replica may be stopped now. */
export interface PendingFacts extends SetFacts {
  /** The pod is Ready now. */
  serves: boolean;
  /** The replica was scaled away, and its PVCs are deleted with it. */
  unwanted: boolean;
  leader: 'this' | 'other' | 'unclear';
  /** Other replicas still wait for their turn. */
  othersWait: boolean;
  /** The user wants no further replica stopped for now. */
  paused: boolean;
  /** This process has run the switchover. */
  failedOver: boolean;
  /** Whether `--deadline` has passed, or the estimated downtime exceeds `--max-downtime`. */
  limit: 'none' | 'deadline' | 'downtime';
  /** What else prevents the stop: a PodDisruptionBudget, the pod's node, another pod on its PVC, or a failed check. */
  obstacle: 'none' | 'budget' | 'other';
}

/** For a replica that is down and still has its old PVCs. */
export interface OutageFacts extends SetFacts {
  /** `downtime`: the replica must restart on its old PVs now, to stay within `--max-downtime`. */
  limit: 'none' | 'downtime';
}

/** For a replica whose PVCs are being replaced. */
export interface SwapFacts extends SetFacts {
  /** How many of those PVCs are bound to their old PVs and are not being deleted. */
  onOldVolumes: 'all' | 'some' | 'none';
}

/** What decides whether a replica can return to its old PVs. */
export interface ReturnFacts extends SwapFacts {
  /** Another pod mounts a PVC that is being replaced. */
  shared: boolean;
  /** False if the API server refused a dry run of creating the old PVCs again. `observeReturn` says when it is asked. */
  oldClaimsAdmitted: boolean;
}

/**
 * What is observed for each rule of decide.ts. A phase has one rule, or two if the intent changes what must be read.
 * observe.ts has to supply these facts, and the rule can read no others.
 */
export interface ObservedFacts {
  pending: PendingFacts;
  'pending-aborted': object;
  stopping: OutageFacts & { nodeLost: boolean };
  syncing: OutageFacts;
  fencing: ReturnFacts;
  rebinding: SwapFacts;
  'rebinding-aborted': ReturnFacts;
  releasing: SwapFacts;
  'releasing-aborted': ReturnFacts;
  starting: object;
  confirming: { placement: 'right' | 'wrong' | 'wrong-again' };
  done: object;
  withdrawing: ReturnFacts;
  restoring: object;
  skipped: object;
}

export type RuleName = keyof ObservedFacts;
export type FactsFor<Name extends RuleName> = KnownFacts & ObservedFacts[Name];

export type WaitReason = 'leader' | 'peers' | 'rollout' | 'obstacle' | 'pause' | 'shutdown';

export type TurnFailure =
  | 'set-gone'
  | 'too-few-peers'
  | 'peer-down'
  | 'rollout'
  | 'not-cleared'
  | 'overrun'
  | 'hold-lost'
  | 'node-lost'
  | 'claim-shared'
  | 'unwatched'
  | 'partly-put-back'
  | 'unfit-to-start-empty'
  | 'landed-elsewhere'
  | 'landed-elsewhere-again';

export type TurnMove =
  | { do: TurnStep }
  | { enter: Phase; after?: TurnFailure }
  | { wait: WaitReason }
  | { fail: TurnFailure }
  /**
   * `rests`: nothing is left to do. `later`: it is the leader, so another replica goes first. `deferred`: `--deadline`
   * or `--max-downtime` forbids the stop.
   */
  | { leave: 'rests' | 'later' | 'deferred' };
