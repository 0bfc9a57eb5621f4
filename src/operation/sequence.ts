import { pluginCommand } from '../model/command-line.ts';
import { Problem } from '../model/problem.ts';
import type { SetResult } from '../plan/outcome.ts';
import { misplacement } from '../replica/driver.ts';
import { DeadEnd } from '../run/setbacks.ts';
import { ensureGuarded } from '../temporary/autoscaler-guard.ts';
import { ensurePaused, ensureUnpaused } from '../temporary/pause.ts';
import { ensurePinned, restoreStrategy } from '../temporary/pin.ts';
import { ensureGrownInUse } from '../volumes/expand/online.ts';
import { ensureModified } from '../volumes/modify/modify.ts';
import type { LiveRun } from './live-run.ts';
import { adoptNewcomers } from './newcomers.ts';
import { prepareAll } from './prepare.ts';
import { finishOpenTurn, takeTurns } from './queue.ts';
import { ensureTemplate } from './template/replace.ts';
import { tidy } from './tidy.ts';

export interface Ending {
  state: 'done' | 'prepared' | 'waiting';
  next: SetResult['next'];
}

function prepared({ address, name }: LiveRun, why: string): Ending {
  return {
    state: 'prepared',
    next: [
      { why: `${why} To see how far behind the copies are`, command: pluginCommand(address, 'status', name) },
      { why: 'To cut over', command: pluginCommand(address, 'resume', name) },
      { why: 'To give it up', command: pluginCommand(address, 'rollback', name) },
    ],
  };
}

/** With every pod on the pinned template, the controller has nothing to roll, and can have its strategy back. */
async function finishPin(run: LiveRun): Promise<void> {
  if (!run.operation.plan.pin || run.operation.pin?.stage === 'done') return;
  await ensurePinned(run);
  const mismatch = await restoreStrategy(run);
  if (mismatch) {
    throw new Problem('failed', `The update strategy stays OnDelete, since ${mismatch}.`, {
      id: 'rollout',
      fix: 'Delete those pods, one at a time.',
    });
  }
  if (run.operation.pin) run.operation.pin.stage = 'done';
  await run.save();
  run.emit({ type: 'note', message: 'pod template updated' });
}

/** Does whatever is missing of the operation, in order. Every process that takes it up starts from the top. */
export async function execute(run: LiveRun): Promise<Ending> {
  const { operation, settings } = run;
  const { plan } = operation;
  if (operation.template?.stage === 'replacing') await ensureTemplate(run);
  await finishOpenTurn(run);
  if (settings.prepare) {
    await ensureGuarded(run);
    await prepareAll(run);
    return prepared(run, 'No replica has stopped, and the movers keep up by themselves.');
  }

  await ensurePaused(run);
  if (plan.template?.when === 'first') await ensureTemplate(run);
  do {
    await ensureModified(run);
    await ensureGrownInUse(run);
    await ensureGuarded(run);
    await prepareAll(run);
    const deferred = await takeTurns(run);
    if (deferred) return prepared(run, `${deferred} The rest stays prepared.`);
    await finishPin(run);
    if (plan.template) await ensureTemplate(run);
  } while (await adoptNewcomers(run));

  await tidy(run);
  const { waiting } = await ensureUnpaused(run);
  if (waiting) return { state: 'waiting', next: [waiting] };
  const misplaced = plan.replicas.flatMap((replica) => misplacement(run, replica) ?? []);
  if (misplaced.length > 0) {
    throw new DeadEnd(misplaced.join(' '), { id: 'landed-elsewhere', fix: 'All else is done. Move it with relocate.' });
  }
  return { state: 'done', next: [] };
}
