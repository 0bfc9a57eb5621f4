import { readPods, requireSet } from '../inventory/read.ts';
import { LockLost } from '../journal/lock.ts';
import { awaitingTurn, midTurn, recordOf } from '../journal/progress.ts';
import { isReady } from '../model/pods.ts';
import { messageOf, Problem } from '../model/problem.ts';
import { named } from '../model/snapshot.ts';
import type { ReplicaPlan } from '../plan/plan.ts';
import { bringBack } from '../replica/bring-back.ts';
import { admit } from '../replica/clearance.ts';
import { advance, stop } from '../replica/driver.ts';
import { readLeaders } from '../replica/steps/leader.ts';
import { TurnVoided } from '../run/setbacks.ts';
import { requireFinalPassWatched } from '../volumes/copy/final.ts';
import type { LiveRun } from './live-run.ts';

const MOST_VOIDED = 3;

/** Runs part of a turn, and ends the hold if it fails. Returns the setback if the turn can simply begin again. */
async function guarded(run: LiveRun, replica: ReplicaPlan, work: () => Promise<void>): Promise<TurnVoided | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof LockLost) throw error;
    try {
      await bringBack(run, replica);
    } catch (second) {
      if (second instanceof LockLost) throw second;
      const message = `${messageOf(error)} Then ${replica.name} could not be brought back: ${messageOf(second)}`;
      throw new Problem('failed', message, { ...(second instanceof Problem && second.details), id: 'replica-held' });
    }
    if (!(error instanceof TurnVoided)) throw error;
    run.emit({ type: 'note', message: error.message });
    return error;
  }
}

/** Ends the turn that an earlier process left unfinished, or that of a pod which has escaped onto its new volumes. */
export async function finishOpenTurn(run: LiveRun): Promise<void> {
  for (const replica of midTurn(run.operation)) {
    const record = recordOf(run.operation, replica);
    if (record.stoppedAt !== undefined) run.emit({ type: 'down', replica: replica.name });
    if (record.stage === 'restoring') await bringBack(run, replica);
    await guarded(run, replica, () => requireFinalPassWatched(run, replica));
    if (record.stage !== 'pending') await guarded(run, replica, () => advance(run, replica));
    if (record.stage === 'releasing') await guarded(run, replica, () => advance(run, replica));
  }
}

/** A replica that is down goes first, and the leader last. Both are looked up anew each time. */
async function nextInLine(run: LiveRun): Promise<ReplicaPlan | undefined> {
  const waiting = awaitingTurn(run.operation);
  if (waiting.length < 2) return waiting[0];
  const [pods, leaders] = await Promise.all([readPods(run, await requireSet(run)), readLeaders(run)]);
  const down = waiting.find(({ name }) => named(pods, name) && !isReady(named(pods, name)));
  return down ?? waiting.find(({ name }) => !leaders.includes(name)) ?? waiting[0];
}

/** One replica at a time. Resolves to the reason if the rest had to be left for later. */
export async function takeTurns(run: LiveRun): Promise<string | undefined> {
  const voided = new Map<string, number>();
  for (let replica = await nextInLine(run); replica; replica = await nextInLine(run)) {
    const current = replica;
    const admission = await admit(run, current);
    if (admission.verdict === 'deferred') return admission.why;
    if (admission.verdict === 'later') continue;
    const setback = await guarded(run, current, async () => {
      await stop(run, current);
      await advance(run, current, admission.steering);
    });
    if (!setback) continue;
    await finishOpenTurn(run);
    voided.set(current.name, (voided.get(current.name) ?? 0) + 1);
    if (voided.get(current.name) === MOST_VOIDED) throw setback;
  }
  return undefined;
}
