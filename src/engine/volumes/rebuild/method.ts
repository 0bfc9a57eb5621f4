import { recordOf, swapsOf } from '../../../journal/progress.ts';
import { VOLUMES } from '../../../kube/kinds.ts';
import { readClaim, readVolumesOf } from '../../../kube/read.ts';
import { Problem } from '../../../model/problem.ts';
import { describeOverlap } from '../../../model/storage.ts';
import type { VolumeMethod } from '../method.ts';
import { ensureKeptAsReplaced } from '../retain.ts';

/** The PVC is created again without a `volumeName`, so the provisioner gives it an empty PV. */
export const rebuild: VolumeMethod = {
  /** The new PV is known only now. Stop if it shares storage with another PV, since the next replica's would too. */
  async afterStart(run, replica) {
    const claims = replica.volumes.filter(({ action }) => action === 'rebuild').map(({ claim }) => claim);
    const [own, all] = await Promise.all([readVolumesOf(run, claims), run.cluster.list(VOLUMES)]);
    const overlap = own.map((volume) => describeOverlap(volume, all)).find(Boolean);
    if (!overlap) return;
    const undo = recordOf(run.operation, replica).forgotten ? 'Roll back' : 'Roll back with --discard-writes';
    throw new Problem('failed', `${replica.name} has started on storage that another PV also uses: ${overlap}.`, {
      id: 'volume-overlap',
      fix: `${undo}, and choose a StorageClass that gives each PVC storage of its own.`,
    });
  },

  async afterRelease(run, replica) {
    for (const { plan, record } of swapsOf(run.operation, replica)) {
      if (plan.action !== 'rebuild') continue;
      record.newVolume = (await readClaim(run, plan.claim))?.spec.volumeName;
      await ensureKeptAsReplaced(run, record.oldVolume, plan.claim, record.newVolume);
    }
  },
};
