import { setTimeout as sleep } from 'node:timers/promises';
import { isUnsettled } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import type { RunEventBody } from '../../model/events.ts';
import type { Settings } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import { addressOf } from '../../planning/session.ts';
import { reportRoles } from '../context/members.ts';
import { READ_CACHE, ReadCache } from '../context/read-cache.ts';
import type { Run } from '../context/run.ts';
import { reportServing } from '../context/serving.ts';
import type { EngineSession, Locked } from '../context/under-lock.ts';
import { updateWith } from '../context/updating.ts';
import { untilWith } from '../context/waiting.ts';
import { watchRunChanges } from '../context/watches.ts';
import { stampEpoch } from '../volumes/stamps.ts';
import { withRecoveryAdvice } from './report.ts';

export interface RunContext {
  session: EngineSession;
  locked: Locked;
  settings: Settings;
  /** Findings raised during the run are added to it. */
  result: SetResult;
  /** Try only once to start a stopped replica again. The caller retries, or has something more urgent to do. */
  triesOnce?: boolean;
}

/** When a replica is already stopped, wait at most this long for the watchdog's objects to be created. */
const WATCHDOG_TIMEOUT_MS = 3000;

/**
 * Saves the operation with this process's epoch, makes late writes of the previous lock holder fail, and calls `work`
 * with a `Run`.
 */
export async function withRun<T>(
  { session, locked, settings, result, triesOnce }: RunContext,
  operation: Operation,
  work: (run: Run) => Promise<T>,
): Promise<T> {
  const { lock, journal, save } = locked;
  const { namespace, name } = journal;
  const over = new AbortController();
  const cache = new ReadCache(locked.cluster, namespace);
  const { cluster } = cache;
  const changes = watchRunChanges(cache, journal, over.signal);

  function emit(event: RunEventBody): void {
    if (event.type === 'finding') result.findings.push(event.finding);
    session.emit({ ...event, set: setKey(namespace, name), at: Date.now() });
  }

  const runWith = (signal: AbortSignal, timeoutSeconds: number): Run => ({
    cluster,
    [READ_CACHE]: cache,
    areReadsCached: () => cache.isOpen,
    needFreshReads: () => cache.close(),
    address: addressOf(session, namespace),
    namespace,
    name,
    settings,
    operation,
    signal,
    servingChanges: changes.serving,
    podListeners: changes.podListeners,
    watchdog: session.watchdog,
    retrySeconds: triesOnce ? 0 : settings.timeoutSeconds,
    save,
    emit,
    ask: (question) => session.ask(question),
    isPaused: () => session.isPaused?.() ?? false,
    until: untilWith({ changes: changes.all, signal, timeoutSeconds, emit }),
    update: updateWith(cluster, { lock, epoch: journal.epoch }),
    uninterruptible: (limit = settings.timeoutSeconds) => runWith(lock.lost, limit),
    stoppedBy: (another) => runWith(AbortSignal.any([signal, another]), timeoutSeconds),
  });

  const run = runWith(AbortSignal.any([session.signal, lock.lost]), settings.timeoutSeconds);
  session.explainWith((problem) => withRecoveryAdvice(problem, session, operation));
  try {
    void reportServing(run, over.signal);
    void reportRoles(run, over.signal);
    // Start our watchdog before saving: the save signs the journal with a new key, which makes the previous run's
    // watchdog exit.
    if (session.watchdog && isUnsettled(operation)) {
      await Promise.race([session.watchdog.start(), sleep(WATCHDOG_TIMEOUT_MS, undefined, { ref: false })]);
    }
    await save();
    if (lock.tookOver) await stampEpoch(run, journal.epoch);
    return await work(run);
  } finally {
    over.abort();
  }
}
