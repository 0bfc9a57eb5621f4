import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import path from 'node:path';
import { ERRNO, errnoOf } from '../failure.ts';
import { Untrackable } from './messages.ts';

const TRACEFS_MAGIC = 0x74726163;
const PREFIX = 'sts-storage-';
const EVENT = 'events/block/block_rq_complete';
/** The kernel's memory for events that we have yet to read, in KiB. */
const BUFFER = { total: 32_768, leastForEachCpu: 256, mostForEachCpu: 4096 };

const isTracefs = (folder: string): boolean => fs.existsSync(folder) && fs.statfsSync(folder).type === TRACEFS_MAGIC;

/** Removes the instances that killed trackers have left. The kernel refuses to remove one whose files are open. */
export function removeUnusedInstances(folder: string): void {
  for (const name of isTracefs(folder) ? fs.readdirSync(folder) : []) {
    try {
      if (name.startsWith(PREFIX)) fs.rmdirSync(path.join(folder, name));
    } catch {
      // Another tracker is using it, or has just removed it.
    }
  }
}

/** A tracefs instance of our own, which reports the requests that one disk completes. It affects no other tracer. */
export class TraceInstance {
  readonly #path: string;
  readonly #open: number[] = [];
  readonly #buffer = Buffer.alloc(65_536);
  #partialLine = '';

  constructor(folder: string, disk: number) {
    if (!isTracefs(folder)) throw new Untrackable('the node has no tracefs at /sys/kernel/tracing');
    this.#path = path.join(folder, PREFIX + randomUUID());
    const set = (file: string, value: string | number): void =>
      fs.writeFileSync(path.join(this.#path, file), String(value));
    try {
      fs.mkdirSync(this.#path);
      this.#open.push(fs.openSync(path.join(this.#path, 'trace_pipe'), fs.constants.O_NONBLOCK));
      // If we are killed, the kernel closes this file, and then stops the trace and frees its buffer.
      set('options/disable_on_free', 1);
      this.#open.push(fs.openSync(path.join(this.#path, 'free_buffer'), 'w'));
      // A process's name could otherwise be made to look like an event.
      set('options/context-info', 0);
      const share = Math.floor(BUFFER.total / Math.max(cpus().length, availableParallelism()));
      set('buffer_size_kb', Math.min(BUFFER.mostForEachCpu, Math.max(BUFFER.leastForEachCpu, share)));
      set(`${EVENT}/filter`, `dev == ${disk}`);
      set(`${EVENT}/enable`, 1);
    } catch (error) {
      this.remove();
      const isRefused = [ERRNO.EACCES, ERRNO.EPERM, ERRNO.EROFS].includes(errnoOf(error));
      throw new (isRefused ? Untrackable : Error)(`tracing could not be started: ${(error as Error).message}`);
    }
  }

  /** The lines that have arrived, or undefined if there are none. */
  read(): string[] | undefined {
    let length: number;
    try {
      length = fs.readSync(this.#open[0] ?? -1, this.#buffer);
    } catch (error) {
      if (errnoOf(error) === ERRNO.EAGAIN) return undefined;
      throw error;
    }
    if (length === 0) throw new Error('something stopped the trace');
    const lines = (this.#partialLine + this.#buffer.toString('latin1', 0, length)).split('\n');
    this.#partialLine = lines.pop() ?? '';
    return lines;
  }

  remove(): void {
    for (const fd of this.#open.splice(0)) fs.closeSync(fd);
    removeUnusedInstances(path.dirname(this.#path));
  }
}
