import { currentRun, followRun, lastRun, proposalOf, type Followed } from '../engine/detached/follow.ts';
import type { Cluster } from '../kube/cluster.ts';
import { EXIT, Problem } from '../model/problem.ts';
import { describeWorkload } from '../model/workload.ts';
import { openOutput } from '../output/terminal/open.ts';
import type { StatusFormat } from '../output/terminal/status/print.ts';
import { openWatcher, type Watcher } from '../output/terminal/status/watch.ts';
import { endingOf, followReports } from '../status/follow.ts';
import type { Scope } from '../status/inventory/survey.ts';
import type { StatusReport } from '../status/report.ts';
import type { Input } from './command.ts';
import { requireReported } from './find-set.ts';
import { rolesFor, type AddRoles } from './status-app.ts';

/** Shows reports until `codeAt` gives an exit code. */
async function watchReports(
  cluster: Cluster,
  scope: Scope,
  { format, signal, addRoles }: { format: StatusFormat; signal: AbortSignal; addRoles: AddRoles },
  codeAt: (before: StatusReport | undefined, report: StatusReport) => Promise<number | undefined>,
): Promise<number> {
  let watcher: Watcher | undefined;
  let before: StatusReport | undefined;
  try {
    for await (const plain of followReports(cluster, scope, signal)) {
      const report = await addRoles(plain);
      if (!watcher) await requireReported(cluster, report);
      watcher ??= await openWatcher(report, format);
      await watcher.show(report);
      const code = scope.name === undefined ? undefined : await codeAt(before, report);
      if (code !== undefined) return code;
      before = report;
    }
    return EXIT.interrupted;
  } finally {
    await watcher?.close();
  }
}

/** Shows a detached run as if it were running on this machine, and returns its exit code. */
async function watchRun(cluster: Cluster, run: Followed, signal: AbortSignal): Promise<number> {
  const output = openOutput('text');
  const follower = await output.follow(proposalOf(run), run.own);
  const { result, code } = await followRun(cluster, run, follower.emit, signal).finally(() => follower.stop());
  output.finish(result);
  return code;
}

async function detachedRun(cluster: Cluster, input: Input): Promise<Followed | undefined> {
  if (input.name === undefined) return undefined;
  const set = { namespace: cluster.namespace, name: input.name };
  if (!input.has('last-run')) return currentRun(cluster, set);
  const run = await lastRun(cluster, set);
  if (run) return run;
  throw new Problem('usage', `There is no record of a --detach run for ${describeWorkload(set.name, set.namespace)}.`, {
    id: 'no-run',
  });
}

export async function watch(cluster: Cluster, input: Input, scope: Scope, format: StatusFormat): Promise<number> {
  const stop = new AbortController();
  const { signal } = stop;
  const quit = (): void => {
    stop.abort();
    cluster.close();
  };
  process.on('SIGINT', quit).on('SIGTERM', quit).on('SIGHUP', quit);
  process.stdout.on('error', quit);
  try {
    const addRoles = await rolesFor(cluster, input);
    let run = await detachedRun(cluster, input);
    if (run && format === 'normal') return await watchRun(cluster, run, signal);
    let ended: Promise<{ code: number }> | undefined;
    let isOver = false;
    return await watchReports(cluster, scope, { format, signal, addRoles }, async (before, report) => {
      const ending = endingOf(before?.statefulSets[0], report.statefulSets[0]);
      // While a runner's pod is being replaced the operation looks dead, so rely on the runner's own report.
      if (!run && report.statefulSets[0]?.operation?.holder) run = await detachedRun(cluster, input);
      if (!run) return ending && EXIT[ending];
      ended ??= followRun(cluster, run, () => {}, signal);
      void ended.catch(() => {}).then(() => (isOver = true));
      return isOver || run.own.ending ? (await ended).code : undefined;
    });
  } catch (error) {
    if (signal.aborted) return EXIT.interrupted;
    throw error;
  } finally {
    stop.abort();
  }
}
