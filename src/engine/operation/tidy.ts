import { hasMoved, recordOf, swapsOf } from '../../journal/progress.ts';
import { readClaim } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Run } from '../context/run.ts';
import { revertTemporary } from '../temporary/list.ts';
import { removeSteeringPods } from '../temporary/steering-pods.ts';
import { restoreAllManagers } from '../volumes/field-managers.ts';
import { everyMethod } from '../volumes/methods.ts';
import { settleRenames } from '../volumes/rename.ts';
import { restoreReclaimPolicy, ensureRetained, wasRetained } from '../volumes/retain.ts';
import { discardUnreadyBackups } from '../volumes/snapshot/backups.ts';
import { removeStamps } from '../volumes/stamps.ts';

/** Restores the reclaim policy of each PV in use. This comes last, because with `Delete` a mistake destroys data. */
async function restoreReclaimPolicies(run: Run): Promise<void> {
  await inParallel(run.operation.plan.replicas, REQUESTS_AT_ONCE, async (replica) => {
    for (const { plan, record } of swapsOf(run.operation, replica)) {
      if (!hasMoved(recordOf(run.operation, replica))) {
        await restoreReclaimPolicy(run, record.oldVolume, plan.claim);
      } else if (record.newVolume) {
        const keepsRetain = await wasRetained(run, record.oldVolume);
        const claim = keepsRetain ? await readClaim(run, plan.claim) : undefined;
        if (claim?.spec.volumeName === record.newVolume) await ensureRetained(run, record.newVolume, plan.claim, claim);
        await restoreReclaimPolicy(run, record.newVolume, plan.claim, keepsRetain ? 'Retain' : undefined);
      }
    }
  });
}

/**
 * Reverts the run's temporary changes to nodes, PVCs and PVs. A --pin or an operator's pause may have to stay, so they
 * are not reverted here.
 */
export async function tidy(run: Run): Promise<void> {
  await removeSteeringPods(run);
  await revertTemporary(run, ['cordon', 'guard']);
  await everyMethod(run, 'cleanUp');
  await discardUnreadyBackups(run);
  await settleRenames(run);
  await removeStamps(run);
  await restoreAllManagers(run);
  await restoreReclaimPolicies(run);
}
