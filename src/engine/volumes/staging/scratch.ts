import { VOLUMES } from '../../../kube/kinds.ts';
import { KEPT_LABEL } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { isProvisioned } from '../../../model/storage.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { Run } from '../../context/run.ts';
import { ensureKept } from '../retain.ts';
import { protectIfForeign } from './protect.ts';

/** Sets a copy's PV to be deleted with its staging PVC. The PV itself must show that it is only a copy. */
export async function discardCopyVolume(run: Run, name: string, claimName: string, foundEmpty?: string): Promise<void> {
  const stagingName = stagingClaimName(run.operation.id, claimName);
  if (await protectIfForeign(run, stagingName, name, foundEmpty)) return;
  const isUnusedCopy = ({ metadata, spec }: Volume): boolean =>
    spec.claimRef?.namespace === run.namespace && spec.claimRef.name === stagingName && !metadata.labels?.[KEPT_LABEL];
  const volume = await run.update(VOLUMES, { name }, (found) => {
    if (!isUnusedCopy(found) || !isProvisioned(found)) return undefined;
    // A PV whose claimRef has no uid never becomes Released, so it would never be deleted.
    const claimRef = found.spec.claimRef?.uid ? undefined : { uid: found.metadata.uid };
    const isDone = found.spec.persistentVolumeReclaimPolicy === 'Delete' && !claimRef;
    return isDone ? undefined : { spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef } };
  });
  if (volume && isUnusedCopy(volume) && !isProvisioned(volume)) await ensureKept(run, name, claimName);
}
