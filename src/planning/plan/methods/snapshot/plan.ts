import { claimIn, named, namesOf, volumeBehind, type ClusterState } from '../../../../model/cluster-state.ts';
import { quirksOf } from '../../../../model/drivers.ts';
import type { Settings } from '../../../../model/goal.ts';
import type { Volume } from '../../../../model/objects.ts';
import { hasWork, type BackupPlan, type ReplicaPlan, type VolumePlan } from '../../../../model/plan.ts';
import { bytesOf } from '../../../../model/quantity.ts';
import { filesystemOf } from '../../../../model/storage.ts';
import { snapshotClassFor } from '../../../../model/volume-snapshots.ts';
import { listOf } from '../../../../model/wording.ts';
import { isLocal, canMount } from '../../placement/volumes.ts';

/** Why something can't be done by snapshot. `text` follows the PVCs' names in the message. */
export interface SnapshotObstacle {
  id: 'snapshot-api' | 'snapshot-class' | 'snapshot-driver' | 'snapshot-shrink';
  text: string;
}

function snapshotClassOf(cluster: ClusterState, claim: string, asked: string | undefined): string | undefined {
  const driver = volumeBehind(cluster, claim)?.spec.csi?.driver ?? '';
  return snapshotClassFor(driver, cluster.snapshotClasses ?? [], asked)?.metadata.name;
}

export const isLarger = ({ from, to }: Pick<VolumePlan, 'from' | 'to'>): boolean =>
  bytesOf(to.size) > bytesOf(from.size);

/** Asks for a filesystem expansion only if the driver can expand volumes. Otherwise the request would block the mount. */
export function planBySnapshot(cluster: ClusterState, volume: VolumePlan, asked: string | undefined): VolumePlan {
  const { template, claim, from, to } = volume;
  const old = volumeBehind(cluster, claim);
  const canGrow = cluster.classes.some(
    (each) => each.provisioner === old?.spec.csi?.driver && each.allowVolumeExpansion,
  );
  const grows = isLarger(volume) && old?.spec.volumeMode !== 'Block' && canGrow;
  return {
    action: 'snapshot',
    snapshotClass: snapshotClassOf(cluster, claim, asked),
    grows,
    template,
    claim,
    from,
    to,
  };
}

export function backupsOf(
  cluster: ClusterState,
  replicas: ReplicaPlan[],
  settings: Settings,
): BackupPlan[] | undefined {
  const backups = (settings.snapshotFirst ? replicas.filter(hasWork) : [])
    .flatMap(({ volumes }) => volumes)
    .filter(({ claim }) => claimIn(cluster, claim)?.status?.phase === 'Bound')
    .map(({ claim }) => ({ claim, snapshotClass: snapshotClassOf(cluster, claim, settings.snapshotClass) }));
  return backups.length > 0 ? backups : undefined;
}

export function whyNoSnapshot(
  cluster: ClusterState,
  { claim, snapshotClass }: BackupPlan,
): SnapshotObstacle | undefined {
  const { snapshotClasses } = cluster;
  if (!snapshotClasses) return { id: 'snapshot-api', text: 'this cluster has no VolumeSnapshot API' };
  const driver = volumeBehind(cluster, claim)?.spec.csi?.driver;
  if (!driver) return { id: 'snapshot-driver', text: 'only a CSI volume has snapshots' };
  if (snapshotClass) return undefined;
  const own = namesOf(snapshotClasses.filter((each) => each.driver === driver));
  const text = own.length > 0 ? `has ${listOf(own)}, and no single default among them` : 'has no VolumeSnapshotClass';
  return { id: 'snapshot-class', text: `${driver} ${text}` };
}

/** A volume restored from a snapshot keeps the old filesystem, so it can't be mounted as another type. */
export const isOtherFilesystem = (old: Volume | undefined, type: string | undefined): boolean =>
  old?.spec.volumeMode !== 'Block' && !!type && type.toLowerCase() !== (old?.spec.csi?.fsType ?? type).toLowerCase();

export function whyNoMoveBySnapshot(
  cluster: ClusterState,
  replica: Pick<ReplicaPlan, 'to'>,
  plan: VolumePlan & BackupPlan,
): SnapshotObstacle | undefined {
  const ofDriver = (text: string): SnapshotObstacle => ({ id: 'snapshot-driver', text });
  const taking = whyNoSnapshot(cluster, plan);
  const [old, target] = [volumeBehind(cluster, plan.claim), named(cluster.classes, plan.to.storageClass)];
  if (taking || !old?.spec.csi || !target) return taking;
  const { driver, fsType } = old.spec.csi;
  if (target.provisioner !== driver) {
    return ofDriver(
      `StorageClass ${target.metadata.name} uses the driver ${target.provisioner}, which can't restore a snapshot taken by ${driver}`,
    );
  }
  if (bytesOf(plan.to.size) < bytesOf(plan.from.size)) {
    return { id: 'snapshot-shrink', text: "a snapshot can't be restored to a smaller volume" };
  }
  if (quirksOf(driver).restoresAsClone) {
    return ofDriver(
      `${driver} restores a snapshot as a clone, which would depend on the snapshot and the old volume permanently`,
    );
  }
  const node = named(cluster.nodes, replica.to?.node);
  if (node && isLocal(old) && !canMount(node, old)) return ofDriver("a snapshot of a local disk can't leave its node");
  if (!isOtherFilesystem(old, filesystemOf(target))) return undefined;
  return ofDriver(
    `the snapshot would hold ${fsType}, and StorageClass ${target.metadata.name} mounts ${filesystemOf(target)}`,
  );
}

export function maySnapshot(cluster: ClusterState, replicas: ReplicaPlan[], asked: string | undefined): boolean {
  const verdicts = replicas.flatMap((replica) =>
    replica.volumes
      .filter(({ action }) => action === 'copy')
      .map((volume) => !whyNoMoveBySnapshot(cluster, replica, planBySnapshot(cluster, volume, asked))),
  );
  return verdicts.length > 0 && verdicts.every(Boolean);
}
