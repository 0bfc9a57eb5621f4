import { readClaim } from '../../kube/read.ts';
import type { Claim } from '../../model/objects.ts';
import { getsFreshVolume, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { requestOf } from '../../model/replicas.ts';
import { requestedShapeOf } from '../../planning/plan/volumes.ts';
import type { Run } from '../context/run.ts';
import { growStaging } from './copy/grow.ts';

export const hasGrown = (claim: Claim, { from }: VolumePlan): boolean => requestOf(claim) > bytesOf(from.size);

/**
 * If someone has grown a PVC since the plan was made, raises the planned size to match. The caller saves the journal.
 */
export async function adoptGrowth(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const volume of replica.volumes.filter(getsFreshVolume)) {
    const claim = await readClaim(run, volume.claim);
    if (!claim || !hasGrown(claim, volume)) continue;
    const { size } = requestedShapeOf(claim);
    if (bytesOf(size) > bytesOf(volume.to.size)) {
      volume.to = { ...volume.to, size };
      run.emit({ type: 'note', message: `${volume.claim} has grown to ${size}, so its new volume gets that size too` });
    }
    // Also needed if an earlier process raised the planned size, and was stopped before it grew the staging PVC.
    if (volume.action === 'copy') await growStaging(run, replica, volume);
    volume.from = { ...volume.from, size };
    const template = run.operation.plan.template?.claims.find((each) => each.template === volume.template);
    const setsSize = template && template.from.size !== template.to.size;
    if (setsSize && bytesOf(size) > bytesOf(template.to.size)) template.to = { ...template.to, size };
  }
}
