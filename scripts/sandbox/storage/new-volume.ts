import path from 'node:path';
import type { Claim, Node, StorageClass, Volume } from '../../../src/model/objects.ts';
import { toQuantity } from '../../../src/model/quantity.ts';
import { DRIVER, ZONE_KEY } from '../layout.ts';
import { DriverError } from './driver-error.ts';
import { PROVISIONER_FINALIZER } from './finalizers.ts';
import { diskSize, PARAMETERS, type Parameters } from './parameters.ts';

export const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';
const NFS_SERVER = 'nfs.example.test';

export const volumeNameFor = ({ metadata }: Claim): string => `pvc-${metadata.uid}`;

/** The volume that the driver makes for a PVC. Throws the driver's refusal. */
export function volumeFor(claim: Claim, storageClass: StorageClass, node: Node | undefined): Volume {
  const { namespace, name, uid } = claim.metadata;
  const { accessModes, volumeMode, volumeAttributesClassName, resources } = claim.spec;
  const parameters: Parameters = storageClass.parameters ?? {};
  const { pathPattern } = parameters;
  return {
    metadata: {
      name: volumeNameFor(claim),
      finalizers: [PROVISIONER_FINALIZER],
      annotations: { [PROVISIONED_BY]: DRIVER, ...(pathPattern && { [PARAMETERS]: JSON.stringify(parameters) }) },
    },
    spec: {
      ...{ accessModes, volumeMode, volumeAttributesClassName },
      capacity: { storage: toQuantity(diskSize(resources?.requests?.storage, parameters)) },
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      ...(pathPattern ? shareFor(claim, pathPattern) : diskFor(claim, storageClass, node)),
    },
  };
}

function shareFor(claim: Claim, pattern: string): Volume['spec'] {
  if (claim.spec.volumeMode === 'Block') throw new DriverError('InvalidArgument', 'a share has no block devices');
  const { namespace, name, annotations, labels } = claim.metadata;
  const folder = pattern.replace(/\{(\w+)(?: (.+?))?\}/g, (_, field: string, key: string = '') => {
    const values = {
      namespace,
      name,
      volume: volumeNameFor(claim),
      annotation: annotations?.[key],
      label: labels?.[key],
    };
    return values[field as keyof typeof values] ?? '';
  });
  return { nfs: { server: NFS_SERVER, path: path.resolve('/export', `./${folder}`) } };
}

function diskFor(claim: Claim, storageClass: StorageClass, node: Node | undefined): Volume['spec'] {
  if (claim.spec.accessModes?.some((mode) => mode.endsWith('Many'))) {
    throw new DriverError(
      'InvalidArgument',
      'Volume capabilities not supported: a disk attaches to one node at a time',
    );
  }
  const { parameters } = storageClass;
  const [key, value] =
    parameters?.scope === 'node' && node
      ? ['kubernetes.io/hostname', node.metadata.name]
      : [ZONE_KEY, zoneFor(storageClass, node)];
  return {
    csi: { driver: DRIVER, volumeHandle: volumeNameFor(claim), fsType: 'ext4', volumeAttributes: parameters },
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] },
    },
  };
}

function zoneFor(storageClass: StorageClass, node: Node | undefined): string {
  const allowed = storageClass.allowedTopologies?.flatMap((term) => term.matchLabelExpressions?.[0]?.values ?? []);
  const zone = node?.metadata.labels?.[ZONE_KEY] ?? allowed?.[0] ?? 'zone-a';
  if (allowed && !allowed.includes(zone))
    throw new DriverError('InvalidArgument', `there are no such disks in ${zone}`);
  return zone;
}
