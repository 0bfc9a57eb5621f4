import { foundEmptyIn, type Swap } from '../../../journal/progress.ts';
import { CLAIMS, NODES, VOLUMES } from '../../../kube/kinds.ts';
import { readClaim, unlessForbidden } from '../../../kube/read.ts';
import type { Claim } from '../../../model/objects.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { servesClaim } from '../../../planning/commands/verify-journal.ts';
import { isLocal, isMountable } from '../../../planning/plan/placement/volumes.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { ensureKept, ensureRetained, isBoundTo } from '../retain.ts';
import { forgetNewVolume } from '../stamps.ts';
import { protectIfForeign } from './protect.ts';
import { discardCopyVolume } from './scratch.ts';

/**
 * Whether the PVC is still bound to its old PV. A local PV on a node that isn't Ready doesn't count: it may never be
 * readable again.
 */
export async function isOriginalInService(run: Run, { plan, record }: Swap): Promise<boolean> {
  const [claim, volume] = await Promise.all([
    readClaim(run, plan.claim),
    run.cluster.get(VOLUMES, { name: record.oldVolume }),
  ]);
  if (!claim || !volume || claim.metadata.deletionTimestamp || volume.metadata.deletionTimestamp) return false;
  const nodes = isLocal(volume) ? await unlessForbidden(run.cluster.list(NODES)) : undefined;
  return isBoundTo(volume, claim) && (!nodes || isMountable(volume, nodes));
}

/** Keeps the copy, because it may be all that is left of the data. */
async function keepCopy(run: Run, name: string, claimName: string, staging: Claim | undefined): Promise<void> {
  const volume = await run.cluster.get(VOLUMES, { name });
  if (!volume || volume.metadata.deletionTimestamp) return;
  if (!isBoundTo(volume, staging) && !servesClaim(run, volume, claimName)) return;
  await ensureRetained(run, name, claimName, staging);
  await ensureKept(run, name, claimName);
  const message = `Someone has deleted or replaced the PVC ${claimName} or its PV, or its node is down, so its copy ${name} is kept. The copy may lack the latest writes.`;
  const fix = 'If you need its data, bind a PVC to it before you run cleanup.';
  run.emit({ type: 'finding', finding: { id: 'copy-kept', severity: 'warning', message, fix } });
}

export async function removeStagingClaim(run: Run, replica: string, { metadata }: Claim): Promise<void> {
  const { name, uid } = metadata;
  await run.cluster.remove(CLAIMS, metadata, { uid });
  await run.until(replica, async () => ((await readClaim(run, name)) ? waitFor(`${name} to be deleted`) : DONE));
}

/** Deletes the staging PVC of a volume that no replica ran on. Also deletes its disk, unless the data may be needed. */
export async function discardStaged(run: Run, replica: string, swap: Swap): Promise<void> {
  const { plan, record } = swap;
  const name = stagingClaimName(run.operation.id, plan.claim);
  const staging = await readClaim(run, name);
  const volumeName = staging?.spec.volumeName ?? record.newVolume;
  if (volumeName && (await isOriginalInService(run, swap))) {
    await discardCopyVolume(run, volumeName, plan.claim, foundEmptyIn(record));
  } else if (volumeName && !(await protectIfForeign(run, name, volumeName, foundEmptyIn(record)))) {
    await keepCopy(run, volumeName, plan.claim, staging);
  }
  if (staging) await removeStagingClaim(run, replica, staging);
  await forgetNewVolume(run, record);
}
