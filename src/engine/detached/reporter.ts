import type { RunEnding, RunnerProgress } from '../../journal/run-report.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { RunEvent } from '../../model/events.ts';
import type { SetResult } from '../../model/outcome.ts';
import { messageOf } from '../../model/problem.ts';
import { setsOf, type RunnerAssignment } from './assignment.ts';
import { writeEnding, writeProgress } from './progress.ts';
import type { RunnerState } from './state.ts';

const SHORTEST_PAUSE_MS = 500;
/**
 * A report is written this often even if nothing changed, so that a watcher can tell a waiting runner from a dead one.
 */
const LONGEST_PAUSE_MS = 10_000;
const MAX_EVENTS = 5000;
/** For these event types, only the latest event of each replica is kept. */
const SUPERSEDED: RunEvent['type'][] = ['progress', 'mover', 'role', 'serving', 'estimate', 'waiting', 'wait-over'];

const subjectOf = (event: RunEvent): string =>
  `${event.type} ${'claim' in event ? event.claim : 'replica' in event ? event.replica : ''}`;

/** A report that can't be written doesn't stop the run. */
const logWriteFailure = (error: unknown): void =>
  console.error(`A progress report was not written: ${messageOf(error)}`);

/** Updates a runner's progress reports in the background. */
export class Reporter {
  readonly #cluster: Cluster;
  readonly #assignment: RunnerAssignment;
  readonly #reports: RunnerProgress[];
  #current?: RunnerProgress;
  #count = 0;
  #hasNews = false;
  #writing?: Promise<void>;
  readonly #timer = setInterval(() => this.#writeIfDue(), SHORTEST_PAUSE_MS).unref();

  constructor(cluster: Cluster, assignment: RunnerAssignment, { attempts, startedAt = 0 }: RunnerState) {
    const { actor, context, scope, proposals } = assignment;
    const run = {
      version: 1,
      id: actor.id,
      command: actor.command,
      context,
      scope,
      startedAt,
      sets: proposals.length,
      attempt: attempts,
    } as const;
    this.#cluster = cluster;
    this.#assignment = assignment;
    this.#reports = proposals.map((before, index) => ({ ...run, index, phase: 'queued', at: 0, before, events: [] }));
  }

  async announce(): Promise<void> {
    await inParallel(this.#reports, REQUESTS_AT_ONCE, (report) => this.#write(report));
  }

  /** From now on, events go to this StatefulSet's report. `progress` is what an earlier pod has already done to it. */
  switchTo(index: number, progress: Partial<SetResult> = {}): void {
    const report = (this.#current = this.#reports[index]);
    if (report?.events.length === 0) report.before = { ...report.before, ...progress };
  }

  record(event: RunEvent): void {
    const report = this.#current;
    if (!report) return;
    const isStale = (each: RunEvent): boolean => SUPERSEDED.includes(each.type) && subjectOf(each) === subjectOf(event);
    report.events = [...report.events.filter((each) => !isStale(each)), { ...event, number: ++this.#count }].slice(
      -MAX_EVENTS,
    );
    this.#hasNews = true;
    if (event.type !== 'locked') return;
    Object.assign(report, { phase: 'running', after: undefined });
    this.#writeIfDue();
  }

  async finish(after: SetResult): Promise<void> {
    const report = this.#current;
    this.#current = undefined;
    await this.#writing;
    if (report)
      await this.#write(Object.assign(report, { after, phase: report.phase === 'queued' ? 'queued' : 'over' }));
  }

  /**
   * Only the report at `failedAt` gets the failure's details, because the other namespaces may belong to other teams.
   */
  async end(ending: RunEnding, failedAt: number | undefined): Promise<void> {
    clearInterval(this.#timer);
    const { actor, again } = this.#assignment;
    const message = 'The run ended at another StatefulSet.';
    const failure = ending.failure && {
      id: ending.failure.id,
      message,
      fix: `To continue with all the StatefulSets:\n${again}`,
    };
    const elsewhere = failure && failedAt !== undefined ? { ...ending, failure, isElsewhere: true } : ending;
    await inParallel([...setsOf(this.#assignment).entries()], REQUESTS_AT_ONCE, ([index, set]) =>
      writeEnding(this.#cluster, set, actor.id, index === failedAt ? ending : elsewhere).catch(logWriteFailure),
    );
  }

  #writeIfDue(): void {
    const report = this.#current;
    if (!report || this.#writing || (!this.#hasNews && Date.now() - report.at < LONGEST_PAUSE_MS)) return;
    this.#hasNews = false;
    this.#writing = this.#write(report).finally(() => (this.#writing = undefined));
  }

  #write(report: RunnerProgress): Promise<void> {
    return writeProgress(this.#cluster, Object.assign(report, { at: Date.now() })).catch(logWriteFailure);
  }
}
