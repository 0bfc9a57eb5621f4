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
import { ensureBound, ensureCondemned, ensureReserved, ensureSetAside } from '../../volumes/rebind.ts';
import { forgetNewVolume } from '../../volumes/stamps.ts';
import { bindingOf } from './swap.ts';

const formerClaim = ({ record }: Swap): Claim => oldClaimFor(record.claim, record.oldVolume);

/** Why the cluster wouldn't let us make these swaps' old claims again, if it wouldn't. */
export async function refusalOfOldClaims(run: Run, swaps: Swap[]): Promise<string | undefined> {
  return (await Promise.all(swaps.map((swap) => refusalOfClaim(run.cluster, formerClaim(swap))))).find(Boolean);
}

/** Takes a new volume away from the replica's claim name. One that may have been written to is kept, for good. */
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

/** Takes the new volumes out of every pod's reach again. */
export async function withdraw(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    const claim = await readClaim(run, swap.plan.claim);
    if (claim) await ensureCondemned(run, claim, swap.plan.claim);
    await takeAway(run, swap, 'untouched');
  }
}

/** For a replica that someone has put back on its old volumes by hand. */
export async function setAside(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) await takeAway(run, swap, 'maybe-written');
}

export async function ensureOnOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    await ensureBound(run, bindingOf(run, replica, swap, formerClaim(swap)));
    await run.update(CLAIMS, swap.record.claim.metadata, (found) => withoutFinalizers(found, HOLD));
  }
}
