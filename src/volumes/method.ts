import type { Swap } from '../journal/progress.ts';
import type { ReplicaPlan } from '../plan/plan.ts';
import type { Run } from '../run/run.ts';

type ForReplica = (run: Run, replica: ReplicaPlan) => Promise<void>;

/** In the order of a turn. Each is given a replica that has a volume of this method, and sees to those alone. */
export interface TurnHooks {
  /** The replica is held, and has stopped. */
  whileStopped?: ForReplica;
  /** Its claims are about to be deleted. */
  beforeSwap?: ForReplica;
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
  /** Gets the new volumes ready while the replica serves. Resolves to the seconds that they add to its outage. */
  prepare?(run: Run, replica: ReplicaPlan): Promise<number | undefined>;
  /** The claim that has a new volume until the swap, and again after a swap that was undone. */
  standInClaim?(run: Run, claimName: string): string;
  /** Frees the volume that the new claim is to be bound to, and names it. Without this, it gets an empty one. */
  target?(run: Run, swap: Swap): Promise<string>;
  /** Removes what served the whole operation. */
  cleanUp?(run: Run): Promise<void>;
}
