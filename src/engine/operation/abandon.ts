import { closeOperation, hasChangedNothing } from '../../journal/history.ts';
import { midTurn } from '../../journal/progress.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { DownReplica, SetResult } from '../../model/outcome.ts';
import { isReady } from '../../model/pods.ts';
import { podOfReplica } from '../../model/workload.ts';
import { addressOf } from '../../planning/session.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import type { Run } from '../context/run.ts';
import { underLock, type EngineSession } from '../context/under-lock.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import { awaitStarted, noteBackUp } from '../replica/steps/start.ts';
import { revertTemporary } from '../temporary/list.ts';
import { adviseCleanup, reporting } from './observe-outcome.ts';
import { downReplicas, readSetAndPods, replicasDownError } from './replicas-down.ts';
import { unwind } from './unwind.ts';
import { withRun } from './with-run.ts';

/** Shorter than --timeout, because the user may be abandoning precisely because the application doesn't start. */
const LONGEST_START_SECONDS = 60;

/**
 * Waits for released replicas to start (safety rule 9). Resolves to those that the operation stopped and that are still
 * down.
 */
async function awaitRestartedReplicas(run: Run): Promise<DownReplica[]> {
  const { operation } = run;
  const brief = run.uninterruptible(Math.min(LONGEST_START_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  for (const replica of midTurn(operation)) await unlessItTimesOut(awaitStarted(brief, replica));
  const { set, pods } = await readSetAndPods(run);
  for (const replica of operation.plan.replicas) {
    if (isReady(podOfReplica(pods, replica.name))) noteBackUp(run, replica, podOfReplica(pods, replica.name));
  }
  const down = set ? downReplicas(operation, set, pods) : [];
  return down.filter(({ name }) => operation.replicas[name]?.stoppedAt !== undefined);
}

export function abandon(session: EngineSession, { basis }: WorkOrderTo<'abandon'>, result: SetResult): Promise<void> {
  return underLock(session, basis, async (locked) => {
    const { journal } = locked;
    const { operation } = journal;
    if (!operation) return;
    Object.assign(operation, { abandoning: true, undoing: undefined });
    const context = { session, locked, settings: settingsFrom(session.given, operation.settings), result };
    await reporting(context, operation, () =>
      withRun(context, operation, async (run) => {
        await unwind(run);
        const down = await awaitRestartedReplicas(run);
        result.next = await revertTemporary(run);
        // While the operator is paused, keep the operation open: only it records what the custom resource must say
        // before unpausing.
        result.outcome = operation.paused ? 'waiting' : 'done';
        if (operation.batch) operation.batch.givenUp = true;
        operation.traceless =
          (!operation.paused && !operation.plan.undoes && hasChangedNothing(operation)) || undefined;
        if (operation.paused) operation.state = 'waiting';
        else closeOperation(journal, 'abandoned');
        await run.save();
        if (down.length === 0) return;
        result.outcome = 'failed';
        throw replicasDownError(run.address, operation, down);
      }),
    );
    if (journal.operation && journal.operation !== operation) {
      const command = pluginCommand(addressOf(session, basis.namespace), 'status', basis.name);
      result.next.push({ why: 'An earlier operation, which this one interrupted, is still unfinished', command });
    }
    adviseCleanup(context);
  });
}

export function giveUpBatch(
  session: EngineSession,
  { basis }: WorkOrderTo<'give-up-batch'>,
  result: SetResult,
): Promise<void> {
  return underLock(session, basis, async ({ journal, save }) => {
    const latest = journal.history.findLast(({ batch }) => batch?.members);
    if (latest?.batch) latest.batch.givenUp = true;
    await save();
    result.outcome = 'done';
  });
}
