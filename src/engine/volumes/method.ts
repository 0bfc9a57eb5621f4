import type { Swap } from '../../journal/progress.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import type { CopyTime } from '../../mover/spec/copy-time.ts';
import type { Run } from '../context/run.ts';

type ForReplica = (run: Run, replica: ReplicaPlan) => Promise<void>;

/**
 * How far to get new volumes ready: until work on them is `begun`, until it has caught up `once`, however long ago,
 * or until it has caught up `now`.
 */
export type Depth = 'begun' | 'once' | 'now';

/** In the order of a turn. Each is given a replica that has a volume of this method, and sees to those alone. */
export interface TurnHooks {
  beforeStop?: ForReplica;
  /** Its claims are about to be deleted. */
  beforeSwap?: ForReplica;
  /** Its claims are on the new volumes, and it is still held. */
  afterSwap?: ForReplica;
  /** Its hold is off, and its next pod has had the time to get a node. */
  afterHold?: ForReplica;
  afterStart?: ForReplica;
  /** Its turn is ending, however it went, on its new volumes. */
  afterRelease?: ForReplica;
  /** It is back on its old volumes, and may get another turn. */
  afterRestore?: ForReplica;
  /** It will get no turn. */
  discard?: ForReplica;
}

/** One way to change a volume. Every part is idempotent. plan/methods.ts has its permissions and its wording. */
export interface VolumeMethod extends TurnHooks {
  /** Does what can be done to all of the plan's volumes while their replicas serve. */
  inUse?(run: Run): Promise<void>;
  /** Gets the new volumes ready while the replica serves. Resolves to the time that they add to its outage. */
  prepare?(run: Run, replica: ReplicaPlan, depth: Depth): Promise<CopyTime | undefined>;
  /** The replica's claims whose next disks will be attached already when it starts. */
  staysAttached?(run: Run, replica: ReplicaPlan): Promise<string[]>;
  /** The replica is held, and has stopped. `foresee` hears of the least number of seconds that are left. */
  whileStopped?(run: Run, replica: ReplicaPlan, foresee: (seconds: number) => void): Promise<void>;
  /** The claim that has a new volume until the swap, and again after a swap that was undone. */
  standInClaim?(run: Run, claimName: string): string;
  /** Frees the volume that the new claim is to be bound to, and names it. Without this, it gets an empty one. */
  target?(run: Run, swap: Swap): Promise<string>;
  /** Removes what served the whole operation. */
  cleanUp?(run: Run): Promise<void>;
}
