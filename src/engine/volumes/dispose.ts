import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, SNAPSHOTS, VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn, readClaim } from '../../kube/read.ts';
import { LEFTOVER, NUDGE } from '../../model/marks.ts';
import type { Volume, VolumeSnapshot } from '../../model/objects.ts';
import { failedCheck } from '../../model/problem.ts';
import { named } from '../../model/snapshot.ts';
import type { Successions } from '../../model/succession.ts';
import { servesClaim } from '../../planning/commands/verify-journal.ts';
import { readHoldings } from '../../planning/inventory/namespace-resources.ts';
import { objectionTo, wasOrdered, type Disposal } from '../../planning/plan/cleanup.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { awaitDiskDeleted, leaked } from './disk-deletion.ts';
import { ensureKept, ensureRetained } from './retain.ts';

export type Chore = Pick<Run, 'cluster' | 'namespace' | 'name' | 'update' | 'until'> & { successions: Successions };

/** The plan may be minutes old by now. Resolves to the volume's version that passed. */
async function requireStillSafe(chore: Chore, disposal: Disposal): Promise<string | undefined> {
  const holdings = await readHoldings(chore);
  const current = named(holdings.volumes, disposal.volume?.metadata.name);
  const objection = objectionTo({ ...disposal, volume: current }, holdings);
  if (objection) throw failedCheck(objection, objection.message);
  return current?.metadata.resourceVersion;
}

/** The volume is kept first, so that a cleanup which dies here leaves it where the next one looks. */
async function deleteClaim(chore: Chore, replica: string, disposal: Disposal): Promise<void> {
  const { claimName, claim, volume } = disposal;
  if (!claim) return;
  await requireStillSafe(chore, disposal);
  if (volume) {
    await ensureRetained(chore, volume.metadata.name, claimName, claim);
    await ensureKept(chore, volume.metadata.name, claimName, LEFTOVER);
  }
  await chore.cluster.remove(CLAIMS, claim.metadata, { uid: claim.metadata.uid }).catch((error: unknown) => {
    if (!isApiError(error, 409)) throw error;
  });
  await chore.until(replica, async () => {
    const found = await readClaim(chore, claimName);
    return found?.metadata.uid === claim.metadata.uid
      ? waitFor(`${claimName} to go`, found?.metadata.finalizers?.join(', '))
      : DONE;
  });
}

/** Resolves once the policy is `Delete`, which is the driver's order to delete the disk. */
async function orderDeletion(chore: Chore, replica: string, disposal: Disposal, volume: Volume): Promise<void> {
  const { claimName, mayBeLast } = disposal;
  const { name } = volume.metadata;
  const isOrdered = ({ spec }: Volume): boolean => spec.persistentVolumeReclaimPolicy === 'Delete';
  await chore.until(replica, async () => {
    const found = await chore.cluster.get(VOLUMES, { name });
    if (found && isOrdered(found)) return DONE;
    if (!found || found.metadata.deletionTimestamp) throw leaked(volume);
    const version = await requireStillSafe(chore, { claimName, volume, mayBeLast });
    if (found.status?.phase !== 'Released') return waitFor(`${name} to be released`);
    const ordered = await chore.update(VOLUMES, { name }, (current) =>
      current.metadata.resourceVersion === version &&
      !current.metadata.deletionTimestamp &&
      current.status?.phase === 'Released' &&
      servesClaim(chore, current, claimName)
        ? { spec: { persistentVolumeReclaimPolicy: 'Delete' } }
        : undefined,
    );
    return ordered && isOrdered(ordered) ? DONE : waitFor(`${name} to be released`);
  });
}

/** Any change to a volume ends the provisioner's back-off. */
async function wakeProvisioner(chore: Chore, name: string): Promise<void> {
  for (const value of [String(Date.now()), null]) {
    await chore.update(VOLUMES, { name }, () => ({ metadata: { annotations: { [NUDGE]: value } } }));
  }
}

async function deleteSnapshot(
  chore: Chore,
  replica: string,
  disposal: Disposal,
  { metadata }: VolumeSnapshot,
): Promise<void> {
  await requireStillSafe(chore, disposal);
  await chore.cluster.remove(SNAPSHOTS, metadata, { uid: metadata.uid });
  await chore.until(replica, async () => {
    const found = await chore.cluster.get(SNAPSHOTS, metadata);
    if (!found || found.metadata.uid !== metadata.uid) return DONE;
    return waitFor(`the snapshot ${metadata.name} to be deleted`, await lastWarningOn(chore.cluster, found));
  });
}

/** Has the driver delete the disk. Deleting the PersistentVolume itself would leak it. */
export async function dispose(chore: Chore, replica: string, disposal: Disposal): Promise<void> {
  if (disposal.snapshot) return deleteSnapshot(chore, replica, disposal, disposal.snapshot);
  await deleteClaim(chore, replica, disposal);
  const { volume } = disposal;
  if (!volume) return;
  if (wasOrdered(disposal)) await wakeProvisioner(chore, volume.metadata.name);
  else await orderDeletion(chore, replica, disposal, volume);
  await awaitDiskDeleted(chore, replica, volume);
}
