import { recordOf } from '../../journal/progress.ts';
import type { ReplicaRecord } from '../../journal/record.ts';
import type { Wait } from '../../model/events.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { isStaged, rebuilds, replacesVolume, type ReplicaPlan } from '../../model/plan.ts';
import type { OutageParts } from '../../planning/plan/outage.ts';
import type { Run } from '../context/run.ts';
import type { Step, TurnPlan } from './machine.ts';
import type { Steering } from './steps/steering.ts';

/** What this process knows of a turn, beyond the journal. It is lost when the process dies. */
export interface Turn {
  readonly replica: ReplicaPlan;
  readonly record: ReplicaRecord;
  readonly plan: TurnPlan;
  /** An earlier turn of this process left it on the wrong node. */
  readonly hasStrayed: boolean;
  inherited: boolean;
  done: Set<Step>;
  /** How often each step has been begun. */
  readonly tries: Map<Step, number>;
  /** The pod, its readiness, the leader and the PVCs' sizes that `done` holds for, while pending. */
  clearedFor?: string;
  /** Why the checks before the stop have last failed, if they have. */
  objection?: { wait: Wait; checkAgainAt: number };
  /** The longest wait within a step after which the copy was made to catch up. */
  longestWaitMs?: number;
  /** As last seen. They only say what to read next, so that it can all be read at once. */
  pod?: Pod;
  set?: StatefulSet;
  /** What its estimate was made of. */
  outage?: OutageParts;
  steering?: Steering;
  /** Back to its node, on its old volumes, in case it has to give up for `--max-downtime`. */
  steeringBack?: Steering;
  /** The nodes that this process cordoned for a release that then failed. */
  freshCordons?: string[];
  /** Milliseconds since 1970: the earliest that the final pass can end, and when the hold came off. */
  syncEndsAt?: number;
  releasedAt?: number;
}

function newVolumesOf(replica: ReplicaPlan): TurnPlan['newVolumes'] {
  if (rebuilds(replica)) return 'empty';
  if (replica.volumes.some(isStaged)) return 'copied';
  return replica.volumes.some(replacesVolume) ? 'kept' : 'none';
}

export const newTurn = (run: Run, replica: ReplicaPlan, strayed: ReadonlySet<string>): Turn => ({
  replica,
  record: recordOf(run.operation, replica),
  plan: { newVolumes: newVolumesOf(replica), hasSwitchover: false },
  hasStrayed: strayed.has(replica.name),
  inherited: true,
  done: new Set(),
  tries: new Map(),
});
