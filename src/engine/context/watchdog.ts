import type { Run } from './run.ts';
import type { Locked } from './under-lock.ts';

/** A pod that brings a replica back if this process disappears during its turn (rule 13). See runners/watchdog. */
export interface Watchdog {
  /** Signs the journal. The watchdog acts on no other. */
  readonly sealKey: string;
  /** Returns the same, except that the watchdog is first allowed to patch each PV and node that the run changes. */
  attach(locked: Locked): Locked;
  /** Creates it, once, and doesn't wait for its pod. Never rejects. */
  start(): Promise<void>;
  /** Waits until it is seen to be watching, or warns that there is none. Resolves to whether it had to wait for its start. */
  awaitWatching(run: Run): Promise<boolean>;
}
