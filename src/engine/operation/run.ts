import { closeOperation } from '../../journal/history.ts';
import { LockLost } from '../../journal/lock.ts';
import { hasMoved, isUnsettled, midTurn } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { journaled } from '../../journal/settings.ts';
import { windowOf } from '../../model/change-window.ts';
import { PermanentFailure } from '../context/errors.ts';
import type { Run } from '../context/run.ts';
import { revertTemporary } from '../temporary/list.ts';
import { adviseCleanup, reporting } from './observe-outcome.ts';
import { requireReplicasUp } from './replicas-down.ts';
import { execute } from './sequence.ts';
import { tidy } from './tidy.ts';
import { withRun, type RunContext } from './with-run.ts';

/**
 * After a failure, reverts the temporary changes that `resume` won't need, and closes an operation that can't be
 * resumed.
 */
async function afterFailure(run: Run, { locked }: RunContext, error: unknown): Promise<void> {
  const { operation } = run;
  const records = Object.values(operation.replicas);
  const isBetweenTurns = midTurn(operation).length === 0 && !isUnsettled(operation);
  if (isBetweenTurns && !records.some(hasMoved)) await revertTemporary(run, ['pin', 'onDelete']);
  const hasOpenCopies = records.some(({ phase, swaps }) => phase === 'pending' && Object.keys(swaps).length > 0);
  if (error instanceof PermanentFailure && isBetweenTurns && !hasOpenCopies) {
    await tidy(run);
    if ((await revertTemporary(run, ['pause'])).length === 0) closeOperation(locked.journal, 'failed');
  }
  await run.save();
}

/** Runs the journal's unfinished operation, new or not, and records how it ended. */
export async function operate(context: RunContext, operation: Operation): Promise<void> {
  const { locked, settings, result } = context;
  Object.assign(operation, { state: 'running', settings: journaled(settings) });
  if (settings.prepare) operation.prepares = true;
  operation.window = windowOf(settings) ?? (settings.prepare ? operation.window : undefined);
  result.plan = operation.plan;
  await reporting(context, operation, () =>
    withRun(context, operation, async (run) => {
      try {
        const { state, next } = await execute(run);
        if (state === 'done') await requireReplicasUp(run);
        if (state === 'done') closeOperation(locked.journal, state);
        else operation.state = state;
        if (state === 'prepared') operation.prepares = true;
        await run.save();
        result.outcome = state === 'done' ? 'done' : 'waiting';
        result.next = state === 'done' ? result.next : next;
      } catch (error) {
        // Report the original error, and ignore any error from cleaning up.
        if (!(error instanceof LockLost)) await afterFailure(run.uninterruptible(), context, error).catch(() => {});
        throw error;
      }
    }),
  );
  adviseCleanup(context);
}
