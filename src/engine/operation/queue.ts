import { awaitingTurn, midTurn, pendingIn, recordOf } from '../../journal/progress.ts';
import { readPods, readSet, requireSet } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { hasWork, type ReplicaPlan } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import { ordinalsOf } from '../../model/replicas.ts';
import type { Run } from '../context/run.ts';
import { drive, type TurnOutcome } from '../replica/driver.ts';
import type { TurnIntent } from '../replica/machine.ts';
import { readLeadership } from '../replica/steps/leader.ts';
import { reviseTurns } from './set-change/restarts.ts';

const MOST_VOIDED = 3;

/** Runs the replicas' turns, one at a time (safety rule 3). */
export class Queue {
  readonly #run: Run;
  readonly #voided = new Map<string, number>();
  readonly #strayed = new Set<string>();

  constructor(run: Run) {
    this.#run = run;
  }

  /** Ends the turn that an earlier process left unfinished, if there is one. */
  async endOpenTurn(intent: TurnIntent): Promise<void> {
    for (const replica of midTurn(this.#run.operation)) {
      const isDown = recordOf(this.#run.operation, replica).stoppedAt !== undefined;
      if (isDown) this.#run.emit({ type: 'down', replica: replica.name });
      await drive(this.#run, replica, intent, this.#strayed);
      if (intent === 'forward') await this.#finishOpenTurn();
    }
  }

  /**
   * Skips the replicas that a scale-down has removed. Call this before working on them, because their PVCs may be gone.
   */
  async skipUnwanted(): Promise<void> {
    const set = await readSet(this.#run);
    for (const replica of pendingIn(this.#run.operation).filter(hasWork)) {
      if (set && !ordinalsOf(set).includes(replica.ordinal)) await drive(this.#run, replica, 'prepare');
    }
  }

  /** Runs all remaining turns. If some had to be postponed, resolves to the reason. */
  async takeTurns(): Promise<string | undefined> {
    for (let replica = await this.#nextReplica(); replica; replica = await this.#nextReplica()) {
      const outcome = await this.#forward(replica);
      if (outcome.is === 'deferred') return outcome.why;
      await this.#finishOpenTurn();
    }
    return undefined;
  }

  /** After a recoverable failure, a replica may be released on its new PVs with its turn unfinished. */
  async #finishOpenTurn(): Promise<void> {
    const open = (): ReplicaPlan | undefined => midTurn(this.#run.operation)[0];
    for (let replica = open(); replica; replica = open()) await this.#forward(replica);
  }

  async #forward(replica: ReplicaPlan): Promise<TurnOutcome> {
    const outcome = await drive(this.#run, replica, 'forward', this.#strayed);
    if (outcome.is !== 'voided') return outcome;
    this.#voided.set(replica.name, (this.#voided.get(replica.name) ?? 0) + 1);
    if (this.#voided.get(replica.name) === MOST_VOIDED) throw outcome.setback;
    return outcome;
  }

  /** A replica that is down goes first, and the leader last. Both can change, so they are read again each time. */
  async #nextReplica(): Promise<ReplicaPlan | undefined> {
    await reviseTurns(this.#run);
    const waiting = awaitingTurn(this.#run.operation);
    if (waiting.length < 2) return waiting[0];
    const set = await requireSet(this.#run);
    const pods = await readPods(this.#run, set);
    const leaders = (await readLeadership(this.#run, set, pods, 'lately'))?.names ?? [];
    const down = waiting.find(({ name }) => named(pods, name) && !isReady(named(pods, name)));
    return down ?? waiting.find(({ name }) => !leaders.includes(name)) ?? waiting[0];
  }
}
