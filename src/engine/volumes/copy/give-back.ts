import { swapsOf, type Swap } from '../../../journal/progress.ts';
import { VOLUMES } from '../../../kube/kinds.ts';
import { readClaim } from '../../../kube/read.ts';
import { EPOCH, FORMER_POLICY, KEPT_LABEL, NUDGE, OWNER, RETURNING, SPARED } from '../../../model/marks.ts';
import type { Claim, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { describeStorage, isProvisioned, overlapping } from '../../../model/storage.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { isBoundTo, withoutOwnerMarks } from '../retain.ts';
import { isOriginalInService, removeStagingClaim } from '../staging/discard.ts';
import { ensureSpared } from '../staging/spare.ts';
import { removeMovers } from './remove.ts';
import { wipe } from './wipe.ts';

// No provisioner deletes a hand-made volume, so one that a copy took is made free again. In order: it is wiped, it is
// labelled, the journal forgets it, the staging claim goes, and it is offered. Once it has the label, that is finished
// before any mover runs again, so the label always means that none of our bytes are on it.

const stagingNameOf = (run: Run, { plan }: Swap): string => stagingClaimName(run.operation.id, plan.claim);

/** Whether the staging claim has taken it, and nothing says that it may hold data that is needed. */
function isTaken(run: Run, swap: Swap, volume: Volume): boolean {
  const { metadata, spec } = volume;
  const offLimits = metadata.labels?.[KEPT_LABEL] ?? metadata.annotations?.[SPARED] ?? metadata.deletionTimestamp;
  const isClaimed = spec.claimRef?.namespace === run.namespace && spec.claimRef.name === stagingNameOf(run, swap);
  return isClaimed && !isProvisioned(volume) && offLimits === undefined;
}

/** False if it can't be wiped. It is spared then, so that the operation can still be ended (rule 10). */
async function tryWipe(run: Run, replica: ReplicaPlan, swap: Swap, staging: Claim, volume: Volume): Promise<boolean> {
  const { plan, record } = swap;
  if (plan.action !== 'copy') return false;
  let failure: Problem | undefined;
  try {
    await wipe(run, replica, { volume: plan, swap: record, claim: record.claim, staging }, volume);
  } catch (error) {
    if (!(error instanceof Problem) || error.kind !== 'failed') throw error;
    failure = error;
  }
  await removeMovers(run, replica);
  if (!failure) return true;
  await ensureSpared(run, volume);
  const message = `${describeStorage(volume)} is not offered again, since our copy of ${plan.claim} may still be on it: ${failure.details.clusterSaid ?? failure.message}`;
  const fix = 'Empty it, and then remove its spec.claimRef.';
  run.emit({ type: 'finding', finding: { id: 'volume-not-returned', severity: 'warning', message, fix } });
  return false;
}

/** Whether none of our bytes are on the staging claim's volume, if need be once it has been wiped. */
async function ensureClean(
  run: Run,
  replica: ReplicaPlan,
  swap: Swap,
  staging: Claim,
  volume: Volume,
): Promise<boolean> {
  const { name, annotations = {} } = volume.metadata;
  // No mover writes to a volume before the journal names it (rule 8).
  if (name !== swap.record.newVolume) return annotations[OWNER] === undefined && !run.operation.fromFormat1;
  if (!swap.record.emptyOn || staging.spec.volumeName !== name) return false;
  if (staging.metadata.deletionTimestamp || !(await isOriginalInService(run, swap))) return false;
  if (overlapping(volume, await run.cluster.list(VOLUMES)).length > 0) return false;
  return tryWipe(run, replica, swap, staging, volume);
}

/** Under any other policy than Retain, the deletion of the claim would act on the volume. */
const labelledForReturn = ({ metadata: { annotations = {} }, spec }: Volume): object => ({
  metadata: {
    labels: { [RETURNING]: annotations[FORMER_POLICY] ?? spec.persistentVolumeReclaimPolicy },
    annotations: withoutOwnerMarks.annotations,
  },
  spec: { persistentVolumeReclaimPolicy: 'Retain' },
});

const offered = ({ metadata: { labels = {} } }: Volume): object => ({
  metadata: { labels: { [RETURNING]: null }, annotations: { [EPOCH]: null, [NUDGE]: null } },
  spec: { claimRef: null, persistentVolumeReclaimPolicy: labels[RETURNING] },
});

async function offer(run: Run, replica: ReplicaPlan, swap: Swap, volume: Volume): Promise<void> {
  const { name } = volume.metadata;
  // A journal that named a free volume would count as corrupt.
  if (swap.record.newVolume === name) {
    swap.record.newVolume = undefined;
    await run.save();
  }
  await removeMovers(run, replica);
  const staging = await readClaim(run, stagingNameOf(run, swap));
  if (staging && isBoundTo(volume, staging)) await removeStagingClaim(run, replica.name, staging);
  // Until the binder has seen the claim go, it would bind the volume to it again.
  await run.until(replica.name, async () => {
    const found = await run.update(VOLUMES, { name }, (each) =>
      isTaken(run, swap, each) && each.status?.phase === 'Released' ? offered(each) : undefined,
    );
    return found && isTaken(run, swap, found) ? waitFor(`${name} to be released`) : DONE;
  });
  run.emit({ type: 'note', message: `the hand-made volume ${name} is free again` });
}

/** Offers each volume that has been labelled for it, by this process or by one that has died. */
export async function finishGivingBack(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const volume of await run.cluster.list(VOLUMES, { labelSelector: RETURNING })) {
    const swap = swapsOf(run.operation, replica).find((each) => isTaken(run, each, volume));
    if (swap) await offer(run, replica, swap, volume);
  }
}

/** Makes the hand-made volumes that a replica's copies took as free and as empty as they were. No mover may be running. */
export async function giveBack(run: Run, replica: ReplicaPlan, copies: Swap[]): Promise<void> {
  const all = await run.cluster.list(VOLUMES);
  for (const swap of copies) {
    const staging = await readClaim(run, stagingNameOf(run, swap));
    const isDue = (volume: Volume): boolean =>
      isTaken(run, swap, volume) && isBoundTo(volume, staging) && !volume.metadata.labels?.[RETURNING];
    const volume = all.find(isDue);
    if (!staging || !volume || !(await ensureClean(run, replica, swap, staging, volume))) continue;
    await run.update(VOLUMES, volume.metadata, (found) => (isDue(found) ? labelledForReturn(found) : undefined));
  }
  await finishGivingBack(run, replica);
}
