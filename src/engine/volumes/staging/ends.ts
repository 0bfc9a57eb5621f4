import type { SwapRecord } from '../../../journal/record.ts';
import { CLAIMS, CLASSES } from '../../../kube/kinds.ts';
import { lastWarningOn, unlessForbidden } from '../../../kube/read.ts';
import { isOnlySlow } from '../../../model/driver-errors.ts';
import { OPERATION_LABEL } from '../../../model/marks.ts';
import type { Claim } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { Run } from '../../context/run.ts';
import type { Patience } from './patience.ts';

/** A claim, and the staging claim whose volume is to take its data. */
export interface Ends<Plan extends VolumePlan = VolumePlan & { action: 'copy' }> {
  volume: Plan;
  swap: SwapRecord;
  claim: Claim;
  staging: Claim;
}

export const boundVolumeOf = (claim: Claim): string | undefined =>
  claim.status?.phase === 'Bound' ? claim.spec.volumeName : undefined;

const changed = (message: string): Problem =>
  new Problem('failed', message, {
    id: 'claim-changed',
    fix: 'Find out who changed it, then roll back and start again.',
  });

/** Reads both claims, and makes sure that they are the ones that the operation means. */
export async function readEnds<Plan extends VolumePlan>(
  run: Run,
  replica: ReplicaPlan,
  volume: Plan,
): Promise<Omit<Ends<Plan>, 'staging'> & { staging?: Claim }> {
  const { namespace, operation } = run;
  const [claim, staging] = await Promise.all(
    [volume.claim, stagingClaimName(operation.id, volume.claim)].map((name) =>
      run.cluster.get(CLAIMS, { namespace, name }),
    ),
  );
  const swap = operation.replicas[replica.name]?.swaps[volume.claim];
  if (!swap || !claim || claim.metadata.deletionTimestamp || claim.spec.volumeName !== swap.oldVolume) {
    throw changed(`${volume.claim} is no longer on the volume that was to be copied.`);
  }
  if (staging && staging.metadata.labels?.[OPERATION_LABEL] !== operation.id) {
    throw changed(`The claim ${staging.metadata.name} was not made by this operation.`);
  }
  return { volume, swap, claim, staging };
}

/** Whether the volume is made wherever the provisioner likes, with no regard for a pod. */
export async function bindsAtOnce(run: Run, { spec }: Claim): Promise<boolean> {
  if (!spec.storageClassName) return true;
  const storageClass = await unlessForbidden(run.cluster.get(CLASSES, { name: spec.storageClassName }));
  return storageClass?.volumeBindingMode === 'Immediate';
}

/** What the cluster says of a claim that isn't bound yet. Throws once provisioning has kept failing; a slow one has all of `--timeout`. */
export async function provisioningTrouble(
  run: Run,
  ends: Ends<VolumePlan>,
  patience: Patience,
): Promise<string | undefined> {
  const { uid } = ends.staging.metadata;
  if (patience.secondsOf(`unbound ${uid}`) < 1) return undefined;
  const warning = await lastWarningOn(run.cluster, ends.staging);
  if (warning && !isOnlySlow(warning) && patience.isOverFor(`provisioning ${uid}`)) {
    throw new Problem('failed', `The new volume for ${ends.volume.claim} can't be provisioned.`, {
      id: 'provisioning-failed',
      clusterSaid: warning,
      fix: 'Mend what the provisioner names, or roll back and choose another class, size or --access-mode.',
    });
  }
  return warning;
}
