import { setTimeout as sleep } from 'node:timers/promises';
import type { MoverFailure } from '../../spec/report.ts';
import { errorFrom, failureOf } from '../failure.ts';
import type { Reporter } from '../reporter.ts';
import { THREADS } from '../threads.ts';
import type { Streams } from './streams.ts';
import type { Traffic } from './thread-context.ts';

/** A second try may succeed: a bad write can be repeated, and the rest of the pass may free space. */
const RETRIED_CAUSES = ['mismatch', 'space'];

/** One pass over the old volume: its tasks, its pace, and what it has read and written. */
export class Pass {
  readonly streams: Streams;
  readonly reporter: Reporter;
  readonly signal: AbortSignal;
  readonly traffic: Traffic = { read: 0, written: 0 };
  pausedMs = 0;
  /** The first failure that is worth a second try. */
  setback?: MoverFailure;
  readonly #failed = new AbortController();
  readonly #bytesPerSecond?: number;
  #dueAt = 0;

  constructor(streams: Streams, reporter: Reporter, warm?: { signal: AbortSignal; bytesPerSecond?: number }) {
    this.streams = streams;
    this.reporter = reporter;
    this.signal = AbortSignal.any([this.#failed.signal, ...(warm ? [warm.signal] : [])]);
    this.#bytesPerSecond = warm?.bytesPerSecond;
  }

  /** Throws, unless the failure is worth a second try. */
  note(failure: MoverFailure): void {
    if (!RETRIED_CAUSES.includes(failure.cause)) throw errorFrom(failure);
    this.setback ??= failure;
  }

  /** Resolves to undefined after a failure that is worth a second try. */
  async attempt<T>(task: Promise<T>): Promise<T | undefined> {
    try {
      return await task;
    } catch (error) {
      if (error === this.signal.reason) throw error;
      this.note(failureOf(error));
      return undefined;
    }
  }

  /** Works on several items at once. After an error, it waits for those under way, and starts no more in this pass. */
  async forEach<T>(items: IterableIterator<T>, work: (item: T) => Promise<void>): Promise<void> {
    const lane = async (): Promise<void> => {
      try {
        for (let next; !this.signal.aborted && !(next = items.next()).done;) await work(next.value);
      } catch (error) {
        this.#failed.abort(error);
      }
    };
    await Promise.all(Array.from({ length: this.#bytesPerSecond ? 1 : THREADS }, lane));
    this.#failed.signal.throwIfAborted();
    this.signal.throwIfAborted();
  }

  /** For slow work that changes nothing on the new volume, and so needn't delay the final pass. */
  unlessStopped<T>(work: Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const stop = (): void => reject(this.signal.reason);
    this.signal.addEventListener('abort', stop);
    if (this.signal.aborted) stop();
    void work.then(resolve, reject).finally(() => this.signal.removeEventListener('abort', stop));
    return promise;
  }

  /** Counts a finished task, and waits as long as `--bwlimit` requires. */
  async count({ read, written }: Traffic, progress: number, startedAt: number): Promise<void> {
    this.traffic.read += read;
    this.traffic.written += written;
    this.reporter.bytesDone += progress;
    if (!this.#bytesPerSecond) return;
    this.#dueAt = Math.max(this.#dueAt, startedAt) + (read / this.#bytesPerSecond) * 1000;
    const aheadMs = this.#dueAt - performance.now();
    if (aheadMs <= 0) return;
    this.pausedMs += aheadMs;
    await sleep(aheadMs, undefined, { signal: this.signal });
  }

  /** How long `work` takes without the pauses for `--bwlimit`, and what it reads and writes. */
  async measure(work: () => Promise<unknown>): Promise<Traffic & { ms: number }> {
    const [{ read, written }, began] = [this.traffic, performance.now() - this.pausedMs];
    await work();
    const ms = performance.now() - this.pausedMs - began;
    return { ms, read: this.traffic.read - read, written: this.traffic.written - written };
  }
}
