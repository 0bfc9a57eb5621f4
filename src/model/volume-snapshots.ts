import { KEPT_LABEL, OWNER } from './marks.ts';
import type { Claim, VolumeSnapshotClass, VolumeSnapshot } from './objects.ts';

export const SNAPSHOT_GROUP = 'snapshot.storage.k8s.io';
/** The snapshot controller keeps this finalizer on a PVC until every VolumeSnapshot of it is ready. */
export const SOURCE_PROTECTION = 'snapshot.storage.kubernetes.io/pvc-as-source-protection';
const IS_DEFAULT = 'snapshot.storage.kubernetes.io/is-default-class';

export const isUsable = ({ metadata, status }: VolumeSnapshot): boolean =>
  status?.readyToUse === true && !metadata.deletionTimestamp;

/** The `namespace/statefulset` that `--snapshot-first` took it for. */
export const backupOwnerOf = ({ metadata: { labels, annotations, namespace } }: VolumeSnapshot): string | undefined =>
  labels?.[KEPT_LABEL] === namespace ? annotations?.[OWNER] : undefined;

export const isBeingRestored = ({ metadata }: VolumeSnapshot, claims: Claim[]): boolean =>
  claims.some(
    ({ spec: { dataSource }, status }) =>
      dataSource?.kind === 'VolumeSnapshot' && dataSource.name === metadata.name && status?.phase !== 'Bound',
  );

/**
 * The requested VolumeSnapshotClass if it belongs to this driver, or else the driver's default, or else its only one.
 */
export function snapshotClassFor(
  driver: string,
  classes: VolumeSnapshotClass[],
  asked?: string,
): VolumeSnapshotClass | undefined {
  const own = classes.filter((each) => each.driver === driver);
  const defaults = own.filter(({ metadata }) => metadata.annotations?.[IS_DEFAULT] === 'true');
  const choices = [own.filter(({ metadata }) => metadata.name === asked), defaults, own];
  return choices.find((choice) => choice.length === 1)?.[0];
}
