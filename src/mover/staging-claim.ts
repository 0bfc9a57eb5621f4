import type { Claim } from '../model/objects.ts';
import type { VolumeShape } from '../plan/plan.ts';
import { CLAIM_ANNOTATION, temporaryLabels, temporaryName, type OperationRef } from './names.ts';

export const stagingClaimName = (operationId: string, claimName: string): string =>
  temporaryName(operationId, claimName, 'new');

/**
 * The claim that provisions the new volume. It has none of the old claim's labels, which would let a GitOps tool
 * prune it, and no data source or selector, which belong to the old volume.
 */
export function stagingClaim(operation: OperationRef, claim: Claim, to: VolumeShape): Claim {
  const { name, namespace } = claim.metadata;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name: stagingClaimName(operation.id, name),
      namespace,
      labels: temporaryLabels(operation, 'staging'),
      annotations: { [CLAIM_ANNOTATION]: name },
    },
    spec: {
      accessModes: claim.spec.accessModes,
      volumeMode: claim.spec.volumeMode,
      storageClassName: to.storageClass,
      volumeAttributesClassName: to.attributesClass,
      resources: { requests: { storage: to.size } },
    },
  };
}
