import { KEPT_AT, KEPT_LABEL, MANAGED_BY, OWNER, SET_LABEL, setKey, TAKEN_OF } from '../../model/marks.ts';
import type { Volume, VolumeSnapshot } from '../../model/objects.ts';
import type { BackupPlan } from '../../model/plan.ts';
import { successorMark } from '../../model/succession.ts';
import { SNAPSHOT_GROUP } from '../../model/volume-snapshots.ts';
import { storedName } from '../../model/workload.ts';
import { CLAIM_ANNOTATION, temporaryLabels, temporaryName, type OperationRef } from './names.ts';

/**
 * A temporary snapshot for `--strategy snapshot`. Each has its own `token`, so that an old one is never mistaken for a
 * newer one.
 */
export const volumeSnapshot = (
  operation: OperationRef,
  namespace: string,
  { claim, snapshotClass }: BackupPlan,
  token: string,
): VolumeSnapshot => ({
  apiVersion: `${SNAPSHOT_GROUP}/v1`,
  kind: 'VolumeSnapshot',
  metadata: {
    name: temporaryName(operation.id + token, claim, 'snapshot'),
    namespace,
    labels: temporaryLabels(operation, 'snapshot'),
    annotations: { [CLAIM_ANNOTATION]: claim },
  },
  spec: { source: { persistentVolumeClaimName: claim }, volumeSnapshotClassName: snapshotClass },
});

export const keptSnapshotName = (operationId: string, claim: string): string =>
  temporaryName(operationId, claim, 'before');

/** A snapshot for `--snapshot-first`. It stays until `cleanup`. */
export const keptSnapshot = (
  operation: OperationRef,
  namespace: string,
  plan: BackupPlan,
  source: Volume,
): VolumeSnapshot => ({
  ...volumeSnapshot(operation, namespace, plan, ''),
  metadata: {
    name: keptSnapshotName(operation.id, plan.claim),
    namespace,
    labels: { ...operation.labels, ...MANAGED_BY, [SET_LABEL]: storedName(operation.set), [KEPT_LABEL]: namespace },
    annotations: {
      [OWNER]: setKey(namespace, operation.set),
      [CLAIM_ANNOTATION]: plan.claim,
      [KEPT_AT]: new Date().toISOString(),
      [TAKEN_OF]: successorMark(source),
    },
  },
});
