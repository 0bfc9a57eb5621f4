import type { Operation } from '../../journal/record.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { Address } from '../../model/command-line.ts';
import type { RunEventBody, Wait } from '../../model/events.ts';
import type { Settings } from '../../model/goal.ts';
import type { KubeObject, ObjectRef, Pod } from '../../model/objects.ts';
import type { READ_CACHE, ReadCache } from './read-cache.ts';
import type { ChangeCount } from './watches.ts';

/** The result of checking once whether a wait is over. The timeout restarts whenever `progress` changes. */
export type WaitResult<T> = { done: T } | { wait: Wait; progress?: string | number };

export const DONE: WaitResult<undefined> = { done: undefined };

export const waitFor = (reason: string, clusterSaid?: string, saidBy?: string): { wait: Wait } => ({
  wait: { reason, clusterSaid, saidBy },
});

/** A pod that starts a stopped replica again if this process dies during the replica's turn. See engine/watchdog. */
export interface Watchdog {
  /** Creates the watchdog, once, and doesn't wait for its pod. Never rejects. */
  start(): Promise<void>;
  /** Waits until the watchdog is watching, or warns that there is none. Resolves to whether it had to wait. */
  awaitWatching(run: Run): Promise<boolean>;
}

/** What a step works with. A step looks at the cluster and does what is missing, so running it twice is harmless. */
export interface Run {
  /** Its writes fail once the lock is lost. */
  readonly cluster: Cluster;
  /** Answers most reads of `cluster` while a replica is down. */
  readonly [READ_CACHE]: ReadCache;
  readonly address: Address;
  /** The StatefulSet's namespace and name. */
  readonly namespace: string;
  readonly name: string;
  readonly settings: Settings;
  /** The journal's record of this operation. Change it and call `save` before making the change that it describes. */
  readonly operation: Operation;
  /** Aborts on Ctrl-C, or when another part of the run has failed. */
  readonly signal: AbortSignal;
  /** Counts the changes that may alter how many replicas are Ready. */
  readonly servingChanges: ChangeCount;
  /** Each is called for every change to a pod in the namespace. */
  readonly podListeners: Set<(pod: Pod) => void>;

  readonly watchdog?: Watchdog;
  /** How long to keep retrying when bringing a replica back up fails. */
  readonly retrySeconds: number;

  /** For work that Ctrl-C must not cut short, such as bringing a replica back. */
  uninterruptible(timeoutSeconds?: number): Run;
  stoppedBy(signal: AbortSignal): Run;

  save(): Promise<void>;
  emit(event: RunEventBody): void;
  /** Asks the user a yes/no question. Resolves to false if the run is not interactive. */
  ask(question: string): Promise<boolean>;
  isPaused(): boolean;

  /** Whether a read of `cluster` may be answered from the read cache right now. */
  areReadsCached(): boolean;
  /** Says that cached objects are not good enough. For the rest of this outage, every read goes to the API server. */
  needFreshReads(): void;

  /**
   * Probes again whenever one of our pods or PVCs changes, and at growing intervals from 50 ms up to
   * `everyMs` (default 1000). Throws a `Problem` after `--timeout` without progress, or when the signal aborts.
   */
  until<T>(
    replica: string | undefined,
    probe: () => Promise<WaitResult<T>>,
    options?: { everyMs?: number },
  ): Promise<T>;

  /**
   * Reads the object and sends the merge patch that `change` returns, if any, on condition that the object
   * hasn't changed since; reads again on a conflict. Returns the object as it is then, or undefined if it is gone.
   */
  update<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    change: (object: T) => object | undefined,
  ): Promise<T | undefined>;
}
