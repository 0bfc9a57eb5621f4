import { setTimeout as sleep } from 'node:timers/promises';
import { runLocally } from '../../../apps/local-command.ts';
import { readPod } from '../../../kube/read.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { awaitCaughtUp, type CommandMoment } from './profile.ts';

const GATE_INTERVAL_MS = 1000;

/** Resolves to why it failed, or undefined. */
export async function runUserCommand(
  run: Run,
  command: string,
  pod: string,
  moment: CommandMoment,
): Promise<string | undefined> {
  const name = isStatefulSet(pod) ? pod : ((await readPod(run, pod))?.metadata.name ?? '');
  const env = { STS_NAMESPACE: run.namespace, STS_POD: name, STS_MOMENT: moment };
  return (await runLocally(command, env, { signal: run.signal, seconds: run.settings.timeoutSeconds })).failure;
}

export async function awaitGate(run: Run, replica: ReplicaPlan, moment: CommandMoment): Promise<void> {
  await awaitCaughtUp(run, replica, moment);
  const { gate } = run.settings;
  if (gate === undefined) return;
  run.emit({ type: 'step', replica: replica.name, step: 'gate' });
  let nextTry = 0;
  await run.until(replica.name, async () => {
    await sleep(Math.max(0, nextTry - performance.now()));
    const failure = await runUserCommand(run, gate, replica.name, moment);
    nextTry = performance.now() + GATE_INTERVAL_MS;
    // The shell's exit codes for a command that it can't find or run. Waiting won't fix that, and no replica is down
    // yet.
    if (moment === 'before-stop' && /^exit 12[67]\b.*(not found|denied)$/i.test(failure ?? '')) {
      throw new Problem('failed', `--gate can't be run (${failure}), so ${replica.name} was not stopped.`, {
        id: 'command-not-found',
        fix: 'Fix the --gate command. It runs where this plugin runs, not in the pod.',
      });
    }
    return failure === undefined ? DONE : waitFor(`--gate to pass (${moment})`, failure, 'gate');
  });
}
