import { awaitingTurn, hasMoved, isUnsettled, midTurn, pendingIn, recordOf } from '../../journal/progress.ts';
import { recoveryCommands } from '../../journal/recovery-commands.ts';
import { unrevertedChanges } from '../../journal/unreverted.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { SetResult } from '../../model/outcome.ts';
import { changesInPlace, copies, volumesOf } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import type { NextStep } from '../../planning/plan/owners/next-step.ts';
import { PermanentFailure } from '../context/errors.ts';
import type { Run } from '../context/run.ts';
import { requireLeader } from '../replica/steps/leader.ts';
import { misplacement } from '../replica/steps/steering.ts';
import { revertTemporary, TEMPORARY } from '../temporary/list.ts';
import { restoreUpdateStrategy } from '../temporary/on-delete.ts';
import { ensurePausedForTemplate, ensurePausedUnlessNeeded, isPausedButNeeded } from '../temporary/pause.ts';
import { restoreStrategy } from '../temporary/pin.ts';
import { everyMethod } from '../volumes/methods.ts';
import { requireStillNamed } from '../volumes/named-claims.ts';
import { ensureRenamed } from '../volumes/rename.ts';
import { ensureBackups } from '../volumes/snapshot/backups.ts';
import { addNewReplicas } from './new-replicas.ts';
import { awaitWindow, prepareAll } from './prepare.ts';
import { Queue } from './queue.ts';
import { restartsForSet, whileStartingMissing } from './set-change/restarts.ts';
import { ensureTemplate, settleTemplate } from './template/replace.ts';
import { tidy } from './tidy.ts';

export interface SequenceResult {
  state: 'done' | 'prepared' | 'waiting';
  next: SetResult['next'];
}

/** Ends a run whose copies are prepared. The cutover may be days away, so the operator is unpaused if that is safe. */
async function leavePrepared(run: Run, why: string): Promise<SequenceResult> {
  const { address, name, operation, settings } = run;
  await revertTemporary(run, ['pause']);
  const { resume, rollback, abandon } = recoveryCommands(address, operation, settings);
  const hasBegun = Object.values(operation.replicas).some(hasMoved);
  const standing = unrevertedChanges(operation).join(' ');
  return {
    state: 'prepared',
    next: [
      { why: `${why} To see how far behind the copies are`, command: pluginCommand(address, 'status', name) },
      { why: 'To cut over', command: resume },
      { why: hasBegun && rollback ? 'To undo it' : 'To abandon it', command: rollback ?? abandon },
      ...(standing ? [{ why: standing }] : []),
    ],
  };
}

/** Restores the updateStrategy once every pod matches the pinned pod template, so that no rollout starts. */
async function finishPin(run: Run): Promise<void> {
  if (!run.operation.plan.pin || run.operation.pin?.stage === 'done') return;
  await TEMPORARY.pause.apply(run);
  await TEMPORARY.pin.apply(run);
  const mismatch = await restoreStrategy(run);
  if (mismatch) {
    throw new Problem('failed', `The StatefulSet's updateStrategy is still OnDelete, because ${mismatch}.`, {
      id: 'rollout',
      fix: 'Delete those pods, one at a time.',
    });
  }
  if (run.operation.pin) run.operation.pin.stage = 'done';
  await run.save();
  run.emit({ type: 'note', message: 'pod template updated' });
}

async function conclude(run: Run): Promise<SequenceResult> {
  const { operation } = run;
  await restoreUpdateStrategy(run);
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
  throw new PermanentFailure(misplaced.join(' '), {
    id: 'landed-elsewhere',
    fix: 'Everything else is done. To move the replica, use the relocate command.',
  });
}

/** Runs the operation's steps in order. Each skips what is already done, so a resumed run also starts from the top. */
export async function execute(run: Run): Promise<SequenceResult> {
  const { operation, settings } = run;
  const { plan } = operation;
  const queue = new Queue(run);
  // If an earlier process died just after unpausing the operator, check on that first: the operator may have deleted
  // the StatefulSet.
  if (operation.paused?.watched && operation.paused.waitingIn === operation.id) return conclude(run);
  if (operation.paused?.watched) await revertTemporary(run, ['pause']);
  // Skip this check while a replica is held or the StatefulSet is missing: that must be fixed first in any case.
  if (!isUnsettled(operation)) await requireStillNamed(run);
  // Don't wait: the watchdog's pod starts while the volumes are copied.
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
    const keepsUp = plan.replicas.some(copies) ? ', and the mover pods keep the copies up to date' : '';
    return leavePrepared(run, `No replica is stopped${keepsUp}.`);
  }

  await awaitWindow(run);
  if (plan.template?.when === 'first' && !restartsForSet(plan)) await changeTemplateFirst(run);
  next = await unpauseForRestarts(run);
  if (next.length > 0) return { state: 'waiting', next };
  await ensureRenamed(run);
  do {
    if (pendingIn(operation).some(({ volumes }) => volumes.some(changesInPlace))) await ensurePausedUnlessNeeded(run);
    await everyMethod(run, 'inUse');
    await TEMPORARY.guard.apply(run);
    await prepareAll(run, 'once');
    // As late as possible, since the controller can't do all its work while pods don't match their StatefulSet.
    if (restartsForSet(plan)) {
      if (!operation.template && Date.now() > (settings.deadline ?? Infinity))
        return leavePrepared(run, '--deadline has passed, so the StatefulSet was not replaced.');
      await changeTemplateFirst(run);
    }
    const deferred = await whileStartingMissing(run, () => queue.takeTurns());
    if (deferred) return leavePrepared(run, `${deferred} The remaining replicas stay prepared.`);
    await finishPin(run);
    if (plan.template) await changeTemplate(run);
  } while (await addNewReplicas(run));
  return conclude(run);
}

async function changeTemplate(run: Run): Promise<void> {
  await ensurePausedForTemplate(run);
  await TEMPORARY.onDelete.apply(run);
  await ensureTemplate(run);
}

async function changeTemplateFirst(run: Run): Promise<void> {
  // Wait for the watchdog: if this process dies after deleting the StatefulSet, nothing else would recreate it.
  if (awaitingTurn(run.operation).length > 0) await run.watchdog?.awaitWatching(run);
  await changeTemplate(run);
}

/**
 * Some pods can't start without their operator, which may be paused by now (by a rebuild, or before a rollback). Then
 * this replaces the StatefulSet early and unpauses the operator. Resolves to what the user must do first, if anything.
 */
async function unpauseForRestarts(run: Run): Promise<NextStep[]> {
  const { operation, settings } = run;
  const restarts = midTurn(operation).length + awaitingTurn(operation).length > 0;
  if (!restarts || settings.prepare || isUnsettled(operation) || !(await isPausedButNeeded(run))) return [];
  if (operation.plan.template) await changeTemplate(run);
  return revertTemporary(run, ['pause']);
}
