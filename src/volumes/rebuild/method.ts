import { readClaim } from '../../inventory/read.ts';
import { swapsOf } from '../../journal/progress.ts';
import type { VolumeMethod } from '../method.ts';
import { ensureSucceeded } from '../retain.ts';

/** The claim is made again with no volume, so the provisioner gives it an empty one. */
export const rebuild: VolumeMethod = {
  async afterRelease(run, replica) {
    for (const { plan, record } of swapsOf(run.operation, replica)) {
      if (plan.action !== 'rebuild') continue;
      record.newVolume = (await readClaim(run, plan.claim))?.spec.volumeName;
      await ensureSucceeded(run, record.oldVolume, plan.claim, record.newVolume);
    }
  },
};
