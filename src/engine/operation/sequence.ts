import { awaitingTurn, hasMoved, isUnsettled, midTurn, pendingIn, recordOf } from '../../journal/progress.ts';
import { standingChanges } from '../../journal/standing.ts';
import { waysOut } from '../../journal/ways-out.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { SetResult } from '../../model/outcome.ts';
import { changesInPlace, copies, volumesOf } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import type { NextStep } from '../../planning/plan/owners/catalog.ts';
import type { Run } from '../context/run.ts';
import { DeadEnd } from '../context/setbacks.ts';
import { requireLeader } from '../replica/steps/leader.ts';
import { misplacement } from '../replica/steps/steering.ts';
import { revertTemporary, TEMPORARY } from '../temporary/list.ts';
import { ensurePausedForTemplate, ensurePausedUnlessNeeded, isPausedButNeeded } from '../temporary/pause.ts';
import { restoreStrategy } from '../temporary/pin.ts';
import { everyMethod } from '../volumes/methods.ts';
import { requireStillNamed } from '../volumes/named-claims.ts';
import { ensureBackups } from '../volumes/snapshot/backups.ts';
import { adoptNewcomers } from './newcomers.ts';
import { awaitWindow, prepareAll } from './prepare.ts';
import { Queue } from './queue.ts';
import { ensureTemplate, settleTemplate } from './template/replace.ts';
import { tidy } from './tidy.ts';

export interface Ending {
  state: 'done' | 'prepared' | 'waiting';
  next: SetResult['next'];
}

/** The cutover may be days away, so the operator runs meanwhile if it safely can. */
async function leavePrepared(run: Run, why: string): Promise<Ending> {
  const { address, name, operation, settings } = run;
  await revertTemporary(run, ['pause']);
  const { resume, rollback, abandon } = waysOut(address, operation, settings);
  const hasBegun = Object.values(operation.replicas).some(hasMoved);
  const standing = standingChanges(operation).join(' ');
  return {
    state: 'prepared',
    next: [
      { why: `${why} To see how far behind the copies are`, command: pluginCommand(address, 'status', name) },
      { why: 'To cut over', command: resume },
      { why: hasBegun && rollback ? 'To undo it' : 'To give it up', command: rollback ?? abandon },
      ...(standing ? [{ why: standing }] : []),
    ],
  };
}

/** With every pod on the pinned template, the controller has nothing to roll, and can have its strategy back. */
async function finishPin(run: Run): Promise<void> {
  if (!run.operation.plan.pin || run.operation.pin?.stage === 'done') return;
  await TEMPORARY.pause.apply(run);
  await TEMPORARY.pin.apply(run);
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

async function conclude(run: Run): Promise<Ending> {
  const { operation } = run;
  await tidy(run);
  const next = await revertTemporary(run, ['pause']);
  if (next.length > 0) {
    operation.paused = { ...operation.paused, waitingIn: operation.id };
    return { state: 'waiting', next };
  }
  if (volumesOf(operation.plan).some(({ action }) => action === 'revert')) await requireLeader(run);
  const misplaced = operation.plan.replicas
    .filter((replica) => hasMoved(recordOf(operation, replica)))
    .flatMap((replica) => misplacement(run, replica) ?? []);
  if (misplaced.length === 0) return { state: 'done', next };
  throw new DeadEnd(misplaced.join(' '), { id: 'landed-elsewhere', fix: 'All else is done. Move it with relocate.' });
}

/** Does whatever is missing of the operation, in order. Every process that takes it up starts from the top. */
export async function execute(run: Run): Promise<Ending> {
  const { operation, settings } = run;
  const { plan } = operation;
  const queue = new Queue(run);
  // An operator that a dead process unpaused is judged first: it may have deleted the StatefulSet.
  if (operation.paused?.watched && operation.paused.waitingIn === operation.id) return conclude(run);
  if (operation.paused?.watched) await revertTemporary(run, ['pause']);
  // A turn that is under way is ended first, whatever has become of the rest.
  if (!isUnsettled(operation)) await requireStillNamed(run);
  // Its pod starts while the volumes are copied.
  if (!settings.prepare && awaitingTurn(operation).length > 0) void run.watchdog?.start();
  await ensureBackups(run);
  await settleTemplate(run);
  let next = await unpauseForRestarts(run);
  if (next.length > 0) return { state: 'waiting', next };
  await queue.endOpenTurn(settings.prepare ? 'prepare' : 'forward');
  await queue.skipUnwanted();
  await requireStillNamed(run);
  if (settings.prepare) {
    await TEMPORARY.guard.apply(run);
    await prepareAll(run, 'now');
    const keepsUp = plan.replicas.some(copies) ? ', and the movers keep up by themselves' : '';
    return leavePrepared(run, `No replica is stopped${keepsUp}.`);
  }

  await awaitWindow(run);
  if (plan.template?.when === 'first') {
    // No turn has waited for it yet, and nothing else would create the StatefulSet again if we die now.
    if (awaitingTurn(operation).length > 0) await run.watchdog?.awaitWatching(run);
    await changeTemplate(run);
  }
  next = await unpauseForRestarts(run);
  if (next.length > 0) return { state: 'waiting', next };
  do {
    if (pendingIn(operation).some(({ volumes }) => volumes.some(changesInPlace))) await ensurePausedUnlessNeeded(run);
    await everyMethod(run, 'inUse');
    await TEMPORARY.guard.apply(run);
    await prepareAll(run, 'once');
    const deferred = await queue.takeTurns();
    if (deferred) return leavePrepared(run, `${deferred} The rest stays prepared.`);
    await finishPin(run);
    if (plan.template) await changeTemplate(run);
  } while (await adoptNewcomers(run));
  return conclude(run);
}

async function changeTemplate(run: Run): Promise<void> {
  await ensurePausedForTemplate(run);
  await ensureTemplate(run);
}

/**
 * A rebuild replaces the StatefulSet first, and a rollback may find the operator paused. If pods need it, it must run
 * again before one restarts, so the StatefulSet is replaced now. Resolves to what the user must do first, if anything.
 */
async function unpauseForRestarts(run: Run): Promise<NextStep[]> {
  const { operation, settings } = run;
  const restarts = midTurn(operation).length + awaitingTurn(operation).length > 0;
  if (!restarts || settings.prepare || isUnsettled(operation) || !(await isPausedButNeeded(run))) return [];
  if (operation.plan.template) await changeTemplate(run);
  return revertTemporary(run, ['pause']);
}
