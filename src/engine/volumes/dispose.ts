import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, SNAPSHOTS, VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn, readClaim } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { LEFTOVER, NUDGE } from '../../model/marks.ts';
import type { Volume, VolumeSnapshot } from '../../model/objects.ts';
import { failedCheck } from '../../model/problem.ts';
import type { Successions } from '../../model/succession.ts';
import { servesClaim } from '../../planning/commands/verify-journal.ts';
import { readNamespaceResources } from '../../planning/inventory/namespace-resources.ts';
import { reasonToKeep, isDeletionRequested, type Disposal } from '../../planning/plan/cleanup.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { awaitDiskDeleted, leaked } from './disk-deletion.ts';
import { ensureKept, ensureRetained } from './retain.ts';

export type CleanupContext = Pick<Run, 'cluster' | 'namespace' | 'name' | 'update' | 'until'> & {
  successions: Successions;
};

/**
 * Runs the safety checks again, since the plan may be minutes old. Returns the resourceVersion of the PV that passed.
 */
async function requireStillSafe(context: CleanupContext, disposal: Disposal): Promise<string | undefined> {
  const resources = await readNamespaceResources(context);
  const current = named(resources.volumes, disposal.volume?.metadata.name);
  const objection = reasonToKeep({ ...disposal, volume: current }, resources);
  if (objection) throw failedCheck(objection, objection.message);
  return current?.metadata.resourceVersion;
}

/** Labels the PV as kept first, so that if this cleanup is interrupted, the next one still finds the PV. */
async function deleteClaim(context: CleanupContext, replica: string, disposal: Disposal): Promise<void> {
  const { claimName, claim, volume } = disposal;
  if (!claim) return;
  await requireStillSafe(context, disposal);
  if (volume) {
    await ensureRetained(context, volume.metadata.name, claimName, claim);
    await ensureKept(context, volume.metadata.name, claimName, LEFTOVER);
  }
  await context.cluster.remove(CLAIMS, claim.metadata, { uid: claim.metadata.uid }).catch((error: unknown) => {
    if (!isApiError(error, 409)) throw error;
  });
  await context.until(replica, async () => {
    const found = await readClaim(context, claimName);
    return found?.metadata.uid === claim.metadata.uid
      ? waitFor(`PVC ${claimName} to be deleted`, found?.metadata.finalizers?.join(', '))
      : DONE;
  });
}

/** Sets the reclaim policy to `Delete`, which tells the driver to delete the disk. */
async function requestDiskDeletion(
  context: CleanupContext,
  replica: string,
  disposal: Disposal,
  volume: Volume,
): Promise<void> {
  const { claimName, mayBeLast } = disposal;
  const { name } = volume.metadata;
  const isSetToDelete = ({ spec }: Volume): boolean => spec.persistentVolumeReclaimPolicy === 'Delete';
  await context.until(replica, async () => {
    const found = await context.cluster.get(VOLUMES, { name });
    if (found && isSetToDelete(found)) return DONE;
    if (!found || found.metadata.deletionTimestamp) throw leaked(volume);
    const version = await requireStillSafe(context, { claimName, volume, mayBeLast });
    if (found.status?.phase !== 'Released') return waitFor(`${name} to be released`);
    const ordered = await context.update(VOLUMES, { name }, (current) =>
      current.metadata.resourceVersion === version &&
      !current.metadata.deletionTimestamp &&
      current.status?.phase === 'Released' &&
      servesClaim(context, current, claimName)
        ? { spec: { persistentVolumeReclaimPolicy: 'Delete' } }
        : undefined,
    );
    return ordered && isSetToDelete(ordered) ? DONE : waitFor(`${name} to be released`);
  });
}

/** Any change to a PV ends the provisioner's back-off. */
async function wakeProvisioner(context: CleanupContext, name: string): Promise<void> {
  for (const value of [String(Date.now()), null]) {
    await context.update(VOLUMES, { name }, () => ({ metadata: { annotations: { [NUDGE]: value } } }));
  }
}

async function deleteSnapshot(
  context: CleanupContext,
  replica: string,
  disposal: Disposal,
  { metadata }: VolumeSnapshot,
): Promise<void> {
  await requireStillSafe(context, disposal);
  await context.cluster.remove(SNAPSHOTS, metadata, { uid: metadata.uid });
  await context.until(replica, async () => {
    const found = await context.cluster.get(SNAPSHOTS, metadata);
    if (!found || found.metadata.uid !== metadata.uid) return DONE;
    return waitFor(`the snapshot ${metadata.name} to be deleted`, await lastWarningOn(context.cluster, found));
  });
}

/** Makes the driver delete the disk. Deleting the PV directly would leave the disk at the provider. */
export async function dispose(context: CleanupContext, replica: string, disposal: Disposal): Promise<void> {
  if (disposal.snapshot) return deleteSnapshot(context, replica, disposal, disposal.snapshot);
  await deleteClaim(context, replica, disposal);
  const { volume } = disposal;
  if (!volume) return;
  if (isDeletionRequested(disposal)) await wakeProvisioner(context, volume.metadata.name);
  else await requestDiskDeletion(context, replica, disposal, volume);
  await awaitDiskDeleted(context, replica, volume);
}
