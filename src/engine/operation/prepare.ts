import { awaitingTurn } from '../../journal/progress.ts';
import { readPod } from '../../kube/read.ts';
import { inParallel } from '../../model/concurrency.ts';
import { withOverrides } from '../../planning/plan/checks/all.ts';
import { DONE, type Run } from '../context/run.ts';
import { unlessUnwanted } from '../replica/scaled-away.ts';
import { estimateOutage } from '../replica/steps/estimate.ts';
import { recordClaims } from '../replica/steps/swap.ts';
import { TEMPORARY } from '../temporary/list.ts';
import { emptyVolumeFindings } from '../volumes/copy/empty.ts';
import { adoptGrowth } from '../volumes/growth.ts';
import type { PrepareDepth } from '../volumes/method.ts';
import { needsPreparing, prepareVolumes } from '../volumes/methods.ts';
import { Queue } from './queue.ts';

/**
 * Copies all volumes before any replica stops, so that data that doesn't fit or an image that can't be pulled causes no
 * downtime.
 */
export async function prepareAll(run: Run, depth: PrepareDepth): Promise<void> {
  const queue = new Queue(run);
  await queue.skipUnwanted();
  for (const replica of awaitingTurn(run.operation)) await adoptGrowth(run, replica);
  const replicas = awaitingTurn(run.operation).filter(needsPreparing);
  if (replicas.length === 0) return;
  for (const replica of replicas) await recordClaims(run, replica);
  await run.save();

  const failure = new AbortController();
  const together = run.stoppedBy(failure.signal);
  await inParallel(replicas, run.settings.parallel, async (replica) => {
    try {
      const prepared = prepareVolumes(together, replica, depth).then((time) => estimateOutage(together, replica, time));
      await unlessUnwanted(run, replica, prepared);
    } catch (error) {
      failure.abort(error);
      throw error;
    }
  });
  // A mover that is left on a deleted PVC would keep it Terminating.
  await queue.skipUnwanted();
  // These findings would make a turn fail. With --prepare, warn now, before the change window.
  for (const replica of run.settings.prepare ? replicas : []) {
    for (const finding of withOverrides(
      emptyVolumeFindings(run, replica, await readPod(run, replica.name)),
      run.settings.accept,
    ))
      run.emit({ type: 'finding', finding: { ...finding, severity: 'warning' } });
  }
}

/** How often lost movers are replaced during the wait, so that the copies are ready when the change window opens. */
const CHECK_MOVERS_EVERY_MS = 5 * 60_000;

/** Waits until `--start-at`, and keeps the copies up to date meanwhile. */
export async function awaitWindow(run: Run): Promise<void> {
  const { startAt = 0 } = run.settings;
  while (Date.now() < startAt) {
    await TEMPORARY.guard.apply(run);
    await prepareAll(run, 'once');
    const until = Math.min(startAt, Date.now() + CHECK_MOVERS_EVERY_MS);
    const wait = { reason: `--start-at ${new Date(startAt).toISOString().replace(/\.\d+/, '')}`, endsAt: startAt };
    await run.until(undefined, async () => (Date.now() >= until ? DONE : { wait, progress: Date.now() }));
  }
}
