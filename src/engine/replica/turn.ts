import { recordOf } from '../../journal/progress.ts';
import type { ReplicaRecord } from '../../journal/record.ts';
import type { Wait } from '../../model/events.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { isStaged, rebuilds, replacesVolume, type ReplicaPlan } from '../../model/plan.ts';
import type { OutageParts } from '../../planning/plan/outage.ts';
import type { SteeringMethod } from '../../planning/plan/placement/steering-method.ts';
import type { Run } from '../context/run.ts';
import type { TurnStep, TurnPlan } from './machine.ts';

/** How the scheduler is made to place a replica's next pod on the planned nodes. */
export interface Steering extends SteeringMethod {
  /** The manifests of `pods`, grouped by when they are created. */
  manifests: Record<'beforeStop' | 'atRelease', Pod[]>;
  /** The pod may be scheduled elsewhere. That only makes the downtime longer. */
  isOptional?: boolean;
  /** When it was planned, by `performance.now()`. */
  at: number;
}

/** What this process knows of a turn, beyond the journal. It is lost when the process dies. */
export interface Turn {
  readonly replica: ReplicaPlan;
  readonly record: ReplicaRecord;
  readonly plan: TurnPlan;
  /** An earlier turn of this process left it on the wrong node. */
  readonly wasMisplaced: boolean;
  inherited: boolean;
  done: Set<TurnStep>;
  /** How often each step has been begun. */
  readonly tries: Map<TurnStep, number>;
  /** While pending: the pod, its readiness, the leader and the PVC sizes. If one of them changes, `done` is reset. */
  clearedFor?: string;
  /** Why the checks before the stop have last failed, if they have. */
  objection?: { wait: Wait; checkAgainAt: number };
  /** The longest wait in a step that caused another warm pass. See `catchingUpAfter`. */
  longestWaitMs?: number;
  /**
   * The pod and the StatefulSet as last observed. They tell the next observation what to read, so that it can read
   * everything in parallel.
   */
  pod?: Pod;
  set?: StatefulSet;
  /** What `readPodsAround` returned in the same observation. */
  around?: Pod[];
  /** The parts of its downtime estimate. */
  outage?: OutageParts;
  steering?: Steering;
  /** Keeps the pod on its current node if it has to return to its old PVs because of `--max-downtime`. */
  steeringBack?: Steering;
  /** The nodes that this process cordoned for a release that then failed. */
  freshCordons?: string[];
  /** In milliseconds since 1970: the earliest time that the final pass can end, and when the hold was removed. */
  syncEndsAt?: number;
  releasedAt?: number;
}

function newVolumesOf(replica: ReplicaPlan): TurnPlan['newVolumes'] {
  if (rebuilds(replica)) return 'empty';
  if (replica.volumes.some(isStaged)) return 'copied';
  return replica.volumes.some(replacesVolume) ? 'kept' : 'none';
}

export const newTurn = (run: Run, replica: ReplicaPlan, misplaced: ReadonlySet<string>): Turn => ({
  replica,
  record: recordOf(run.operation, replica),
  plan: { newVolumes: newVolumesOf(replica), hasSwitchover: false },
  wasMisplaced: misplaced.has(replica.name),
  inherited: true,
  done: new Set(),
  tries: new Map(),
});
