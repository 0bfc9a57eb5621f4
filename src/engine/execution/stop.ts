import { setTimeout as sleep } from 'node:timers/promises';
import { hasDiedHere, isHeldAs } from '../../journal/holder.ts';
import { LEASE_SECONDS } from '../../journal/lease.ts';
import type { SetRef } from '../../journal/lock.ts';
import { journalMetadata } from '../../journal/names.ts';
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
import { writeEnding, type Report } from '../detached/progress.ts';
import { failureOf } from './failure.ts';

const LOOK_EVERY_MS = 300;
/** While we can't look, its silence says nothing. */
const LONGEST_LOOK_MS = 2000;
/** Long enough for the pod that stands by to take over. */
const RUNNER_SILENCE_SECONDS = 2 * LEASE_SECONDS;

export interface StopRequest {
  who: string;
  timeoutSeconds: number;
  say(message: string): void;
}

/** `dead`: a process or a runner was to be at work, and gave no sign of life. */
export type StopOutcome = 'idle' | 'stopped' | 'dead';

/**
 * Returns the function that asks a lock's holder to stop. A slow write gets through only if it is sent just after a
 * renewal, so one is sent for each version of the Lease, and none is waited for. A failure is thrown by the next call.
 */
function asker(cluster: Cluster, who: string): (lease: Lease, needs: 'permission' | 'nothing') => void {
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

/** The lock to ask through: the StatefulSet's own, or that of the one which its runner is working on. */
async function leaseToAsk(cluster: Cluster, set: SetRef, reports: Report[]): Promise<Lease | undefined> {
  const leaseOf = ({ namespace, name }: SetRef): Promise<Lease | undefined> =>
    cluster.get(LEASES, journalMetadata(namespace, name));
  const current = reports.find(({ phase }) => phase === 'running');
  const other = current && (await leaseOf(current.before));
  return current && isHeldAs(other, holderName(current.id)) ? other : leaseOf(set);
}

/** The leases by which the runners' pods say that one leads. Undefined if we may not read them. */
async function leadsOf(cluster: Cluster, runners: RunnerRef[]): Promise<Lease[] | undefined> {
  const leases = await unlessForbidden(
    Promise.all(runners.map(({ id, namespace }) => cluster.get(LEASES, journalMetadata(namespace, id)))),
  );
  return leases?.filter((lease) => lease !== undefined);
}

async function clearAway(cluster: Cluster, reports: Report[], runners: string[], who: string): Promise<void> {
  for (const id of runners) await removeRunner(cluster, id);
  const problem = new Problem('failed', `The runner gave no sign of life, and was stopped by ${who}.`, {
    id: 'runner-gone',
  });
  const ending = { ...failureOf(problem), seconds: 0, at: Date.now() };
  for (const { before, id } of reports.filter((report) => runners.includes(report.id) || runners.length === 0)) {
    await writeEnding(cluster, before, id, ending).catch(() => {});
  }
}

/** Asks whoever works on a StatefulSet to stop, as often as another pod takes over, and waits until it has. */
export async function stopRun(
  cluster: Cluster,
  set: SetRef,
  { who, timeoutSeconds, say }: StopRequest,
): Promise<StopOutcome> {
  const began = performance.now();
  let sign = { text: '', silentMs: 0, at: began };
  let asked: string | undefined;
  const ask = asker(cluster, who);
  for (let isFirst = true; ; isFirst = false) {
    const run = await lastRun(cluster, set);
    const reports = run && !run.own.ending ? run.all : [];
    const runners = await runnersFor(cluster, set);
    const lease = await leaseToAsk(cluster, set, reports);
    const isDetached = reports.length + runners.length > 0;
    if (!lease && !isDetached) return isFirst ? 'idle' : 'stopped';
    if (lease && !isDetached && hasDiedHere(lease)) return 'dead';

    if (lease) ask(lease, 'permission');
    if (lease && asked === undefined) say(`${(asked = lease.spec.holderIdentity)} has been asked to stop.`);
    // Reports can be deleted, so the runner itself is asked too.
    const leads = await leadsOf(cluster, runners);
    for (const lead of leads ?? []) ask(lead, 'nothing');
    const text = JSON.stringify([
      [lease, ...(leads ?? [])].map((each) => each?.metadata.resourceVersion),
      reports.map(({ at }) => at),
    ]);
    const silentMs = text === sign.text ? sign.silentMs + Math.min(performance.now() - sign.at, LONGEST_LOOK_MS) : 0;
    sign = { text, silentMs, at: performance.now() };
    if (silentMs > (isDetached ? RUNNER_SILENCE_SECONDS : LEASE_SECONDS) * 1000) {
      const isOutOfSight = !lease && (runners.length === 0 ? mayWorkUnseen(reports) : !leads);
      if (isOutOfSight) {
        throw new Problem('refused', 'Its runner may be at work on a StatefulSet that you may not see.', {
          id: 'permission',
          fix: 'Ask whoever started it to stop it.',
        });
      }
      await clearAway(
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
        `The run has not stopped after ${formatDuration(timeoutSeconds)}. The request stands.`,
        {
          id: 'timeout',
          fix: 'It may still be bringing a replica back. status shows what it waits for.',
        },
      );
    }
    await sleep(LOOK_EVERY_MS);
  }
}
