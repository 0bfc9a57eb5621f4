import { foundEmptyIn, swapsOf } from '../../../journal/progress.ts';
import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { requestOf } from '../../../model/replicas.ts';
import { stagingClaim } from '../../../mover/spec/staging-claim.ts';
import { waitFor, type WaitResult, type Run } from '../../context/run.ts';
import { ensureBound } from '../rebind.ts';
import { readEndpoints, type CopyEndpoints } from '../staging/endpoints.ts';
import { protectIfForeign } from '../staging/protect.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import type { CopiedVolume } from './lookups.ts';
import { deleteMoversOfClaim, removeMovers } from './remove.ts';

export async function ensureStaging(
  run: Run,
  replica: ReplicaPlan,
  volume: CopiedVolume,
): Promise<WaitResult<CopyEndpoints>> {
  const { staging: found, ...old } = await readEndpoints(run, replica, volume);
  const staging = found ?? (await createTemporary(run, CLAIMS, stagingClaim(operationOf(run), old.claim, volume.to)));
  if (!staging) return waitFor(`the staging PVC for ${volume.claim}`);
  // A resize while the operation was prepared can leave it too small.
  const outgrown = requestOf(staging) < bytesOf(volume.to.size);
  if (!outgrown && !staging.metadata.deletionTimestamp) return { done: { ...old, staging } };

  const { name, namespace, uid, deletionTimestamp } = staging.metadata;
  const gone = await deleteMoversOfClaim(run, volume.claim);
  if (gone && !deletionTimestamp) {
    await protectIfForeign(run, name, staging.spec.volumeName, foundEmptyIn(old.swap));
    await run.cluster.remove(CLAIMS, { name, namespace }, { uid });
  }
  return waitFor(`the staging PVC ${name} to be deleted and created again`);
}

/**
 * After a swap was undone, binds each copy to its staging PVC again, so that the next attempt needn't copy everything.
 */
export async function ensureStagedAgain(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    if (plan.action !== 'copy' || !record.newVolume) continue;
    const wanted = stagingClaim(operationOf(run), record.claim, plan.to);
    const volume = await run.cluster.get(VOLUMES, { name: record.newVolume });
    if (volume?.spec.claimRef?.name !== wanted.metadata.name || volume.metadata.deletionTimestamp) continue;
    wanted.spec.volumeName = record.newVolume;
    const ensureUnused = (): Promise<void> => removeMovers(run, replica);
    await ensureBound(run, {
      replica: replica.name,
      wanted,
      original: record.claim,
      known: [record.newVolume],
      ensureUnused,
    });
  }
}
