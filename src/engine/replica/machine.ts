import type { HoldState } from '../../journal/hold-state.ts';
import type { Phase } from '../../journal/phase.ts';

// The words of one replica's turn. decide.ts has its rules, and docs/architecture.md the picture.

/**
 * - `abort` ends the outage by the shortest safe way, and does no more.
 * - `prepare` does the same, and sees a released replica start.
 */
export type Intent = 'forward' | 'abort' | 'prepare';

/** What the plan asks of this turn. */
export interface TurnPlan {
  /** `copied` and `kept` volumes have data. A replica starts on an `empty` one only among peers that can refill it. */
  newVolumes: 'none' | 'copied' | 'kept' | 'empty';
  /** Known once the leader has been asked. */
  hasSwitchover: boolean;
}

export type Step =
  | 'discard'
  | 'prepare'
  | 'gate'
  | 'switchover'
  | 'arm'
  | 'evict'
  | 'sync'
  | 'dismiss'
  | 'condemn'
  | 'rebind'
  | 'release'
  | 'let-go'
  | 'start'
  | 'confirm'
  | 'withdraw'
  | 'set-aside'
  | 'restore';

export interface Facts {
  /** The steps that this process has finished in this phase. While pending, for this pod and this leader. */
  done: ReadonlySet<Step>;
  /** This process found the phase in the journal, and didn't enter it. */
  inherited: boolean;
  /** Ready when its turn began; while pending, Ready now. */
  serves: boolean;
  peersReady: boolean;
  /** `few` can't refill an empty replica. */
  scale: 'enough' | 'few' | 'gone';
  /** The controller is about to restart other replicas. */
  rolling: boolean;

  /** Scaled away, and its claims go with it. */
  unwanted: boolean;
  leader: 'this' | 'other' | 'unclear';
  othersWait: boolean;
  /** The user wants no further replica stopped for now. */
  paused: boolean;
  /** This process has run the switchover. */
  failedOver: boolean;
  /** While it is down, `downtime` means that it must go back now to stay within the cap. */
  limit: 'none' | 'deadline' | 'downtime';
  /** What else stands against the stop: a PodDisruptionBudget, its node, another pod on its PVC, or a failed check. */
  obstacle: 'none' | 'budget' | 'other';

  /** The pod that the turn began with. `no-pod`: there was none, and the scale is unchanged. */
  hold: HoldState;
  nodeLost: boolean;
  /** Another pod mounts a claim that is being replaced. */
  shared: boolean;
  /** How many of the claims that are being replaced are usable, and on their old volumes. */
  onOldVolumes: 'all' | 'some' | 'none';
  /** The cluster would let us make the old claims again. */
  oldClaimsAdmitted: boolean;
  /** A pod may have started on the new volumes. */
  escaped: boolean;
  /** Its peers may have forgotten it, and would turn its old volumes away. */
  forgotten: boolean;
  placement: 'right' | 'wrong' | 'wrong-again';
}

/** Each phase reads only what its rule looks at. The rest keeps these values. */
export const QUIET: Facts = {
  done: new Set(),
  inherited: false,
  serves: true,
  peersReady: true,
  scale: 'enough',
  rolling: false,
  unwanted: false,
  leader: 'other',
  othersWait: false,
  paused: false,
  failedOver: false,
  limit: 'none',
  obstacle: 'none',
  hold: 'stopped',
  nodeLost: false,
  shared: false,
  onOldVolumes: 'none',
  oldClaimsAdmitted: true,
  escaped: false,
  forgotten: false,
  placement: 'right',
};

export type WaitReason = 'leader' | 'peers' | 'rollout' | 'obstacle' | 'pause' | 'shutdown';

export type Setback =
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

export type Move =
  | { do: Step }
  | { enter: Phase; after?: Setback }
  | { wait: WaitReason }
  | { fail: Setback }
  /** `later`: it leads, so another goes first. `deferred`: a limit forbids the stop. */
  | { leave: 'rests' | 'later' | 'deferred' };
