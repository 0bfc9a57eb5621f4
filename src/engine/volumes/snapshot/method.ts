import { volumesOf, type ReplicaPlan } from '../../../model/plan.ts';
import { isUsable } from '../../../model/volume-snapshots.ts';
import type { Run } from '../../context/run.ts';
import type { VolumeMethod } from '../method.ts';
import { FROM_STAGING } from '../staging/hand-over.ts';
import { restoreFromFinalSnapshots } from './final.ts';
import { awaitGrown, awaitResizer, forgetGrowth } from './growth.ts';
import { discardRestored, ensureSnapshottedAhead, movedSwapsOf } from './prepare.ts';
import { ownSnapshots, removeSnapshots } from './take.ts';

/**
 * A restored volume is out of date once the replica has run again. Ready snapshots are kept: they make the next one
 * faster.
 */
async function discardAttempt(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of movedSwapsOf(run, replica)) {
    await discardRestored(run, replica.name, swap);
    await removeSnapshots(
      run,
      (await ownSnapshots(run, swap.plan.claim)).filter((each) => !isUsable(each)),
    );
  }
}

/** The provider takes a snapshot once the replica has stopped, and makes the new volume from it. */
export const snapshot: VolumeMethod = {
  ...FROM_STAGING,
  prepare: ensureSnapshottedAhead,
  whileStopped: restoreFromFinalSnapshots,
  afterSwap: awaitResizer,
  afterStart: awaitGrown,
  async afterRelease(run, replica) {
    for (const { record } of movedSwapsOf(run, replica))
      if (record.newVolume) await forgetGrowth(run, record.newVolume);
  },
  afterRestore: discardAttempt,
  discard: discardAttempt,
  async cleanUp(run) {
    if (volumesOf(run.operation.plan).some(({ action }) => action === 'snapshot'))
      await removeSnapshots(run, await ownSnapshots(run));
  },
};
