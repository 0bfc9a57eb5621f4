import { randomUUID } from 'node:crypto';
import { swapsOf, type Swap } from '../../../journal/progress.ts';
import { NODES, VOLUMES } from '../../../kube/kinds.ts';
import { readClaim, readPod } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import { EPOCH, FORMER_POLICY, KEPT_LABEL, NUDGE, OWNER, RETURNING, SPARED } from '../../../model/marks.ts';
import type { Claim, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isNodeReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { isStaticVolumeOf } from '../../../model/static-volumes.ts';
import { describeStorage, overlapping } from '../../../model/storage.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { canMount } from '../../../planning/plan/placement/volumes.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { isBoundTo, withoutOwnerMarks } from '../retain.ts';
import { isOriginalInService, removeStagingClaim } from '../staging/discard.ts';
import type { CopyEndpoints } from '../staging/endpoints.ts';
import { protectFromDeletion } from '../staging/protect.ts';
import { readMovers, removeMovers } from './remove.ts';
import { MoverSupervisor } from './supervisor.ts';

// No provisioner deletes a statically provisioned PV, so one that an unused copy took is made Available again. The
// order is: wipe the PV, label it, remove it from the journal, delete the staging PVC, clear its claimRef. A labelled
// PV is always finished before any mover runs again, so the label always means that none of our data is on it.

/**
 * Erases the staging PVC's volume, and confirms that it is empty. The caller must be sure that it holds only our copy.
 */
async function wipe(run: Run, replica: ReplicaPlan, ends: CopyEndpoints, volume: Volume): Promise<void> {
  const [nodes, found] = await Promise.all([run.cluster.list(NODES), readPod(run, replica.name)]);
  const reaching = nodes.filter((node) => canMount(node, volume));
  const isPath = (volume.spec.local ?? volume.spec.hostPath) !== undefined;
  if (isPath && reaching.some(({ metadata }) => metadata.name !== ends.swap.emptyOn)) {
    throw new Problem('failed', 'Its path is on a node where it was not inspected, and may hold other files there.');
  }
  const near = reaching.filter(isNodeReady);
  const node = (named(near, replica.to?.node) ?? named(near, found?.spec.nodeName) ?? near[0])?.metadata.name;
  if (!node) throw new Problem('failed', 'No Ready node can mount it.');
  const route = { pod: found?.metadata.deletionTimestamp ? undefined : found, source: node, target: node };
  const supervisor = new MoverSupervisor(run, replica, { kind: 'wipe', token: randomUUID() });

  await run.until(replica.name, async () => {
    const movers = await readMovers(run, ends.volume.claim);
    const state = await supervisor.advance(ends, route, movers);
    if ('wait' in state) return state;
    const left = 'report' in state ? state.report.found : undefined;
    if (left?.kind === 'nothing') return DONE;
    if (left) throw new Problem('failed', `It still holds ${left.description}.`);
    return {
      ...waitFor(`the copy to be erased from PV ${volume.metadata.name}`),
      progress: 'report' in state ? String(state.report.bytesDone) : undefined,
    };
  });
}

const stagingNameOf = (run: Run, { plan }: Swap): string => stagingClaimName(run.operation.id, plan.claim);

/**
 * Whether this statically provisioned PV is bound to the staging PVC, and nothing marks it as holding data that is
 * needed.
 */
function isTaken(run: Run, swap: Swap, volume: Volume): boolean {
  const { metadata } = volume;
  const protectedBy = metadata.labels?.[KEPT_LABEL] ?? metadata.annotations?.[SPARED] ?? metadata.deletionTimestamp;
  return isStaticVolumeOf(volume, run.namespace, stagingNameOf(run, swap)) && protectedBy === undefined;
}

/** Returns false if the PV can't be wiped. It is then set to Retain and left, so that the operation can still end. */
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
  await protectFromDeletion(run, volume);
  const message = `${describeStorage(volume)} is not made Available again, since the copy of ${plan.claim} may still be on it: ${failure.details.clusterSaid ?? failure.message}`;
  const fix = 'Empty it, and then remove its spec.claimRef.';
  run.emit({ type: 'finding', finding: { id: 'volume-not-returned', severity: 'warning', message, fix } });
  return false;
}

/** Wipes the staging PVC's volume if necessary. Returns whether it is now free of our data. */
async function ensureClean(
  run: Run,
  replica: ReplicaPlan,
  swap: Swap,
  staging: Claim,
  volume: Volume,
): Promise<boolean> {
  const { name, annotations = {} } = volume.metadata;
  // No mover writes to a PV before the journal records it.
  if (name !== swap.record.newVolume) return annotations[OWNER] === undefined && !run.operation.fromFormat1;
  if (!swap.record.emptyOn || staging.spec.volumeName !== name) return false;
  if (staging.metadata.deletionTimestamp || !(await isOriginalInService(run, swap))) return false;
  if (overlapping(volume, await run.cluster.list(VOLUMES)).length > 0) return false;
  return tryWipe(run, replica, swap, staging, volume);
}

/** Sets Retain, because with any other reclaim policy, deleting the PVC would delete or recycle the PV. */
const labelledForReturn = ({ metadata: { annotations = {} }, spec }: Volume): object => ({
  metadata: {
    labels: { [RETURNING]: annotations[FORMER_POLICY] ?? spec.persistentVolumeReclaimPolicy },
    annotations: withoutOwnerMarks.annotations,
  },
  spec: { persistentVolumeReclaimPolicy: 'Retain' },
});

const availablePatch = ({ metadata: { labels = {} } }: Volume): object => ({
  metadata: { labels: { [RETURNING]: null }, annotations: { [EPOCH]: null, [NUDGE]: null } },
  spec: { claimRef: null, persistentVolumeReclaimPolicy: labels[RETURNING] },
});

async function makeAvailable(run: Run, replica: ReplicaPlan, swap: Swap, volume: Volume): Promise<void> {
  const { name } = volume.metadata;
  // A journal that records an Available PV would be refused as corrupt.
  if (swap.record.newVolume === name) {
    swap.record.newVolume = undefined;
    await run.save();
  }
  await removeMovers(run, replica);
  const staging = await readClaim(run, stagingNameOf(run, swap));
  if (staging && isBoundTo(volume, staging)) await removeStagingClaim(run, replica.name, staging);
  // Wait for Released: until the PV controller has seen the PVC's deletion, it would bind the PV to it again.
  await run.until(replica.name, async () => {
    const found = await run.update(VOLUMES, { name }, (each) =>
      isTaken(run, swap, each) && each.status?.phase === 'Released' ? availablePatch(each) : undefined,
    );
    return found && isTaken(run, swap, found) ? waitFor(`${name} to be released`) : DONE;
  });
  run.emit({ type: 'note', message: `the statically provisioned PV ${name} is Available again` });
}

/** Makes each PV Available that this process, or an interrupted one, has labelled for that. */
export async function finishGivingBack(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const volume of await run.cluster.list(VOLUMES, { labelSelector: RETURNING })) {
    const swap = swapsOf(run.operation, replica).find((each) => isTaken(run, each, volume));
    if (swap) await makeAvailable(run, replica, swap, volume);
  }
}

/**
 * Makes the statically provisioned PVs that a replica's copies took empty and Available again. No mover may be running.
 */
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
