import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Labels } from '../../../src/model/objects.ts';
import type { Runtime } from '../layout.ts';
import { execute } from '../tools.ts';
import { until } from '../until.ts';
import type { Jail } from './jail.ts';
import type { Log } from './log.ts';
import { withOutputPipes } from './output-pipes.ts';

export interface ContainerProcess {
  env: Labels;
  /** Signals the container's process 1. */
  signal(name: 'SIGTERM' | 'SIGKILL'): void;
  /** What runs this command inside the container. Fails if the container has ended. */
  commandLineFor(command: string[]): Promise<string[]>;
  /** Its exit code, once all of its output is in the log. */
  exited: Promise<number>;
}

export async function startProcess(
  runtime: Runtime,
  jail: Jail,
  command: string[],
  log: Log,
): Promise<ContainerProcess> {
  const args = ['--info-fd', '3', ...jail.args, ...command];
  const { child, outputs } = await withOutputPipes(1, (writers) =>
    spawn(runtime.bwrap, args, { env: jail.env, stdio: ['ignore', ...writers, ...writers, 'pipe'] }),
  );
  const logged = outputs.map((output) =>
    once(
      output.on('data', (bytes: Buffer) => log.write(bytes)),
      'close',
    ),
  );
  const exited = Promise.all([once(child, 'exit'), ...logged]).then(
    () => child.exitCode ?? 137,
    () => 128,
  );
  const pid = Number(/"child-pid": (\d+)/.exec(await text(child.stdio[3] as Readable))?.[1]);
  const hasEnded = (): boolean => !pid || child.exitCode !== null || child.signalCode !== null;
  return {
    env: jail.env,
    exited: exited.finally(() => log.end()),
    signal(name) {
      if (hasEnded()) return;
      try {
        process.kill(pid, name);
      } catch {
        // The process has just exited.
      }
    },
    async commandLineFor(inner) {
      // Until bubblewrap has started the command, process 1 may still see the host's filesystem.
      await until('the container to start', () => hasEnded() || hasLeftBubblewrap(pid));
      if (hasEnded()) throw new Error('container is not running');
      return [runtime.nsenter, '--target', String(pid), ...jail.entryArgs, ...inner];
    },
  };
}

function hasLeftBubblewrap(pid: number): boolean {
  try {
    const [own, machine] = [fs.statSync(`/proc/${pid}/root`), fs.statSync('/')];
    const hasOwnRoot = own.dev !== machine.dev || own.ino !== machine.ino;
    return hasOwnRoot && fs.readFileSync(`/proc/${pid}/comm`, 'utf8') !== 'bwrap\n';
  } catch {
    return false;
  }
}

/** For probes and hooks. */
export async function succeedsIn(container: ContainerProcess, command: string[], seconds: number): Promise<boolean> {
  try {
    const [file = '', ...args] = await container.commandLineFor(command);
    await execute(file, args, { env: container.env, timeout: seconds * 1000, killSignal: 'SIGKILL' });
    return true;
  } catch {
    return false;
  }
}
