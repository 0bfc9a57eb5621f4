import { setTimeout as sleep } from 'node:timers/promises';
import { JOURNAL_SELECTOR } from '../journal/names.ts';
import type { Cluster } from '../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, PODS, STATEFULSETS } from '../kube/kinds.ts';
import { usageSource } from '../kube/usage.ts';
import { kindOf, objectNameOf, TEMPLATE_HASH } from '../model/workload.ts';
import { describe } from './describe.ts';
import { surveyCluster } from './inventory/from-cluster.ts';
import { POD_NAME_LABEL, type Scope } from './inventory/survey.ts';
import type { StatusReport, SetStatus } from './report.ts';

/** Movers' logs and the lock's expiry raise no event, so they are polled. */
const POLL_MS = { running: 1000, idle: 10_000 };
const SHORTEST_PAUSE_MS = 250;

/** A report now, and after each change, until the signal aborts. It pauses at least as long as the last read took. */
export async function* followReports(
  cluster: Cluster,
  scope: Scope,
  signal: AbortSignal,
): AsyncGenerator<StatusReport> {
  const { namespace, name } = scope;
  const usageOf = usageSource(cluster);
  let changed = new AbortController();
  const notice = (object?: { metadata: { name: string } }): void => {
    if (!object || object.metadata.name.includes(objectNameOf(name ?? ''))) changed.abort();
  };
  cluster.watch(STATEFULSETS, { namespace }, notice, signal);
  const labelSelector = kindOf(name ?? '') === 'deployment' ? TEMPLATE_HASH : POD_NAME_LABEL;
  cluster.watch(PODS, { namespace, labelSelector }, notice, signal);
  cluster.watch(CLAIMS, { namespace }, notice, signal);
  cluster.watch(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR }, notice, signal);

  const pause = (ms: number, until: AbortSignal): Promise<void> =>
    sleep(ms, undefined, { signal: until }).catch(() => {});
  while (!signal.aborted) {
    changed = new AbortController();
    const began = Date.now();
    const report = describe(await surveyCluster(cluster, scope, usageOf));
    yield report;
    const running = report.statefulSets.some(({ operation }) => operation?.state === 'running');
    await Promise.all([
      pause(Math.max(name === undefined ? 2000 : SHORTEST_PAUSE_MS, Date.now() - began), signal),
      pause(running ? POLL_MS.running : POLL_MS.idle, AbortSignal.any([signal, changed.signal])),
    ]);
  }
}

/** How the operation that was being followed has ended, if it has. */
export function endingOf(before: SetStatus | undefined, after: SetStatus | undefined): 'done' | 'failed' | undefined {
  const followed = before?.operation;
  const last = after?.lastOperation;
  // One that began and ended between two reports counts too.
  if (before && last && last.id !== before.lastOperation?.id && after.operation?.state !== 'running') {
    return last.state === 'failed' ? 'failed' : 'done';
  }
  if (followed?.state !== 'running' || after?.operation?.state === 'running') return undefined;
  return after?.operation && after.operation.state !== 'unfinished' ? 'done' : 'failed';
}
