import { randomUUID } from 'node:crypto';
import { isApiError } from '../../cluster/cluster.ts';
import { CLAIMS, QUOTAS, VOLUMES } from '../../cluster/kinds.ts';
import { readClaim, unlessForbidden } from '../../inventory/read.ts';
import { recordOf, swapsOf, type Swap } from '../../journal/progress.ts';
import { successorClaim } from '../../model/claim-manifest.ts';
import { withoutFinalizers } from '../../model/finalizers.ts';
import { HOLD } from '../../model/marks.ts';
import type { Claim } from '../../model/objects.ts';
import { bytesOf } from '../../model/quantity.ts';
import { classOf, requestOf } from '../../model/replicas.ts';
import { stagingClaimName } from '../../mover/staging-claim.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { ensureBound, ensureCondemned, ensureReserved } from '../../volumes/rebind.ts';
import { ensureKept } from '../../volumes/retain.ts';
import { withoutStamps } from '../../volumes/stamps.ts';
import { isHoldIntact } from './hold.ts';
import { claimSharer } from './peers.ts';
import { bindingOf, wasPutBackByHand } from './swap.ts';

function formerClaim({ record: { claim, oldVolume } }: Swap): Claim {
  const attributesClass = claim.spec.volumeAttributesClassName;
  return successorClaim(claim, { storageClass: classOf(claim), attributesClass, volume: oldVolume });
}

/** A class is often left because a policy or a quota has retired it. Its claims can't be made again then. */
async function wouldBeAdmitted(run: Run, claim: Claim): Promise<boolean> {
  try {
    await run.cluster.create(CLAIMS, claim, { dryRun: true });
    return true;
  } catch (error) {
    if (!isApiError(error)) throw error;
    if (!/exceeded quota/.test(error.message)) return error.code === 409;
  }
  // The quota may only be counting a claim that is about to go.
  const prefix = `${classOf(claim)}.storageclass.storage.k8s.io`;
  const quotas = (await unlessForbidden(run.cluster.list(QUOTAS, { namespace: run.namespace }))) ?? [];
  const needs = { [`${prefix}/persistentvolumeclaims`]: 1n, [`${prefix}/requests.storage`]: requestOf(claim) };
  return quotas.every(({ spec, status }) =>
    Object.entries(needs).every(([key, amount]) => {
      const hard = spec?.hard?.[key];
      return hard === undefined || (bytesOf(hard) >= amount && bytesOf(hard) >= bytesOf(status?.used?.[key]));
    }),
  );
}

/** Whether a seal that was begun can still be taken back: each claim that it has condemned could be made again. */
export async function canLeaveSeal(run: Run, replica: ReplicaPlan): Promise<boolean> {
  for (const swap of swapsOf(run.operation, replica)) {
    const isCondemned = (await readClaim(run, swap.plan.claim))?.metadata.deletionTimestamp !== undefined;
    if (isCondemned && !(await wouldBeAdmitted(run, formerClaim(swap)))) return false;
  }
  return true;
}

/** Takes a new volume away from the replica's claim name. One that may have been written to is kept, for good. */
async function withdraw(run: Run, { plan, record }: Swap, state: 'untouched' | 'maybe-written'): Promise<void> {
  const name = record.newVolume;
  const volume = name === undefined ? undefined : await run.cluster.get(VOLUMES, { name });
  if (!name || !volume || volume.metadata.deletionTimestamp) {
    record.newVolume = undefined;
  } else if (plan.action === 'copy' && state === 'untouched') {
    await ensureReserved(run, name, plan.claim, { name: stagingClaimName(run.operation.id, plan.claim) });
  } else {
    await ensureReserved(run, name, plan.claim, { name: plan.claim, uid: randomUUID() });
    await ensureKept(run, name, plan.claim);
    if (plan.action !== 'copy') return;
    // The journal is about to forget it, so nothing would tidy it later.
    await run.update(VOLUMES, { name }, withoutStamps);
    record.newVolume = undefined;
  }
}

async function unseal(run: Run, replica: ReplicaPlan): Promise<true> {
  Object.assign(recordOf(run.operation, replica), { sealed: false, escaped: undefined });
  await run.save();
  return true;
}

/** Takes the new volumes out of every pod's reach again. False if the replica has to stay on them. */
export async function tryUnseal(run: Run, replica: ReplicaPlan): Promise<boolean> {
  const record = recordOf(run.operation, replica);
  const swaps = swapsOf(run.operation, replica);
  if (!record.sealed) return true;
  if (await wasPutBackByHand(run, replica)) {
    for (const swap of swaps) await withdraw(run, swap, 'maybe-written');
    return unseal(run, replica);
  }

  const isUntouched = async (): Promise<boolean> =>
    !record.escaped && (await isHoldIntact(run, replica)) && !(await claimSharer(run, replica));
  const admitted = await Promise.all(swaps.map((swap) => wouldBeAdmitted(run, formerClaim(swap))));
  if (admitted.includes(false) || !(await isUntouched())) return false;
  for (const swap of swaps) {
    const claim = await readClaim(run, swap.plan.claim);
    if (claim) await ensureCondemned(run, claim, swap.plan.claim);
    await withdraw(run, swap, 'untouched');
  }
  return (await isUntouched()) && unseal(run, replica);
}

export async function ensureOnOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    await ensureBound(run, bindingOf(run, replica, swap, formerClaim(swap)));
    await run.update(CLAIMS, swap.record.claim.metadata, (found) => withoutFinalizers(found, HOLD));
  }
}
