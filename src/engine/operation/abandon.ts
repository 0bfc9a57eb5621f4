import { closeOperation, leavesNoTrace } from '../../journal/history.ts';
import { midTurn } from '../../journal/progress.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { DownReplica, SetResult } from '../../model/outcome.ts';
import { isReady } from '../../model/pods.ts';
import { named } from '../../model/snapshot.ts';
import { addressOf } from '../../planning/session.ts';
import type { OrderTo } from '../../planning/submission.ts';
import type { Run } from '../context/run.ts';
import { underLock, type EngineSession } from '../context/under-lock.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import { awaitStarted, noteBackUp } from '../replica/steps/start.ts';
import { revertTemporary } from '../temporary/list.ts';
import { downReplicas, leftDown, readReplicas } from './left-down.ts';
import { adviseCleanup, reporting } from './observe-outcome.ts';
import { unwind } from './unwind.ts';
import { withRun } from './with-run.ts';

/** An application that won't start is a reason to abandon, so it isn't waited for as long as --timeout. */
const LONGEST_START_SECONDS = 60;

/** Rule 9: a replica that was let go is seen to start. Resolves to those that the operation stopped and that stay down. */
async function seeStarted(run: Run): Promise<DownReplica[]> {
  const { operation } = run;
  const brief = run.uninterruptible(Math.min(LONGEST_START_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  for (const replica of midTurn(operation)) await unlessItTimesOut(awaitStarted(brief, replica));
  const { set, pods } = await readReplicas(run);
  for (const replica of operation.plan.replicas) {
    if (isReady(named(pods, replica.name))) noteBackUp(run, replica, named(pods, replica.name));
  }
  const down = set ? downReplicas(operation, set, pods) : [];
  return down.filter(({ name }) => operation.replicas[name]?.stoppedAt !== undefined);
}

export function abandon(session: EngineSession, { basis }: OrderTo<'abandon'>, result: SetResult): Promise<void> {
  return underLock(session, basis, async (locked) => {
    const { journal } = locked;
    const { operation } = journal;
    if (!operation) return;
    Object.assign(operation, { abandoning: true, undoing: undefined });
    const context = { session, locked, settings: settingsFrom(session.given, operation.settings), result };
    await reporting(context, operation, () =>
      withRun(context, operation, async (run) => {
        await unwind(run);
        const down = await seeStarted(run);
        result.next = await revertTemporary(run);
        // Only the journal knows what the operator's resource must have before it may run again.
        result.outcome = operation.paused ? 'waiting' : 'done';
        if (operation.batch) operation.batch.givenUp = true;
        operation.traceless = (!operation.paused && !operation.plan.undoes && leavesNoTrace(operation)) || undefined;
        if (operation.paused) operation.state = 'waiting';
        else closeOperation(journal, 'abandoned');
        await run.save();
        if (down.length === 0) return;
        result.outcome = 'failed';
        throw leftDown(run.address, operation, down);
      }),
    );
    if (journal.operation && journal.operation !== operation) {
      const command = pluginCommand(addressOf(session, basis.namespace), 'status', basis.name);
      result.next.push({ why: 'The operation that it had set aside is still unfinished', command });
    }
    adviseCleanup(context);
  });
}

export function giveUpBatch(
  session: EngineSession,
  { basis }: OrderTo<'give-up-batch'>,
  result: SetResult,
): Promise<void> {
  return underLock(session, basis, async ({ journal, save }) => {
    const latest = journal.history.findLast(({ batch }) => batch?.members);
    if (latest?.batch) latest.batch.givenUp = true;
    await save();
    result.outcome = 'done';
  });
}
