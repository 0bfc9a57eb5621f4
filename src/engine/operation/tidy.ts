import { hasMoved, recordOf, swapsOf } from '../../journal/progress.ts';
import { readClaim } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Run } from '../context/run.ts';
import { revertTemporary } from '../temporary/list.ts';
import { removeSteeringPods } from '../temporary/steering-pods.ts';
import { restoreAllManagers } from '../volumes/field-managers.ts';
import { everyMethod } from '../volumes/methods.ts';
import { ensureHandedBack, ensureRetained, wasRetained } from '../volumes/retain.ts';
import { discardUnreadyBackups } from '../volumes/snapshot/backups.ts';
import { removeStamps } from '../volumes/stamps.ts';

/** Gives each volume in service its proper reclaim policy. It comes last, since `Delete` is the dangerous one. */
async function handVolumesBack(run: Run): Promise<void> {
  await inParallel(run.operation.plan.replicas, REQUESTS_AT_ONCE, async (replica) => {
    for (const { plan, record } of swapsOf(run.operation, replica)) {
      if (!hasMoved(recordOf(run.operation, replica))) {
        await ensureHandedBack(run, record.oldVolume, plan.claim);
      } else if (record.newVolume) {
        const keepsRetain = await wasRetained(run, record.oldVolume);
        const claim = keepsRetain ? await readClaim(run, plan.claim) : undefined;
        if (claim?.spec.volumeName === record.newVolume) await ensureRetained(run, record.newVolume, plan.claim, claim);
        await ensureHandedBack(run, record.newVolume, plan.claim, keepsRetain ? 'Retain' : undefined);
      }
    }
  });
}

/** Puts back what was changed on nodes and volumes for the run. A pin or a pause may have to outlast this. */
export async function tidy(run: Run): Promise<void> {
  await removeSteeringPods(run);
  await revertTemporary(run, ['cordon', 'guard']);
  await everyMethod(run, 'cleanUp');
  await discardUnreadyBackups(run);
  await removeStamps(run);
  await restoreAllManagers(run);
  await handVolumesBack(run);
}
