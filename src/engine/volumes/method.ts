import type { Swap } from '../../journal/progress.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import type { CopyTime } from '../../mover/spec/copy-time.ts';
import type { Run } from '../context/run.ts';

type ForReplica = (run: Run, replica: ReplicaPlan) => Promise<void>;

/**
 * How far to prepare new volumes: until the work has `begun`, until it has caught up `once` at any time, or until it
 * has caught up `now`.
 */
export type PrepareDepth = 'begun' | 'once' | 'now';

/**
 * Listed in the order of a turn. A hook is called for a replica that has volumes of this method, and handles only
 * those.
 */
export interface TurnHooks {
  beforeStop?: ForReplica;
  /** The replica's PVCs are about to be deleted. */
  beforeSwap?: ForReplica;
  /** The replica's PVCs are bound to the new PVs, and its pod is still held. */
  afterSwap?: ForReplica;
  /** The hold has been removed, and the replica's new pod has had time to be scheduled. */
  afterHold?: ForReplica;
  afterStart?: ForReplica;
  /** The turn is ending, with or without success, and the replica is on its new PVs. */
  afterRelease?: ForReplica;
  /** The replica is back on its old PVs, and may get another turn. */
  afterRestore?: ForReplica;
  /** The replica will not get a turn, so what was prepared for it is no longer needed. */
  discard?: ForReplica;
}

/**
 * One way to change a volume. Every hook is idempotent. model/volume-methods.ts has the method's properties, and
 * planning/plan/methods/ its planning code, if any.
 */
export interface VolumeMethod extends TurnHooks {
  /** Does all the work on the plan's volumes that needs no restart. */
  inUse?(run: Run): Promise<void>;
  /** Gets the new volumes ready while the replica serves. Resolves to the time that they add to its outage. */
  prepare?(run: Run, replica: ReplicaPlan, depth: PrepareDepth): Promise<CopyTime | undefined>;
  /** The replica's PVCs whose disks will already be attached when it starts again. */
  staysAttached?(run: Run, replica: ReplicaPlan): Promise<string[]>;
  /** Called while the replica is held and stopped. Reports the minimum number of seconds left to `foresee`. */
  whileStopped?(run: Run, replica: ReplicaPlan, foresee: (seconds: number) => void): Promise<void>;
  /** The PVC that the new PV is bound to until the swap, and again after a swap was undone. */
  standInClaim?(run: Run, claimName: string): string;
  /**
   * Frees the PV that the new PVC will be bound to, and returns its name. Without this hook, the PVC gets an empty PV.
   */
  target?(run: Run, swap: Swap): Promise<string>;
  /** Deletes the temporary objects that belong to the whole operation and not to one replica. */
  cleanUp?(run: Run): Promise<void>;
}
