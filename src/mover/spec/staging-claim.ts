import type { Claim } from '../../model/objects.ts';
import type { VolumeShape } from '../../model/plan.ts';
import { SELECTED_NODE } from '../../model/replicas.ts';
import { SNAPSHOT_GROUP } from '../../model/volume-snapshots.ts';
import { CLAIM_ANNOTATION, temporaryLabels, temporaryName, type OperationRef } from './names.ts';

export const stagingClaimName = (operationId: string, claimName: string): string =>
  temporaryName(operationId, claimName, 'new');

/**
 * The annotation domains of Kubernetes, of this plugin, and of deployment tools that use them to decide what to prune.
 */
const FOREIGN_DOMAINS = [
  ...['kubernetes.io', 'k8s.io', 'sts-storage'],
  ...['argoproj.io', 'fluxcd.io', 'helm.sh', 'k14s.io', 'cattle.io', 'configmanagement.gke.io', 'configsync.gke.io'],
];

function isUsers([key]: [string, string]): boolean {
  const domain = key.slice(0, Math.max(0, key.indexOf('/')));
  return !FOREIGN_DOMAINS.some((foreign) => domain === foreign || domain.endsWith(`.${foreign}`));
}

/**
 * The PVC that provisions the new volume. It has the user's annotations, from which a provisioner may take a path, a
 * key or a type. It has none of the old PVC's labels, which would let a GitOps tool prune it, nor its data source or
 * selector, which belong to the old volume.
 */
export function stagingClaim(operation: OperationRef, claim: Claim, to: VolumeShape): Claim {
  const { name, namespace, annotations = {} } = claim.metadata;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name: stagingClaimName(operation.id, name),
      namespace,
      labels: temporaryLabels(operation, 'staging'),
      annotations: { ...Object.fromEntries(Object.entries(annotations).filter(isUsers)), [CLAIM_ANNOTATION]: name },
    },
    spec: {
      accessModes: to.accessMode?.split(',') ?? claim.spec.accessModes,
      volumeMode: claim.spec.volumeMode,
      storageClassName: to.storageClass,
      volumeAttributesClassName: to.attributesClass,
      selector: to.binding?.selector,
      resources: { requests: { storage: to.size } },
    },
  };
}

/**
 * No pod uses this PVC, so for a WaitForFirstConsumer StorageClass we set the selected node ourselves, as the scheduler
 * would.
 */
export function restoringClaim(staging: Claim, snapshot: string, node: string | undefined): Claim {
  const { metadata, spec } = staging;
  return {
    ...staging,
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...(node && { [SELECTED_NODE]: node }) } },
    spec: { ...spec, dataSource: { apiGroup: SNAPSHOT_GROUP, kind: 'VolumeSnapshot', name: snapshot } },
  };
}
