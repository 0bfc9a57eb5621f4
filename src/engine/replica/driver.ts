import { setTimeout as sleep } from 'node:timers/promises';
import { LockLost } from '../../journal/lock.ts';
import { isAtRest, mayBeHeld, type Phase } from '../../journal/phase.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { readPod } from '../../kube/read.ts';
import type { FailureId } from '../../model/failures.ts';
import type { ReplicaPlan } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { DowntimeExceeded, TurnAborted } from '../context/errors.ts';
import { READ_CACHE, type ReadCache } from '../context/read-cache.ts';
import type { Run } from '../context/run.ts';
import { prepareVolumes } from '../volumes/methods.ts';
import { decide, ruleFor } from './decide.ts';
import { announce, noteEntry } from './entry.ts';
import type { TurnIntent, TurnMove, TurnStep, WaitReason } from './machine.ts';
import { deferralOf, notBackUp, problemForSetback, rolloutWarning, stillHeld, waitOf } from './messages.ts';
import { observe, type Observation } from './observe.ts';
import { isPodHeld } from './safety.ts';
import { beforeEviction, STEPS } from './steps/all.ts';
import { newTurn, type Turn } from './turn.ts';

export type TurnOutcome =
  | { is: 'over' }
  | { is: 'deferred'; why: string }
  /** Something interfered, and the replica is no longer held. Its turn can start again. */
  | { is: 'voided'; setback: TurnAborted };

const MOST_TRIES: Partial<Record<TurnStep, number>> = {
  prepare: 10,
  gate: 10,
  'set-up-stop': 10,
  switchover: 2,
  withdraw: 3,
};
/** These phases are not saved in the journal: `resume` reaches the same result from the phase before. */
const UNSAVED: Phase[] = ['syncing', 'confirming'];
/** The read cache opens just before the eviction, and stays open only in these phases. */
const CACHED: Phase[] = ['syncing', 'fencing', 'rebinding', 'releasing'];
/** Refresh the read cache before deleting a PVC or releasing the pod. */
const FRESH_ON_ENTRY: Phase[] = ['fencing', 'releasing'];
const SUPERVISE_EVERY_MS = { capped: 100, uncapped: 5000 };
/** A pause may last hours, and each observation asks every replica for its role. */
const LOOK_WHILE_PAUSED_MS = 5000;

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 5000;
/**
 * Failures that are retried while bringing a replica back. Any other has used up --timeout, or needs a person to
 * decide.
 */
const RETRIED: (FailureId | undefined)[] = [
  'api',
  'forbidden',
  'unreachable',
  'tls',
  'unauthorized',
  'credentials',
  'unexpected',
  'replica-held',
];

/** Takes one replica through its turn. Only this class changes the phase, or opens and refreshes the read cache. */
class Driver {
  readonly #run: Run;
  readonly #cache: ReadCache;
  readonly #turn: Turn;
  readonly #misplaced: Set<string>;
  #intent: TurnIntent;
  /** The error that changed the intent to `abort`. */
  #setback?: unknown;
  #seen?: Observation;
  #hasWarned = false;
  #retry?: { since: number; pause: number };
  /**
   * Set before a retry: the failure may have been in saving the phase, which must be saved before its steps (rule 4 of
   * docs/safety.md).
   */
  #isUnsaved = false;

  constructor(run: Run, replica: ReplicaPlan, intent: TurnIntent, misplaced: Set<string>) {
    this.#run = run;
    this.#cache = run[READ_CACHE];
    this.#turn = newTurn(run, replica, misplaced);
    this.#intent = intent;
    this.#misplaced = misplaced;
  }

  async drive(): Promise<TurnOutcome> {
    for (;;) {
      try {
        const outcome = await this.#advance();
        if (outcome && !this.#setback) return outcome;
        if (outcome) break;
      } catch (error) {
        this.#cache.close();
        if (error instanceof LockLost) throw error;
        if (this.#intent === 'forward') [this.#setback, this.#intent] = [error, 'abort'];
        else if (!mayBeHeld(this.#turn.record.phase)) throw this.#setback ?? error;
        else if (!(await this.#awaitRetry(error)))
          throw stillHeld(this.#turn, this.#setback, error, this.#seen?.refusal);
      }
    }
    if (!(this.#setback instanceof TurnAborted)) throw this.#setback;
    this.#run.emit({ type: 'note', message: this.#setback.message });
    if (this.#setback instanceof DowntimeExceeded) {
      if (this.#turn.record.stoppedAt !== undefined) throw notBackUp(this.#turn, this.#setback);
      await prepareVolumes(this.#run, this.#turn.replica, 'begun');
      return { is: 'deferred', why: this.#setback.message };
    }
    return { is: 'voided', setback: this.#setback };
  }

  /**
   * Waits before another try at bringing the replica back, since a refusal by a webhook or a quota may be temporary.
   * False if we give up.
   */
  async #awaitRetry(error: unknown): Promise<boolean> {
    const run = this.#run.uninterruptible();
    const { name } = this.#turn.replica;
    const { message, details } = asProblem(error);
    const retry = (this.#retry ??= { since: Date.now(), pause: FIRST_RETRY_MS });
    const left = retry.since + run.retrySeconds * 1000 - Date.now();
    if (left <= 0 || !RETRIED.includes(details.id)) return false;
    const pod = await readPod(run, name).catch(() => undefined);
    if (pod?.spec.nodeName && !pod.metadata.deletionTimestamp) return false;

    const wait = { reason: 'the next attempt to bring it back up', clusterSaid: details.clusterSaid ?? message };
    run.emit({ type: 'waiting', replica: name, wait, since: retry.since });
    await sleep(Math.min(retry.pause, left));
    run.emit({ type: 'wait-over', replica: name });
    retry.pause = Math.min(2 * retry.pause, LONGEST_RETRY_MS);
    this.#turn.tries.clear();
    this.#isUnsaved = true;
    return true;
  }

  /** Makes one move. Resolves to the outcome if it was the last. */
  async #advance(): Promise<TurnOutcome | undefined> {
    const { phase } = this.#turn.record;
    const isGoingBack =
      mayBeHeld(phase) && (this.#intent !== 'forward' || ['withdrawing', 'restoring'].includes(phase));
    const run = isGoingBack || this.#intent === 'abort' ? this.#run.uninterruptible() : this.#run;
    if (this.#isUnsaved) await run.save();
    this.#isUnsaved = false;
    const { move, seen } = await this.#awaitMove(run);
    run.signal.throwIfAborted();
    // The watchdog must be running before a stop (rule 13 of docs/safety.md). Check before the last warm pass, so that
    // a wait doesn't make the copy stale, and again just before the stop.
    const needsWatchdog = ('do' in move && move.do === 'prepare') || ('enter' in move && move.enter === 'stopping');
    if (needsWatchdog && (await run.watchdog?.awaitWatching(run))) return void this.#turn.done.clear();
    if ('fail' in move) throw problemForSetback(move.fail, run, this.#turn, seen);
    if ('leave' in move)
      return move.leave === 'deferred' ? { is: 'deferred', why: deferralOf(this.#turn, seen) } : { is: 'over' };
    if ('do' in move) return void (await this.#take(run, move.do));

    if (move.after) {
      this.#misplaced.add(this.#turn.replica.name);
      this.#setback = problemForSetback(move.after, run, this.#turn, seen);
    }
    await this.#enter(run, move.enter, seen);
    return isAtRest(move.enter) ? { is: 'over' } : undefined;
  }

  async #look(run: Run): Promise<{ move: TurnMove; seen: Observation }> {
    const turn = this.#turn;
    const rule = ruleFor(turn.record.phase, this.#intent);
    const seen = await observe(rule, run, turn, this.#intent);
    this.#seen = seen;
    const { facts } = seen;
    const isRolledWhileHeld = mayBeHeld(turn.record.phase) && 'hold' in facts && isPodHeld(facts) && facts.rolling;
    if (isRolledWhileHeld && facts.serves && !this.#hasWarned) {
      this.#hasWarned = true;
      run.emit({ type: 'finding', finding: rolloutWarning(turn, seen) });
    }
    return { move: decide(rule, facts, this.#intent, turn.plan), seen };
  }

  #awaitMove(run: Run): Promise<{ move: Exclude<TurnMove, { wait: WaitReason }>; seen: Observation }> {
    let pausedAt = -Infinity;
    return run.until(this.#turn.replica.name, async () => {
      if (this.#seen && run.isPaused() && performance.now() - pausedAt < LOOK_WHILE_PAUSED_MS)
        return waitOf('pause', this.#seen);
      const { move, seen } = await this.#look(run);
      if (!('wait' in move)) return { done: { move, seen } };
      // After any wait, the copy has fallen behind and the gate's result may be stale.
      for (const step of ['prepare', 'gate', 'set-up-stop'] as const) this.#turn.done.delete(step);
      if (move.wait === 'pause') {
        pausedAt = performance.now();
        this.#turn.done.clear();
        this.#turn.tries.clear();
      }
      return waitOf(move.wait, seen);
    });
  }

  async #take(run: Run, step: TurnStep): Promise<void> {
    const turn = this.#turn;
    const tries = (turn.tries.get(step) ?? 0) + 1;
    if (tries > (MOST_TRIES[step] ?? Infinity)) {
      const message = `${turn.replica.name}'s turn can't continue, because its pod, the other replicas or the leader kept changing.`;
      throw new Problem('failed', message, { id: 'unsteady' });
    }
    turn.tries.set(step, tries);
    if (step === 'evict') {
      await beforeEviction(run, turn);
      this.#cache.open();
    }
    await (step === 'sync' ? this.#supervised(run, step) : STEPS[step](run, turn));
    // The copy is valid only if a fresh read shows that the pod is still held after its PVCs were deleted.
    if (step === 'delete-pvcs') await this.#cache.refresh();
    turn.done.add(step);
  }

  /** Runs a long step of an outage, and cancels it as soon as `decide` finds a reason to fail the turn. */
  async #supervised(run: Run, step: TurnStep): Promise<void> {
    const over = new AbortController();
    const everyMs = SUPERVISE_EVERY_MS[run.settings.maxDowntimeSeconds === undefined ? 'uncapped' : 'capped'];
    const supervise = async (): Promise<void> => {
      for (let changes = run.servingChanges.count(); ;) {
        await run.servingChanges.after(changes, everyMs, over.signal);
        if (over.signal.aborted) return;
        changes = run.servingChanges.count();
        const { move, seen } = await this.#look(run);
        if ('fail' in move) throw problemForSetback(move.fail, run, this.#turn, seen);
      }
    };
    const supervision = supervise().catch((error: unknown) => over.abort(error));
    try {
      await STEPS[step](run.stoppedBy(over.signal), this.#turn);
    } finally {
      over.abort();
      await supervision;
    }
  }

  async #enter(run: Run, phase: Phase, seen: Observation): Promise<void> {
    const turn = this.#turn;
    const former = turn.record.phase;
    noteEntry(run, turn, phase, seen);
    turn.record.phase = phase;
    Object.assign(turn, { done: new Set(), inherited: false });
    if (!CACHED.includes(phase)) this.#cache.close();
    if (!UNSAVED.includes(phase))
      await Promise.all([run.save(), FRESH_ON_ENTRY.includes(phase) && this.#cache.refresh()]);
    announce(run, turn, former);
  }
}

/**
 * Runs a replica's turn. `misplaced` lists the replicas that this process saw scheduled to a wrong node; the turn may
 * add to it.
 */
export const drive = (
  run: Run,
  replica: ReplicaPlan,
  intent: TurnIntent,
  misplaced = new Set<string>(),
): Promise<TurnOutcome> => new Driver(run, replica, intent, misplaced).drive();
