import { VOLUMES } from '../../../kube/kinds.ts';
import { KEPT_LABEL } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { isProvisioned } from '../../../model/storage.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { Run } from '../../context/run.ts';
import { ensureKept } from '../retain.ts';
import { spareIfForeign } from './spare.ts';

/** Lets a copy's disk be deleted with its staging claim. The volume itself must show that it is only a copy. */
export async function discardScratch(run: Run, name: string, claimName: string, foundEmpty?: string): Promise<void> {
  const stagingName = stagingClaimName(run.operation.id, claimName);
  if (await spareIfForeign(run, stagingName, name, foundEmpty)) return;
  const isScratch = ({ metadata, spec }: Volume): boolean =>
    spec.claimRef?.namespace === run.namespace && spec.claimRef.name === stagingName && !metadata.labels?.[KEPT_LABEL];
  const volume = await run.update(VOLUMES, { name }, (found) => {
    if (!isScratch(found) || !isProvisioned(found)) return undefined;
    // A volume that is only reserved for a name would never count as released.
    const claimRef = found.spec.claimRef?.uid ? undefined : { uid: found.metadata.uid };
    const isDone = found.spec.persistentVolumeReclaimPolicy === 'Delete' && !claimRef;
    return isDone ? undefined : { spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef } };
  });
  if (volume && isScratch(volume) && !isProvisioned(volume)) await ensureKept(run, name, claimName);
}
