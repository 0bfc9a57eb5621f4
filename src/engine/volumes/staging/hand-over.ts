import { CLAIMS } from '../../../kube/kinds.ts';
import { readClaim } from '../../../kube/read.ts';
import { Problem } from '../../../model/problem.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { VolumeMethod } from '../method.ts';
import { ensureRetained } from '../retain.ts';

/** For a method whose new volume comes from a staging PVC. */
export const FROM_STAGING: VolumeMethod = {
  standInClaim: (run, claimName) => stagingClaimName(run.operation.id, claimName),

  async target(run, { plan, record }) {
    if (!record.newVolume) throw new Problem('failed', `${plan.claim} has no new volume yet.`);
    const staging = await readClaim(run, stagingClaimName(run.operation.id, plan.claim));
    if (staging?.spec.volumeName && !staging.metadata.deletionTimestamp) {
      await ensureRetained(run, staging.spec.volumeName, plan.claim, staging);
      await run.cluster.remove(CLAIMS, staging.metadata, { uid: staging.metadata.uid });
    }
    return record.newVolume;
  },
};
