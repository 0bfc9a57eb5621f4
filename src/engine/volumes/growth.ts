import { readClaim } from '../../kube/read.ts';
import type { Claim } from '../../model/objects.ts';
import { getsFreshVolume, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { requestOf } from '../../model/replicas.ts';
import { shapeOf } from '../../planning/plan/volumes.ts';
import type { Run } from '../context/run.ts';
import { growStaging } from './copy/grow.ts';

export const hasGrown = (claim: Claim, { from }: VolumePlan): boolean => requestOf(claim) > bytesOf(from.size);

/** A PVC that someone has grown since the plan was made must not come out of its turn smaller. The caller saves. */
export async function adoptGrowth(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const volume of replica.volumes.filter(getsFreshVolume)) {
    const claim = await readClaim(run, volume.claim);
    if (!claim || !hasGrown(claim, volume)) continue;
    const { size } = shapeOf(claim);
    if (bytesOf(size) > bytesOf(volume.to.size)) {
      volume.to = { ...volume.to, size };
      run.emit({ type: 'note', message: `${volume.claim} has grown to ${size}, so its new volume does too` });
    }
    // Also when an earlier process raised the size, and was stopped before the staging PVC had followed.
    if (volume.action === 'copy') await growStaging(run, replica, volume);
    volume.from = { ...volume.from, size };
    const template = run.operation.plan.template?.claims.find((each) => each.template === volume.template);
    const setsSize = template && template.from.size !== template.to.size;
    if (setsSize && bytesOf(size) > bytesOf(template.to.size)) template.to = { ...template.to, size };
  }
}
