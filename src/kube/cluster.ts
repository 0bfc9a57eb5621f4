import type { KubeObject, ObjectRef } from '../model/objects.ts';
import type { Kind } from './kinds.ts';

export interface Query {
  /** Absent means every namespace. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /**
   * Read from the API server's cache, which saves etcd a scan of every object. It may be stale, so use it only for
   * reports.
   */
  from?: 'cache';
}

export interface WriteOptions {
  dryRun?: boolean;
}

export interface PatchOptions extends WriteOptions {
  /** Default `merge`. */
  type?: 'merge' | 'json' | 'strategic';
  subresource?: string;
}

export interface DeleteOptions extends WriteOptions {
  uid?: string;
  resourceVersion?: string;
  /** Force deletion. Use it only for a pod that can do no harm if its containers keep running. */
  gracePeriodSeconds?: 0;
  propagation?: 'Orphan' | 'Background' | 'Foreground';
}

export interface ExecResult {
  stdout: string;
  stderr: string;
  /** Why it didn't exit 0, in the kubelet's words. */
  failure?: string;
}

export interface ExecOptions {
  /** Sent on standard input, which then stays open. */
  input?: string;
  seconds: number;
  signal?: AbortSignal;
}

export type OnChange<T> = (object?: T, isGone?: boolean) => void;

/** An error response from the API server. If the server can't be reached at all, a `Problem` is thrown instead. */
export class ApiError extends Error {
  readonly code: number;
  readonly reason: string;

  constructor(code: number, reason: string, message: string) {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

export const isApiError = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && (codes.length === 0 || codes.includes(error.code));

/**
 * The only way to the API server. Objects are raw JSON, with `apiVersion` and `kind` set.
 * Dropped connections, 429 and 5xx are retried, so a write can be applied twice: callers use preconditions.
 */
export interface Cluster {
  readonly context: string;
  readonly server: string;
  /** From `-n`, or else the context, or else `default`. */
  readonly namespace: string;
  /** The flags that reach this cluster from another shell. Never a credential. */
  readonly connectionFlags: string[];

  /** Undefined for 404. */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined>;
  /** Paged. `slim` reduces each item as its page arrives, to bound memory. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query, slim?: (item: T) => T): Promise<T[]>;
  create<T extends KubeObject>(kind: Kind<T>, object: T, options?: WriteOptions): Promise<T>;
  replace<T extends KubeObject>(kind: Kind<T>, object: T, options?: WriteOptions): Promise<T>;
  patch<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, patch: object, options?: PatchOptions): Promise<T>;
  /** An object that is already gone is no error. */
  remove(kind: Kind, ref: ObjectRef, options?: DeleteOptions): Promise<void>;
  /** A refusal by a PodDisruptionBudget or a webhook is thrown at once, also with the code 429 or 500. */
  evict(pod: ObjectRef, options?: DeleteOptions): Promise<void>;

  /** Assigns a node to a pod that has none, as the scheduler does. */
  bind(pod: ObjectRef & { uid?: string }, node: string, options?: WriteOptions): Promise<void>;
  /**
   * Calls back on each change from now on, and with no object if changes may have been missed. Reconnects until
   * aborted.
   */
  watch<T extends KubeObject>(kind: Kind<T>, query: Query, onChange: OnChange<T>, signal: AbortSignal): void;
  logs(pod: ObjectRef, options?: { container?: string; tailLines?: number; previous?: 'true' }): Promise<string>;
  /**
   * Never retried, and guarded like a write. The API can't end a command, so one that runs out of time gets a line on
   * its standard input, and has to end itself.
   */
  exec(pod: ObjectRef, container: string, command: string[], options: ExecOptions): Promise<ExecResult>;
  /** For what isn't a stored object: `/version`, discovery, access reviews, a kubelet's statistics. */
  request<T>(
    method: 'GET' | 'POST',
    path: string,
    options?: { body?: object; accept?: string; retry?: 'never' },
  ): Promise<T>;

  /** The same cluster, but `guard` is awaited before each attempt at a write, and stops it by throwing. */
  guarded(guard: () => Promise<void>): Cluster;
  close(): void;
}
