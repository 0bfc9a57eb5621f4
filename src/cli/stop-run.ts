import { newActor, whoIs } from '../engine/execution/actor.ts';
import { stopRun, type StopOutcome } from '../engine/execution/stop.ts';
import { describeDataLocation } from '../engine/operation/report.ts';
import type { SetRef } from '../journal/lock.ts';
import { isUnsettled } from '../journal/progress.ts';
import { recoveryCommands, recoveryCommandsText } from '../journal/recovery-commands.ts';
import { settingsFrom } from '../journal/settings.ts';
import { readJournal } from '../journal/store.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { RunResult, SetResult } from '../model/outcome.ts';
import { EXIT, Problem } from '../model/problem.ts';
import { openOutput } from '../output/terminal/open.ts';
import type { Format } from '../output/terminal/output.ts';
import { permissionFindings } from '../planning/preflight/permissions.ts';
import { proposedResult } from '../planning/session.ts';
import type { Input } from './command.ts';
import { connectToCluster } from './connect.ts';
import { readSettings } from './read-settings.ts';
import { oneTarget, requireTarget } from './targets.ts';

const STOP_MESSAGES: Record<StopOutcome, string> = {
  idle: 'Nothing is running.',
  stopped: 'The run has ended.',
  dead: 'The process that was running the operation had already died.',
};

/** Throws if a replica may still be down, since then somebody must act. */
async function afterStop(cluster: Cluster, set: SetRef, found: StopOutcome): Promise<SetResult> {
  const { operation } = (await readJournal(cluster, set)).journal;
  const data = operation && describeDataLocation(operation);
  const fix = operation ? recoveryCommandsText('To continue:', recoveryCommands(cluster, operation)) : '';
  if (operation && isUnsettled(operation)) {
    throw new Problem(
      'failed',
      `${STOP_MESSAGES[found]} A replica was left in the middle of its turn, and may still be down.`,
      { id: 'replica-held', data, fix },
    );
  }
  const message = [STOP_MESSAGES[found], data].filter(Boolean).join(' ');
  const outcome = found === 'idle' ? 'unchanged' : 'done';
  return proposedResult(set, { outcome, findings: [{ id: 'stopped', severity: 'info', message, fix }] });
}

export async function runStop(input: Input): Promise<number> {
  requireTarget('stop', input);
  const { timeoutSeconds } = settingsFrom(readSettings(input));
  const output = openOutput((input.text('output') ?? 'text') as Format);
  const cluster = await connectToCluster(input);
  const began = performance.now();
  try {
    const ref = await oneTarget(cluster, input.name ?? '');
    let set = proposedResult(ref, { findings: await permissionFindings(cluster, ref.namespace, ['stop']) });
    if (set.outcome !== 'refused') {
      const who = whoIs(await newActor(cluster, 'stop'));
      set = await afterStop(
        cluster,
        ref,
        await stopRun(cluster, ref, { who, timeoutSeconds, say: (message) => output.say(message) }),
      );
    }
    const seconds = (performance.now() - began) / 1000;
    const result: RunResult = {
      command: 'stop',
      context: cluster.context,
      scope: 'one',
      outcome: set.outcome,
      findings: [],
      sets: [set],
      seconds,
    };
    output.finish(result);
    return set.outcome === 'refused' ? EXIT.refused : EXIT.done;
  } finally {
    cluster.close();
  }
}
