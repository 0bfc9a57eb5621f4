import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../../model/problem.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { DONE, waitFor, type Run } from '../../run/run.ts';

export type CommandMoment = 'before-stop' | 'after-start' | 'switchover';

const GATE_INTERVAL_MS = 1000;
const KEPT_OUTPUT = 2000;

/** Runs a command that the user gave on this command line. Resolves to why it failed, or undefined. */
export function runUserCommand(
  run: Run,
  command: string,
  pod: string,
  moment: CommandMoment,
): Promise<string | undefined> {
  run.signal.throwIfAborted();
  const hasGroups = process.platform !== 'win32';
  const child = spawn(command, {
    shell: true,
    // Its own process group, so that ending it ends what the shell has started too.
    detached: hasGroups,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { ...process.env, STS_NAMESPACE: run.namespace, STS_POD: pod, STS_MOMENT: moment },
  });
  const end = (): void => {
    try {
      if (child.pid !== undefined) process.kill(hasGroups ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  };
  const limit = AbortSignal.any([
    run.signal,
    AbortSignal.timeout(Math.min(run.settings.timeoutSeconds * 1000, 2 ** 31 - 1)),
  ]);
  limit.addEventListener('abort', end);

  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-KEPT_OUTPUT)));
  }
  return new Promise((resolve) => {
    const settle = (code: number | null): void => {
      limit.removeEventListener('abort', end);
      const ending = code === null ? 'it did not finish in time' : `exit ${code}`;
      resolve(code === 0 ? undefined : [ending, output.trim().split('\n').at(-1)].filter(Boolean).join(': '));
    };
    child.on('error', (error) => resolve(error.message));
    child.on('close', settle);
    // Something that it left running may hold the pipes open.
    child.on('exit', (code) =>
      setTimeout(() => [child.stdout.destroy(), child.stderr.destroy(), settle(code)], 200).unref(),
    );
  });
}

export async function awaitGate(run: Run, replica: ReplicaPlan, moment: CommandMoment): Promise<void> {
  const { gate } = run.settings;
  if (gate === undefined) return;
  run.emit({ type: 'step', replica: replica.name, step: 'gate' });
  let nextTry = 0;
  await run.until(replica.name, async () => {
    await sleep(Math.max(0, nextTry - performance.now()));
    const failure = await runUserCommand(run, gate, replica.name, moment);
    nextTry = performance.now() + GATE_INTERVAL_MS;
    // The shell's codes for a command that it can't find or run. Nothing is down yet, and waiting won't mend it.
    if (moment === 'before-stop' && /^exit 12[67]\b.*(not found|denied)$/i.test(failure ?? '')) {
      throw new Problem('failed', `--gate can't be run (${failure}), so ${replica.name} was not stopped.`, {
        id: 'command-not-found',
        fix: 'Mend the command.',
      });
    }
    return failure === undefined ? DONE : waitFor(`--gate to pass (${moment})`, failure);
  });
}
