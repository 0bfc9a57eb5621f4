import { setTimeout as sleep } from 'node:timers/promises';
import { isHeldAs } from '../../journal/holder.ts';
import { holderOf } from '../../journal/lease.ts';
import type { SetRef } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import type { RunEnding, RunnerReport } from '../../journal/run-report.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { LEASES } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { RunEvent } from '../../model/events.ts';
import { setKey } from '../../model/marks.ts';
import type { RunResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import { holderName } from './assignment.ts';
import { readRunnerReport, readRun } from './progress.ts';

const POLL_INTERVAL_MS = 400;
const SILENCE_MS = { warn: 30_000, giveUp: 10 * 60_000 };
/** A run that ended this recently is still shown, so that a script which detaches and then watches doesn't miss it. */
const JUST_ENDED_MS = 60_000;

export interface Followed {
  /** The report for the StatefulSet that the user asked about. */
  own: RunnerReport;
  all: RunnerReport[];
}

/** Whether the runner may be working on a StatefulSet whose report we can't read. */
export const mayWorkUnseen = (reports: RunnerReport[]): boolean =>
  reports.some(({ sets }) => sets > reports.length) && reports.every(({ phase }) => phase !== 'running');

/** The latest detached run on a StatefulSet. */
export async function lastRun(cluster: Cluster, set: SetRef): Promise<Followed | undefined> {
  const own = await unlessForbidden(readRunnerReport(cluster, set));
  return own && { own, all: await readRun(cluster, own) };
}

/** The latest detached run, if it is in progress or has just ended, and nobody else holds the lock. */
export async function currentRun(cluster: Cluster, set: SetRef): Promise<Followed | undefined> {
  const run = await lastRun(cluster, set);
  if (!run) return undefined;
  const { id, ending } = run.own;
  const lease = await unlessForbidden(cluster.get(LEASES, journalMetadata(set.namespace, set.name)));
  if (holderOf(lease, Date.now())) return isHeldAs(lease, holderName(id)) ? run : undefined;
  if (ending) return Date.now() - ending.at < JUST_ENDED_MS ? run : undefined;
  return mayWorkUnseen(run.all) || run.all.some(({ at }) => Date.now() - at < SILENCE_MS.giveUp) ? run : undefined;
}

export function proposalOf({ own: { command, context, scope }, all }: Followed): RunResult {
  return {
    command,
    context,
    scope,
    outcome: 'planned',
    findings: [],
    sets: all.map(({ before }) => before),
    seconds: 0,
  };
}

function resultOf(run: Followed, ending: RunEnding): { result: RunResult; code: number } {
  const { code, outcome, seconds, failure } =
    run.all.map((each) => each.ending).find((each) => each && !each.isElsewhere) ?? ending;
  const sets = run.all.map(({ before, after }) => after ?? before);
  return { result: { ...proposalOf(run), outcome, seconds, failure, sets }, code };
}

function runnerGone({ connectionFlags }: Cluster, { namespace, name }: SetRef, message: string): Problem {
  const stop = pluginCommand({ namespace, connectionFlags }, 'stop', name);
  return new Problem('failed', message, {
    id: 'runner-gone',
    fix: `To remove the runner Job, and see how to continue:\n${stop}`,
  });
}

/** Passes on every event of a run, past ones first, and resolves to how it ended. */
export async function followRun(
  cluster: Cluster,
  first: Followed,
  emit: (event: RunEvent) => void,
  signal: AbortSignal,
): Promise<{ result: RunResult; code: number }> {
  const set = first.own.before;
  const passed = new Map<number, { attempt: number; number: number }>();
  let heard = { at: 0, when: performance.now(), isMissed: false };
  for (let { all } = first; ; all = await readRun(cluster, first.own)) {
    const own = all.find(({ index }) => index === first.own.index);
    if (!own)
      throw runnerGone(cluster, set, `The runner's progress report for ${set.name} has been deleted or replaced.`);
    const news = all.flatMap(({ index, attempt, events }) => {
      const last = passed.get(index);
      passed.set(index, { attempt, number: events.at(-1)?.number ?? 0 });
      return events.filter(({ number }) => attempt !== last?.attempt || number > last.number);
    });
    for (const event of news.sort((a, b) => a.at - b.at)) emit(event);
    // The runner writes the ending to the other reports at the same time, so wait briefly for any that lack it.
    if (own.ending)
      return resultOf(
        { own, all: all.every(({ ending }) => ending) ? all : await sleep(1000).then(() => readRun(cluster, own)) },
        own.ending,
      );

    const at = Math.max(...all.map((report) => report.at));
    if (at !== heard.at || mayWorkUnseen(all)) heard = { at, when: performance.now(), isMissed: false };
    const silence = performance.now() - heard.when;
    if (silence > SILENCE_MS.giveUp)
      throw runnerGone(cluster, set, 'The runner Job has not reported any progress for 10 minutes.');
    if (silence > SILENCE_MS.warn && !heard.isMissed) {
      heard.isMissed = true;
      const message = 'the runner Job has not reported for 30s; Kubernetes should replace its pod';
      emit({ type: 'note', message, set: setKey(set.namespace, set.name), at: Date.now() });
    }
    await sleep(POLL_INTERVAL_MS * Math.min(5, all.length), undefined, { signal });
  }
}
