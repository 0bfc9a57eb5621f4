import { named } from './cluster-state.ts';
import { KEPT_AT, KEPT_CLAIM, LEFTOVER, SUCCESSOR, TAKEN_OF } from './marks.ts';
import type { Claim, Volume, VolumeSnapshot } from './objects.ts';

/** Maps the name of each old PV to the name of the PV that replaced it. */
export type Successions = Record<string, string>;

/** Includes the UID, because a statically provisioned PV may be wiped and created again with the same name. */
export const successorMark = ({ metadata }: Volume): string => `${metadata.name}/${metadata.uid}`;

export interface VolumeLineage {
  /** The PVCs in the StatefulSet's namespace. */
  claims: Claim[];
  volumes: Volume[];
  /** From the journal, for PVs that were kept without the `SUCCESSOR` annotation. */
  successions: Successions;
}

/**
 * How long after a PV was kept its replacement may have been created. It allows for slow provisioning and clock skew.
 */
const LATEST_SUCCESSOR_MS = 600_000;

function successorOf(
  { metadata: { name, annotations = {} } }: Volume,
  { volumes, successions }: VolumeLineage,
): Volume | undefined {
  const mark = annotations[SUCCESSOR];
  if (mark) return volumes.find((each) => successorMark(each) === mark);
  // The journal has only a name, which a newer PV may have reused.
  const found = named(volumes, successions[name]);
  const lateness = Date.parse(found?.metadata.creationTimestamp ?? '') - Date.parse(annotations[KEPT_AT] ?? '');
  return lateness < LATEST_SUCCESSOR_MS ? found : undefined;
}

/** Whether the PVC is now bound to this kept PV's replacement, or to a later replacement of that one. */
export function isReplacementInUse(kept: Volume, lineage: VolumeLineage): boolean {
  const { annotations = {} } = kept.metadata;
  const claim = named(lineage.claims, annotations[KEPT_CLAIM]);
  if (annotations[SUCCESSOR] === LEFTOVER) return !claim || claim.spec.volumeName === kept.metadata.name;
  const present = claim?.metadata.deletionTimestamp ? undefined : claim?.spec.volumeName;
  const visited = new Set([kept]);
  for (let next = successorOf(kept, lineage); next && !visited.has(next); next = successorOf(next, lineage)) {
    if (next.metadata.name === present) return !next.metadata.deletionTimestamp;
    visited.add(next);
  }
  return false;
}

/** Whether the PVC is now bound to this kept VolumeSnapshot's source PV, or to a replacement of that PV. */
export function isSnapshotSourceInUse(
  { metadata: { annotations = {} } }: VolumeSnapshot,
  lineage: VolumeLineage,
): boolean {
  const source = lineage.volumes.find((each) => successorMark(each) === annotations[TAKEN_OF]);
  const claim = named(lineage.claims, annotations[KEPT_CLAIM]);
  if (!source || source.metadata.deletionTimestamp) return false;
  const isPresent = claim?.spec.volumeName === source.metadata.name && !claim.metadata.deletionTimestamp;
  return isPresent || isReplacementInUse(source, lineage);
}
