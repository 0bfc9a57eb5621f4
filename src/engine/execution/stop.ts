import { setTimeout as sleep } from 'node:timers/promises';
import { hasExitedLocally, isHeldAs } from '../../journal/holder.ts';
import { LEASE_SECONDS } from '../../journal/lease.ts';
import type { SetRef } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
import type { RunnerReport } from '../../journal/run-report.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { LEASES } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { formatDuration } from '../../model/duration.ts';
import { STOP } from '../../model/marks.ts';
import type { Lease } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { holderName } from '../detached/assignment.ts';
import { lastRun, mayWorkUnseen } from '../detached/follow.ts';
import { removeRunner, runnersFor, type RunnerRef } from '../detached/ownership.ts';
import { writeEnding } from '../detached/progress.ts';
import { failedRunResult } from './failure.ts';

const POLL_INTERVAL_MS = 300;
/** A slow poll counts for at most this much inactivity: the delay may be ours, not the lock holder's. */
const LONGEST_COUNTED_POLL_MS = 2000;
/** Long enough for the runner's standby pod to take over. */
const RUNNER_SILENCE_SECONDS = 2 * LEASE_SECONDS;

export interface StopRequest {
  who: string;
  timeoutSeconds: number;
  say(message: string): void;
}

/** `dead`: a process or a runner should have been working, and did not respond. */
export type StopOutcome = 'idle' | 'stopped' | 'dead';

/**
 * Returns a function that asks a lock's holder to stop, by annotating its Lease. A slow patch succeeds only if it is
 * sent just after a renewal, so one is sent for each resourceVersion, without waiting. The next call throws any
 * failure.
 */
function stopRequester(cluster: Cluster, who: string): (lease: Lease, needs: 'permission' | 'nothing') => void {
  const asked = new Set<string>();
  const failures: unknown[] = [];
  return ({ metadata }, needs) => {
    const { uid, resourceVersion } = metadata;
    if (failures.length > 0) throw failures[0];
    if (metadata.annotations?.[STOP] !== undefined || asked.has(`${uid} ${resourceVersion}`)) return;
    asked.add(`${uid} ${resourceVersion}`);
    cluster.patch(LEASES, metadata, { metadata: { uid, annotations: { [STOP]: who } } }).catch((error: unknown) => {
      if (!isApiError(error, 404, 409, 422, ...(needs === 'nothing' ? [403] : []))) failures.push(error);
    });
  };
}

/** The Lease to annotate: this StatefulSet's, or that of the StatefulSet which its runner is working on now. */
async function leaseToAsk(cluster: Cluster, set: SetRef, reports: RunnerReport[]): Promise<Lease | undefined> {
  const leaseOf = ({ namespace, name }: SetRef): Promise<Lease | undefined> =>
    cluster.get(LEASES, journalMetadata(namespace, name));
  const current = reports.find(({ phase }) => phase === 'running');
  const other = current && (await leaseOf(current.before));
  return current && isHeldAs(other, holderName(current.id)) ? other : leaseOf(set);
}

/** The runners' leader election Leases. Undefined if we have no permission to read them. */
async function leaderLeasesOf(cluster: Cluster, runners: RunnerRef[]): Promise<Lease[] | undefined> {
  const leases = await unlessForbidden(
    Promise.all(runners.map(({ id, namespace }) => cluster.get(LEASES, journalMetadata(namespace, id)))),
  );
  return leases?.filter((lease) => lease !== undefined);
}

async function removeDeadRunners(
  cluster: Cluster,
  reports: RunnerReport[],
  runners: string[],
  who: string,
): Promise<void> {
  for (const id of runners) await removeRunner(cluster, id);
  const problem = new Problem('failed', `The runner Job was not responding, and was stopped by ${who}.`, {
    id: 'runner-gone',
  });
  const ending = { ...failedRunResult(problem), seconds: 0, at: Date.now() };
  for (const { before, id } of reports.filter((report) => runners.includes(report.id) || runners.length === 0)) {
    await writeEnding(cluster, before, id, ending).catch(() => {});
  }
}

/**
 * Asks the process that is working on a StatefulSet to stop, and waits until it has. Asks again if another runner pod
 * takes over.
 */
export async function stopRun(
  cluster: Cluster,
  set: SetRef,
  { who, timeoutSeconds, say }: StopRequest,
): Promise<StopOutcome> {
  const began = performance.now();
  let lastActivity = { text: '', silentMs: 0, at: began };
  let asked: string | undefined;
  const ask = stopRequester(cluster, who);
  for (let isFirst = true; ; isFirst = false) {
    const run = await lastRun(cluster, set);
    const reports = run && !run.own.ending ? run.all : [];
    const runners = await runnersFor(cluster, set);
    const lease = await leaseToAsk(cluster, set, reports);
    const isDetached = reports.length + runners.length > 0;
    if (!lease && !isDetached) return isFirst ? 'idle' : 'stopped';
    if (lease && !isDetached && hasExitedLocally(lease)) return 'dead';

    if (lease) ask(lease, 'permission');
    if (lease && asked === undefined) say(`${(asked = lease.spec.holderIdentity)} has been asked to stop.`);
    // Someone may have deleted the runner's progress reports, so also ask the runner through its own Lease.
    const leaderLeases = await leaderLeasesOf(cluster, runners);
    for (const lead of leaderLeases ?? []) ask(lead, 'nothing');
    const text = JSON.stringify([
      [lease, ...(leaderLeases ?? [])].map((each) => each?.metadata.resourceVersion),
      reports.map(({ at }) => at),
    ]);
    const silentMs =
      text === lastActivity.text
        ? lastActivity.silentMs + Math.min(performance.now() - lastActivity.at, LONGEST_COUNTED_POLL_MS)
        : 0;
    lastActivity = { text, silentMs, at: performance.now() };
    if (silentMs > (isDetached ? RUNNER_SILENCE_SECONDS : LEASE_SECONDS) * 1000) {
      const isHiddenByRbac = !lease && (runners.length === 0 ? mayWorkUnseen(reports) : !leaderLeases);
      if (isHiddenByRbac) {
        throw new Problem(
          'refused',
          'The runner Job may be working on another StatefulSet, which you have no permission to see.',
          {
            id: 'permission',
            fix: 'Ask whoever started it to stop it.',
          },
        );
      }
      await removeDeadRunners(
        cluster,
        reports,
        runners.map(({ id }) => id),
        who,
      );
      return 'dead';
    }
    if (performance.now() - began > timeoutSeconds * 1000) {
      throw new Problem(
        'failed',
        `The run has not stopped after ${formatDuration(timeoutSeconds)}. The request to stop is still in effect.`,
        {
          id: 'timeout',
          fix: 'It may still be starting a replica again. Run the status command to see what it is waiting for.',
        },
      );
    }
    await sleep(POLL_INTERVAL_MS);
  }
}
