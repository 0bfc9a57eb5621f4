import { volumesOf, type ReplicaPlan } from '../../../model/plan.ts';
import { isUsable } from '../../../model/volume-snapshots.ts';
import type { Run } from '../../context/run.ts';
import type { VolumeMethod } from '../method.ts';
import { discardStaged } from '../staging/discard.ts';
import { FROM_STAGING } from '../staging/hand-over.ts';
import { ensureRestoredAnew } from './final.ts';
import { awaitGrown, awaitResizer, forgetGrowth } from './growth.ts';
import { ensurePrepared, movedSwapsOf } from './prepare.ts';
import { ownSnapshots, removeSnapshots } from './take.ts';

/** What was restored is out of date once the replica has run again. A ready snapshot still shortens the next try. */
async function discardTry(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of movedSwapsOf(run, replica)) {
    await discardStaged(run, replica.name, swap);
    await removeSnapshots(
      run,
      (await ownSnapshots(run, swap.plan.claim)).filter((each) => !isUsable(each)),
    );
  }
}

/** The provider takes a snapshot once the replica has stopped, and makes the new volume from it. */
export const snapshot: VolumeMethod = {
  ...FROM_STAGING,
  prepare: ensurePrepared,
  whileStopped: ensureRestoredAnew,
  afterSwap: awaitResizer,
  afterStart: awaitGrown,
  async afterRelease(run, replica) {
    for (const { record } of movedSwapsOf(run, replica))
      if (record.newVolume) await forgetGrowth(run, record.newVolume);
  },
  afterRestore: discardTry,
  discard: discardTry,
  async cleanUp(run) {
    if (volumesOf(run.operation.plan).some(({ action }) => action === 'snapshot'))
      await removeSnapshots(run, await ownSnapshots(run));
  },
};
