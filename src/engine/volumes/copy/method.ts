import { swapsOf } from '../../../journal/progress.ts';
import type { VolumePlan } from '../../../model/plan.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import type { VolumeMethod } from '../method.ts';
import { discardStaged } from '../staging/discard.ts';
import { FROM_STAGING } from '../staging/hand-over.ts';
import { ensureFinalCopy } from './final.ts';
import { finishGivingBack, giveBack } from './give-back.ts';
import { ensureKeeper, removeKeeper } from './keeper.ts';
import { ensureCopiedAhead } from './prepare.ts';
import { removeCopyAccess, removeMovers } from './remove.ts';
import { ensureStagedAgain } from './staging.ts';

/** A mover on an unreachable node stays Terminating for ever, so the wait is limited. */
const MOVER_EXIT_SECONDS = 30;

/** Movers copy the data to a new volume while the replica runs, and then copy the changes after it has stopped. */
export const copy: VolumeMethod = {
  ...FROM_STAGING,
  async prepare(run, replica, depth) {
    await finishGivingBack(run, replica);
    return ensureCopiedAhead(run, replica, depth);
  },
  async staysAttached(run, replica) {
    const kept = await ensureKeeper(run, replica, { dryRun: true });
    const isKept = ({ action, claim }: VolumePlan): boolean =>
      kept.includes(action === 'copy' ? stagingClaimName(run.operation.id, claim) : claim);
    return replica.volumes.filter(isKept).map(({ claim }) => claim);
  },
  beforeStop: async (run, replica) => void (await ensureKeeper(run, replica)),
  whileStopped: ensureFinalCopy,
  beforeSwap: removeMovers,
  afterHold: removeKeeper,
  async afterRestore(run, replica) {
    await unlessItTimesOut(removeMovers(run.uninterruptible(MOVER_EXIT_SECONDS), replica));
    await ensureStagedAgain(run, replica);
  },
  async discard(run, replica) {
    const copies = swapsOf(run.operation, replica).filter(({ plan }) => plan.action === 'copy');
    if (copies.length === 0) return;
    await removeMovers(run, replica);
    await giveBack(run, replica, copies);
    for (const swap of copies) await discardStaged(run, replica.name, swap);
  },
  cleanUp: removeCopyAccess,
};
