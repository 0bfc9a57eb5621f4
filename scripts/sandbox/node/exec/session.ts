import type { Readable, Writable } from 'node:stream';

/** What the API server asks a kubelet to run, and which streams it will open. */
export interface ExecRequest {
  command: string[];
  stdin: boolean;
  stdout: boolean;
  stderr: boolean;
  tty: boolean;
}

/** The client's side of one exec, over either protocol. Output on a stream that wasn't requested is dropped. */
export interface Session {
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
  /** Sends a Status object, and hangs up. */
  finish(status: object): void;
}

export const PROTOCOL = 'v4.channel.k8s.io';

export function readRequest(query: URLSearchParams): ExecRequest {
  const has = (name: string): boolean => query.get(name) === '1';
  const tty = has('tty');
  const streams = { stdin: has('input'), stdout: has('output'), stderr: has('error') && !tty };
  return { command: query.getAll('command'), tty, ...streams };
}

export function statusOf(exitCode: number): object {
  if (exitCode === 0) return { metadata: {}, status: 'Success' };
  return {
    metadata: {},
    status: 'Failure',
    reason: 'NonZeroExitCode',
    message: `command terminated with non-zero exit code: ${exitCode}`,
    details: { causes: [{ reason: 'ExitCode', message: String(exitCode) }] },
  };
}
