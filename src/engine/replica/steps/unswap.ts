import { swapsOf, type Swap } from '../../../journal/progress.ts';
import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import { readClaim } from '../../../kube/read.ts';
import { withoutFinalizers } from '../../../model/finalizers.ts';
import { HOLD } from '../../../model/marks.ts';
import type { Claim } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { oldClaimFor } from '../../../planning/preflight/rehearsal/swap-requests.ts';
import { refusalOfClaim } from '../../../planning/preflight/rehearsal/swap.ts';
import type { Run } from '../../context/run.ts';
import { METHODS } from '../../volumes/methods.ts';
import { ensureBound, deletePvcKeepingVolume, ensureReserved, ensureSetAside } from '../../volumes/rebind.ts';
import { forgetNewVolume } from '../../volumes/stamps.ts';
import { rebindingOf } from './swap.ts';

const formerClaim = ({ record }: Swap): Claim => oldClaimFor(record.claim, record.oldVolume);

/** Why the API server would refuse to create these old PVCs again, or undefined. It sends dry runs. */
export async function refusalOfOldClaims(run: Run, swaps: Swap[]): Promise<string | undefined> {
  return (await Promise.all(swaps.map((swap) => refusalOfClaim(run.cluster, formerClaim(swap))))).find(Boolean);
}

/**
 * Makes sure that the replica's PVC can't bind to its new PV. A PV that may have been written to is kept, and never
 * reused.
 */
async function takeAway(run: Run, { plan, record }: Swap, state: 'untouched' | 'maybe-written'): Promise<void> {
  const name = record.newVolume;
  const volume = name === undefined ? undefined : await run.cluster.get(VOLUMES, { name });
  const standIn = METHODS[plan.action].standInClaim?.(run, plan.claim);
  if (!name || !volume || volume.metadata.deletionTimestamp) {
    record.newVolume = undefined;
  } else if (standIn && state === 'untouched') {
    await ensureReserved(run, name, plan.claim, { name: standIn });
  } else {
    await ensureSetAside(run, name, plan.claim);
    if (standIn) await forgetNewVolume(run, record);
  }
}

/** Deletes the replica's PVCs and unbinds the new PVs, so that no pod can start on them. */
export async function withdraw(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    const claim = await readClaim(run, swap.plan.claim);
    if (claim) await deletePvcKeepingVolume(run, claim, swap.plan.claim);
    await takeAway(run, swap, 'untouched');
  }
}

/**
 * For a replica whose PVCs someone has bound to their old PVs by hand. The new PVs may have been written to, so they
 * are kept.
 */
export async function keepNewVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) await takeAway(run, swap, 'maybe-written');
}

export async function ensureOnOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    await ensureBound(run, rebindingOf(run, replica, swap, formerClaim(swap)));
    await run.update(CLAIMS, swap.record.claim.metadata, (found) => withoutFinalizers(found, HOLD));
  }
}
