import { setTimeout as sleep } from 'node:timers/promises';
import type { Lock } from '../../journal/lock.ts';
import type { Operation } from '../../journal/record.ts';
import { settingsFrom } from '../../journal/settings.ts';
import type { RunEnding } from '../../journal/run-report.ts';
import { asProblem } from '../../kube/as-problem.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { RunEvent } from '../../model/events.ts';
import { setKey } from '../../model/marks.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { EXIT, Problem } from '../../model/problem.ts';
import { cordonEvacuated, handOverEvacuated } from '../execution/evacuation.ts';
import { withFleetAdvice, failedRunResult } from '../execution/failure.ts';
import { withNextFirst } from '../execution/next-order.ts';
import { withTrail } from '../execution/trail.ts';
import { withRecoveryAdvice, operationProgressOf, describeDataLocation } from '../operation/report.ts';
import { holderName, stepsOf, type RunnerAssignment, type RunnerStep } from './assignment.ts';
import {
  bringBackAfterFailure,
  continueOrder,
  readOrderState,
  requireNotStopped,
  tamperedWith,
  withoutDeleted,
  type RunnerSession,
} from './continue-order.ts';
import { Reporter } from './reporter.ts';
import { changeState, type RunnerState } from './state.ts';

/**
 * After `resuming` crashes in a row, the runner only brings the replica back. After `bringingBack`, it doesn't try
 * that.
 */
const MAX_CRASHES = { resuming: 5, bringingBack: 8 };
/** Once a pod has run this long, the count of crashes is reset: its work evidently isn't what kills it. */
const STABLE_AFTER_MS = 10 * 60_000;
const LONGEST_RETRY_MS = 15_000;
/** Failures that may be specific to this pod or its connection, so that another pod may succeed. */
const RETRY_IN_ANOTHER_POD = ['unreachable', 'unauthorized', 'credentials'];

export interface Lead {
  assignment: RunnerAssignment;
  /** Its writes are guarded by `lock`. */
  cluster: Cluster;
  lock: Lock;
  sealKey: string;
  onEvent(event: RunEvent): void;
  /** Creates the formatter that turns this run's events into lines for the pod's log. */
  createLog(proposal: RunResult): { linesFor(event: RunEvent): string[] };
}

const gaveUp = (deaths: number): Problem =>
  new Problem('failed', `The runner Job died ${deaths} times without making progress, and has given up.`, {
    id: 'runner-gave-up',
    fix: 'Find out what kills its pod, such as its memory limit, or continue without --detach.',
  });

/** Carries out an assignment, continuing from where an earlier pod stopped. */
class Leader {
  readonly #lead: Lead;
  readonly #reporter: Reporter;
  readonly #steps: RunnerStep[];
  readonly #session: RunnerSession;
  #state: RunnerState;

  constructor(lead: Lead, state: RunnerState) {
    const { assignment, cluster, sealKey } = lead;
    const { actor, context, scope, proposals, connectionFlags } = assignment;
    const proposal: RunResult = {
      command: actor.command,
      context,
      scope,
      outcome: 'planned',
      findings: [],
      sets: proposals,
      seconds: 0,
    };
    const log = lead.createLog(proposal);
    const interruption = new AbortController();
    this.#lead = lead;
    this.#state = state;
    this.#steps = stepsOf(assignment);
    this.#reporter = new Reporter(cluster, assignment, state);
    this.#session = {
      cluster: { ...cluster, connectionFlags },
      given: assignment.submission.given,
      signal: interruption.signal,
      runner: { who: holderName(actor.id), sealKey },
      interrupt: (reason) => {
        const { namespace = '', name = '' } = this.#current()?.proposal ?? {};
        this.#session.emit({ type: 'interrupting', set: setKey(namespace, name), at: Date.now() });
        interruption.abort(reason);
      },
      emit: (event) => {
        for (const line of log.linesFor(event)) console.log(line);
        this.#reporter.record(event);
        lead.onEvent(event);
        if (event.type === 'step' && event.step === 'done') this.#resetCrashCount();
        if (event.type === 'down') this.#noteJournal();
      },
      say: (message) => console.log(message),
      ask: async () => false,
      explainWith: () => {},
    };
    const { stopped } = lead.lock;
    stopped.addEventListener('abort', () => this.#session.interrupt(stopped.reason as Problem));
    if (stopped.aborted) interruption.abort(stopped.reason);
  }

  async run(): Promise<void> {
    setTimeout(() => this.#resetCrashCount(), STABLE_AFTER_MS).unref();
    const ending = this.#state.ending ?? (await this.#work());
    await this.#save({ ending });
    console.log(`The run has ended: ${ending.failure?.message ?? ending.outcome}`);
    await this.#reporter.end(ending, this.#current()?.index);
  }

  async #save(change: Partial<RunnerState>): Promise<void> {
    this.#state = await changeState(this.#lead.cluster, this.#lead.assignment, () => change);
  }

  #current(): RunnerStep | undefined {
    const { step, sequence } = this.#state;
    return this.#steps[sequence?.[step] ?? step];
  }

  /**
   * Chooses the step to run at this position. The choice is saved with the position, so that a later pod runs the same
   * step.
   */
  async #sequenceFrom(position: number): Promise<number[]> {
    const { sequence = [...this.#steps.keys()] } = this.#state;
    const stepAt = (place: number): RunnerStep => this.#steps[place] as RunnerStep;
    const left = sequence.slice(position);
    if (left.some((place) => stepAt(place).isAhead)) return sequence;
    return [
      ...sequence.slice(0, position),
      ...(await withNextFirst(this.#session, left, (place) => stepAt(place).order)),
    ];
  }

  #resetCrashCount(): void {
    if (this.#state.deaths > 0) this.#saveInBackground({ deaths: 0 });
  }

  /**
   * Records that the journal exists, so that a later pod can tell a deleted journal from one that was never written.
   */
  #noteJournal(): void {
    const { step, journaled } = this.#state;
    if (journaled !== step && this.#current()?.order.to === 'begin') this.#saveInBackground({ journaled: step });
  }

  /** Saves without waiting, and ignores a failure. */
  #saveInBackground(change: Partial<RunnerState>): void {
    Object.assign(this.#state, change);
    changeState(this.#lead.cluster, this.#lead.assignment, () => change).catch(() => {});
  }

  #rethrowIfRetryable(error: unknown): void {
    if (this.#lead.lock.lost.aborted || RETRY_IN_ANOTHER_POD.includes(asProblem(error).details.id ?? '')) throw error;
  }

  async #work(): Promise<RunEnding> {
    const { submission, scope, again } = this.#lead.assignment;
    const { evacuation } = submission;
    const times = (): Pick<RunEnding, 'at' | 'seconds'> => ({
      at: Date.now(),
      seconds: (Date.now() - (this.#state.startedAt ?? 0)) / 1000,
    });
    try {
      if (!this.#state.isAnnounced) {
        await this.#reporter.announce();
        if (evacuation?.isDue) await cordonEvacuated(this.#session, evacuation);
        await this.#save({ isAnnounced: true, sequence: await this.#sequenceFrom(0) });
      }
      for (let step = this.#current(); step; step = this.#current()) {
        const { outcome } = await this.#take(step);
        const isPartial = this.#state.isPartial || (outcome === 'waiting' && !step.isAhead);
        const next = this.#state.step + 1;
        await this.#save({ step: next, sequence: await this.#sequenceFrom(next), deaths: 0, isPartial });
      }
      if (evacuation && !this.#state.isPartial) await handOverEvacuated(this.#session, evacuation);
      return { ...times(), code: EXIT.done, outcome: this.#state.isPartial ? 'waiting' : 'done' };
    } catch (error) {
      this.#rethrowIfRetryable(error);
      return { ...times(), ...failedRunResult(scope === 'many' ? withFleetAdvice(error, again, evacuation) : error) };
    }
  }

  async #take({ order, index, proposal, isAhead }: RunnerStep): Promise<SetResult> {
    const { actor, submission, again } = this.#lead.assignment;
    const result = structuredClone(proposal);
    const given = isAhead ? { ...submission.given, prepare: true } : submission.given;
    this.#reporter.switchTo(index);
    try {
      await withTrail(
        { ...this.#session, given },
        { actor, operationId: order.operationId, result },
        async (session) => {
          const own = { ...this.#session, ...session };
          try {
            if (this.#state.deaths >= MAX_CRASHES.resuming) throw gaveUp(this.#state.deaths);
            const orderState = await readOrderState(own, order);
            this.#reporter.switchTo(index, orderState.operation && operationProgressOf(orderState.operation));
            if (this.#state.journaled === this.#state.step && !orderState.journal) throw tamperedWith(own, order.basis);
            requireNotStopped(own, orderState);
            await continueOrder(
              own,
              this.#state.attempts > 1 ? await withoutDeleted(own, order) : order,
              orderState,
              result,
            );
          } catch (error) {
            this.#rethrowIfRetryable(error);
            throw await this.#afterBringingBack(own, order, result, asProblem(error));
          }
        },
      );
      if (submission.evacuation && index === submission.orders.length - 1 && result.outcome === 'done')
        result.next.push({ why: 'To see what else still runs on the nodes', command: again });
    } catch (error) {
      this.#rethrowIfRetryable(error);
      await this.#reporter.finish({ ...result, outcome: failedRunResult(error).outcome });
      throw error;
    }
    await this.#reporter.finish(result);
    return result;
  }

  /** Retries until --timeout, because what made the run fail, such as a webhook that is down, may be temporary. */
  async #keepBringingBack(
    session: RunnerSession,
    order: RunnerStep['order'],
    result: SetResult,
  ): Promise<Operation | undefined> {
    const end = performance.now() + settingsFrom(session.given).timeoutSeconds * 1000;
    for (let pause = 1000; ; pause = Math.min(2 * pause, LONGEST_RETRY_MS)) {
      try {
        return await bringBackAfterFailure(session, order, result);
      } catch (error) {
        this.#rethrowIfRetryable(error);
        if (asProblem(error).kind === 'busy' || performance.now() + pause > end) throw error;
        await sleep(pause);
      }
    }
  }

  /**
   * Brings a stopped replica back if possible, since nobody is there to run `resume`. Resolves to the failure to
   * report.
   */
  async #afterBringingBack(
    session: RunnerSession,
    order: RunnerStep['order'],
    result: SetResult,
    problem: Problem,
  ): Promise<Problem> {
    const { kind, message, details } = problem;
    if (kind === 'busy') return problem;
    try {
      const isHopeless = this.#state.deaths >= MAX_CRASHES.bringingBack;
      const operation = isHopeless
        ? (await readOrderState(session, order)).journal?.operation
        : await this.#keepBringingBack({ ...session, signal: this.#lead.lock.lost }, order, result);
      if (!operation) return problem;
      if (!details.isResumable) return withRecoveryAdvice(problem, session, operation);
      return details.id === 'replica-held'
        ? new Problem(kind, message, { ...details, data: describeDataLocation(operation) })
        : problem;
    } catch (error) {
      this.#rethrowIfRetryable(error);
      return problem;
    }
  }
}

/**
 * Resolves once the run has ended and its result is reported. Throws if this pod can't continue, but another one might.
 */
export async function lead(given: Lead): Promise<void> {
  const state = await changeState(given.cluster, given.assignment, ({ attempts, deaths, startedAt = Date.now() }) => ({
    attempts: attempts + 1,
    deaths: deaths + Number(given.lock.tookOver),
    startedAt,
  }));
  if (!state.isWithdrawn) await new Leader(given, state).run();
}
