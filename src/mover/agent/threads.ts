import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { Worker } from 'node:worker_threads';
import { CODE_VARIABLE, type AgentConfig } from '../spec/agent-config.ts';

/** Each thread makes blocking system calls, so this is also how many reads or writes are under way. */
export const THREADS = 4;

/** What all threads of one mover share. */
export interface Shared {
  config: AgentConfig;
  digestKey: Uint8Array;
  /** The current session, and then the session that each thread is working for, or 0. */
  sessions: Int32Array;
  /** When the new volume was last changed by us, in milliseconds since 1970. */
  lastWrite: Float64Array;
}

export interface ThreadData extends Shared {
  /** From 1 to THREADS. */
  thread: number;
}

/** A key for one purpose, from the Secret that a source and its receiver share. */
export const keyFor = (purpose: 'tls' | 'digests', { paths }: AgentConfig): Buffer =>
  createHash('sha256').update(purpose).update(fs.readFileSync(paths.key)).digest();

export const sharedState = (config: AgentConfig): Shared => ({
  config,
  digestKey: config.receiver || config.role === 'receiver' ? keyFor('digests', config) : randomBytes(32),
  sessions: new Int32Array(new SharedArrayBuffer(4 * (1 + THREADS))),
  lastWrite: new Float64Array(new SharedArrayBuffer(8)),
});

/** The thread runs the whole agent again. Its errors are unhandled, and so end the mover. */
export const startThread = (workerData: ThreadData): Worker =>
  new Worker(process.env[CODE_VARIABLE] ?? '', { eval: true, workerData, trackUnmanagedFds: false });
