import type { StorageClass, Volume } from './objects.ts';

/** How a CSI driver differs from others, according to its source code or documentation. None of this was tested. */
interface Quirks {
  /** Whether, with these StorageClass parameters, only one pod at a time can mount a volume, even on one node. */
  mountsOnce?(parameters: Record<string, string>): boolean;
  /** The mode that each mount gives a volume's root directory. */
  rootMode?: string;
  /** The key in a PV's node affinity whose value the driver expects in the PVC's `selected-node` annotation. */
  nodeKey?: string;
  /** Whether, with these StorageClass parameters, all files on a volume get the same owner. */
  forcesOwner?(parameters: Record<string, string>): boolean;
  /** A volume restored from a snapshot keeps depending on that snapshot, and on the snapshot's source volume. */
  restoresAsClone?: true;
  /** The driver supports ReadWriteMany only for raw block devices. */
  filesystemOnOneNode?: true;
  snapshots?: string;
}

const unlessShared = ({ shared }: Record<string, string>): boolean => shared !== 'yes';

const EBS: Quirks = {
  filesystemOnOneNode: true,
  snapshots:
    'EBS restores into any zone of the region, and loads each block when it is first read, so a replica is slow until its whole disk has been read once.',
};

const QUIRKS = new Map<string, Quirks>([
  ['local.csi.openebs.io', { mountsOnce: unlessShared }],
  ['zfs.csi.openebs.io', { mountsOnce: unlessShared, restoresAsClone: true }],
  ['cstor.csi.openebs.io', { restoresAsClone: true }],
  ['topolvm.io', { rootMode: '2777', nodeKey: 'topology.topolvm.io/node' }],
  ['topolvm.cybozu.com', { rootMode: '2777', nodeKey: 'topology.topolvm.cybozu.com/node' }],
  ['efs.csi.aws.com', { forcesOwner: ({ provisioningMode }) => provisioningMode === 'efs-ap' }],
  ['ebs.csi.aws.com', EBS],
  // EKS Auto Mode.
  ['ebs.csi.eks.amazonaws.com', EBS],
  [
    'pd.csi.storage.gke.io',
    {
      filesystemOnOneNode: true,
      snapshots: 'Compute Engine restores into any zone, and allows six snapshots of a disk in an hour.',
    },
  ],
  [
    'disk.csi.azure.com',
    {
      filesystemOnOneNode: true,
      snapshots:
        'Azure allows seven snapshots of a disk in five minutes. A snapshot of a Premium SSD v2 or an Ultra Disk is ready only after a background copy.',
    },
  ],
]);

export const quirksOf = (driver: string | undefined): Quirks => QUIRKS.get(driver ?? '') ?? {};

export const mountsOnce = (volume: Volume | undefined, itsClass: StorageClass | undefined): boolean =>
  quirksOf(volume?.spec.csi?.driver).mountsOnce?.(itsClass?.parameters ?? {}) ?? false;

/** The `selected-node` annotation for this PV's PVC, if its driver uses that to find the PVCs of a lost node. */
export function selectedNodeOf(volume: Volume | undefined): string | undefined {
  const { nodeKey } = quirksOf(volume?.spec.csi?.driver);
  const terms = volume?.spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  return terms.flatMap(({ matchExpressions = [] }) => matchExpressions).find(({ key }) => key === nodeKey)?.values?.[0];
}
