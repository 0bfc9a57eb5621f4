import { createHmac, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { Worker } from 'node:worker_threads';
import { CODE_VARIABLE, type AgentConfig } from '../spec/agent-config.ts';

/** Each thread makes blocking system calls, so this is also how many reads or writes are under way. */
export const THREADS = 4;

/** What all threads of one mover share. */
export interface Shared {
  config: AgentConfig;
  tlsKey: Uint8Array;
  digestKey: Uint8Array;
  /** The current session, and then the session that each thread is working for, or 0. */
  sessions: Int32Array;
}

export interface ThreadData extends Shared {
  /** From 1 to THREADS. */
  thread: number;
}

/** Both keys come from the Secret that a source and its receiver share. A copy within one node has no Secret. */
export function sharedState(config: AgentConfig): Shared {
  const secret = config.receiver || config.role === 'receiver' ? fs.readFileSync(config.paths.key) : randomBytes(32);
  const keyFor = (purpose: string): Buffer => createHmac('sha256', secret).update(purpose).digest();
  return {
    config,
    tlsKey: keyFor('tls'),
    digestKey: keyFor('digests'),
    sessions: new Int32Array(new SharedArrayBuffer(4 * (1 + THREADS))),
  };
}

/** The thread runs the whole agent again. Its errors are unhandled, and so end the mover. */
export const startThread = (workerData: ThreadData): Worker =>
  new Worker(process.env[CODE_VARIABLE] ?? '', { eval: true, workerData, trackUnmanagedFds: false });
