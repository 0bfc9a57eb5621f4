import type { SwapRecord } from '../../../journal/record.ts';
import { CLAIMS, STORAGE_CLASSES } from '../../../kube/kinds.ts';
import { lastWarningOn, unlessForbidden } from '../../../kube/read.ts';
import { isOnlySlow } from '../../../model/driver-errors.ts';
import { HOLD, OPERATION_LABEL } from '../../../model/marks.ts';
import type { Claim } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import type { Run } from '../../context/run.ts';
import type { ErrorTimer } from './error-timer.ts';

/** A PVC, and the staging PVC that receives its data. */
export interface CopyEndpoints<Plan extends VolumePlan = VolumePlan & { action: 'copy' }> {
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

/** Reads both PVCs, and checks that nobody has replaced them. */
export async function readEndpoints<Plan extends VolumePlan>(
  run: Run,
  replica: ReplicaPlan,
  volume: Plan,
  mayBeFenced = false,
): Promise<Omit<CopyEndpoints<Plan>, 'staging'> & { staging?: Claim }> {
  const { namespace, operation } = run;
  const [claim, staging] = await Promise.all(
    [volume.claim, stagingClaimName(operation.id, volume.claim)].map((name) =>
      run.cluster.get(CLAIMS, { namespace, name }),
    ),
  );
  const swap = operation.replicas[replica.name]?.swaps[volume.claim];
  const isFenced = mayBeFenced && claim?.metadata.finalizers?.includes(HOLD);
  if (!swap || !claim || (claim.metadata.deletionTimestamp && !isFenced) || claim.spec.volumeName !== swap.oldVolume) {
    throw changed(`${volume.claim} is no longer bound to the PV that was to be copied.`);
  }
  if (staging && staging.metadata.labels?.[OPERATION_LABEL] !== operation.id) {
    throw changed(`The PVC ${staging.metadata.name} was not created by this operation.`);
  }
  return { volume, swap, claim, staging };
}

/** Whether the PVC is bound at once (volumeBindingMode: Immediate), without regard to where a pod can run. */
export async function bindsAtOnce(run: Run, { spec }: Claim): Promise<boolean> {
  if (!spec.storageClassName) return true;
  const storageClass = await unlessForbidden(run.cluster.get(STORAGE_CLASSES, { name: spec.storageClassName }));
  return storageClass?.volumeBindingMode === 'Immediate';
}

/**
 * The last warning about a staging PVC that isn't bound yet. Throws if provisioning keeps failing. If it is only slow,
 * `--timeout` applies.
 */
export async function provisioningWarning(
  run: Run,
  ends: CopyEndpoints<VolumePlan>,
  timer: ErrorTimer,
): Promise<string | undefined> {
  const { uid } = ends.staging.metadata;
  if (timer.secondsOf(`unbound ${uid}`) < 1) return undefined;
  const warning = await lastWarningOn(run.cluster, ends.staging);
  if (warning && !isOnlySlow(warning) && timer.isOverFor(`provisioning ${uid}`)) {
    throw new Problem('failed', `The new volume for ${ends.volume.claim} can't be provisioned.`, {
      id: 'provisioning-failed',
      clusterSaid: warning,
      fix: 'Fix the error that the provisioner reports, or roll back and choose another StorageClass, size or --access-mode.',
    });
  }
  return warning;
}
