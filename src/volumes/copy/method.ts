import { CLAIMS } from '../../cluster/kinds.ts';
import { readClaim } from '../../inventory/read.ts';
import { Problem } from '../../model/problem.ts';
import { stagingClaimName } from '../../mover/staging-claim.ts';
import type { VolumePlan } from '../../plan/plan.ts';
import { unlessItTimesOut } from '../../run/waiting.ts';
import type { VolumeMethod } from '../method.ts';
import { ensureRetained } from '../retain.ts';
import { ensureFinalCopy } from './final.ts';
import { discardCopies, ensureStagedAgain } from './give-up.ts';
import { ensureKeeper, removeKeeper } from './keeper.ts';
import { ensurePrepared } from './prepare.ts';
import { removeCopyAccess, removeMovers } from './remove.ts';

/** A mover on a lost node never goes. */
const MOVER_EXIT_SECONDS = 30;

/** Movers copy the data to a new volume, ahead of time, and what has changed once the replica has stopped. */
export const copy: VolumeMethod = {
  prepare: ensurePrepared,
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
  standInClaim: (run, claimName) => stagingClaimName(run.operation.id, claimName),

  async target(run, { plan, record }) {
    if (!record.newVolume) throw new Problem('failed', `${plan.claim} has no new volume yet.`);
    const staging = await readClaim(run, stagingClaimName(run.operation.id, plan.claim));
    if (staging?.spec.volumeName && !staging.metadata.deletionTimestamp) {
      await ensureRetained(run, staging.spec.volumeName, plan.claim, staging);
      await run.cluster.remove(CLAIMS, staging.metadata, { uid: staging.metadata.uid });
    }
    return record.newVolume;
  },

  async afterRestore(run, replica) {
    await unlessItTimesOut(removeMovers(run.uninterruptible(MOVER_EXIT_SECONDS), replica));
    await ensureStagedAgain(run, replica);
  },
  discard: discardCopies,
  cleanUp: removeCopyAccess,
};
