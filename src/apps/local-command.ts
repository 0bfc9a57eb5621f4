import { spawn } from 'node:child_process';
import type { Labels } from '../model/objects.ts';

const KEPT_OUTPUT = 2000;

export interface LocalOutcome {
  stdout: string;
  failure?: string;
}

/** Runs a command that the user gave on this command line, on this machine. */
export function runLocally(
  command: string,
  env: Labels,
  { signal, seconds }: { signal: AbortSignal; seconds: number },
): Promise<LocalOutcome> {
  signal.throwIfAborted();
  const hasGroups = process.platform !== 'win32';
  const child = spawn(command, {
    shell: true,
    // Its own process group, so that ending it ends what the shell has started too.
    detached: hasGroups,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { ...process.env, ...env },
  });
  const end = (): void => {
    try {
      if (child.pid !== undefined) process.kill(hasGroups ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  };
  const limit = AbortSignal.any([signal, AbortSignal.timeout(Math.min(seconds * 1000, 2 ** 31 - 1))]);
  limit.addEventListener('abort', end);

  let [stdout, output] = ['', ''];
  child.stdout.on('data', (chunk: Buffer) => (stdout = (stdout + chunk.toString()).slice(-KEPT_OUTPUT)));
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-KEPT_OUTPUT)));
  }
  return new Promise((resolve) => {
    const settle = (code: number | null): void => {
      limit.removeEventListener('abort', end);
      const ending = code === null ? 'it did not finish in time' : `exit ${code}`;
      resolve({
        stdout,
        failure: code === 0 ? undefined : [ending, output.trim().split('\n').at(-1)].filter(Boolean).join(': '),
      });
    };
    child.on('error', (error) => resolve({ stdout, failure: error.message }));
    child.on('close', settle);
    // Something that it left running may hold the pipes open.
    child.on('exit', (code) =>
      setTimeout(() => [child.stdout.destroy(), child.stderr.destroy(), settle(code)], 200).unref(),
    );
  });
}
