import { readClaim } from '../inventory/read.ts';
import { recordOf, swapsOf } from '../journal/progress.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import { volumesOf } from '../plan/plan.ts';
import { ensureUnguarded } from '../temporary/autoscaler-guard.ts';
import { ensureUncordoned } from '../temporary/cordon.ts';
import { removeCopyAccess } from '../volumes/copy/remove.ts';
import { ensureHandedBack, ensureKept, ensureRetained, wasRetainedByHand } from '../volumes/retain.ts';
import { removeStamps } from '../volumes/stamps.ts';
import type { LiveRun } from './live-run.ts';

/** Gives each volume in service its proper reclaim policy. It comes last, since `Delete` is the dangerous one. */
async function handVolumesBack(run: LiveRun): Promise<void> {
  await inParallel(run.operation.plan.replicas, REQUESTS_AT_ONCE, async (replica) => {
    const isDone = recordOf(run.operation, replica).stage === 'done';
    for (const { plan, record } of swapsOf(run.operation, replica)) {
      if (!isDone) {
        await ensureHandedBack(run, record.oldVolume, plan.claim);
        if (plan.action === 'revert') await ensureKept(run, plan.volume, plan.claim);
      } else if (record.newVolume) {
        const byHand = await wasRetainedByHand(run, record.oldVolume);
        const claim = byHand && plan.action === 'rebuild' ? await readClaim(run, plan.claim) : undefined;
        if (claim?.spec.volumeName === record.newVolume) await ensureRetained(run, record.newVolume, plan.claim, claim);
        await ensureHandedBack(run, record.newVolume, plan.claim, byHand ? 'Retain' : undefined);
      }
    }
  });
}

/** Puts back all that was changed only for the run. */
export async function tidy(run: LiveRun): Promise<void> {
  await ensureUncordoned(run);
  await ensureUnguarded(run);
  if (volumesOf(run.operation.plan).some(({ action }) => action === 'copy')) await removeCopyAccess(run);
  await removeStamps(run);
  await handVolumesBack(run);
}
