import { readClaim } from '../inventory/read.ts';
import { awaitingTurn } from '../journal/progress.ts';
import { inParallel } from '../model/concurrency.ts';
import { bytesOf } from '../model/quantity.ts';
import { requestOf } from '../model/replicas.ts';
import { getsFreshVolume } from '../plan/plan.ts';
import { shapeOf } from '../plan/volumes.ts';
import { estimateOutage } from '../replica/steps/estimate.ts';
import { recordClaims } from '../replica/steps/swap.ts';
import type { Run } from '../run/run.ts';
import { growStaging } from '../volumes/copy/grow.ts';
import type { Depth } from '../volumes/method.ts';
import { needsPreparing, prepareVolumes } from '../volumes/methods.ts';

/** A claim that has been grown since the plan was made, as in an emergency, must not come out of the copy smaller. */
async function adoptGrowth(run: Run): Promise<void> {
  const { plan } = run.operation;
  for (const replica of awaitingTurn(run.operation)) {
    for (const volume of replica.volumes.filter(getsFreshVolume)) {
      const claim = await readClaim(run, volume.claim);
      if (!claim || requestOf(claim) <= bytesOf(volume.from.size)) continue;
      const { size } = shapeOf(claim);
      if (bytesOf(size) > bytesOf(volume.to.size)) {
        volume.to = { ...volume.to, size };
        run.emit({ type: 'note', message: `${volume.claim} has grown to ${size}, so its new volume does too` });
        if (volume.action === 'copy') await growStaging(run, replica, volume);
      }
      volume.from = { ...volume.from, size };
      const template = plan.template?.claims.find((each) => each.template === volume.template);
      const setsSize = template && template.from.size !== template.to.size;
      if (setsSize && bytesOf(size) > bytesOf(template.to.size)) template.to = { ...template.to, size };
    }
  }
}

/** Every warm copy, before any replica stops: data that won't fit, or an image that won't pull, costs no downtime. */
export async function prepareAll(run: Run, depth: Depth): Promise<void> {
  await adoptGrowth(run);
  const replicas = awaitingTurn(run.operation).filter(needsPreparing);
  if (replicas.length === 0) return;
  for (const replica of replicas) await recordClaims(run, replica);
  await run.save();

  const failure = new AbortController();
  const together = run.stoppedBy(failure.signal);
  await inParallel(replicas, run.settings.parallel, async (replica) => {
    try {
      await estimateOutage(together, replica, await prepareVolumes(together, replica, depth));
    } catch (error) {
      failure.abort(error);
      throw error;
    }
  });
}
