import { KEPT_AT, KEPT_CLAIM, LEFTOVER, SUCCESSOR, TAKEN_OF } from './marks.ts';
import type { Claim, Volume, VolumeSnapshot } from './objects.ts';
import { named } from './snapshot.ts';

/** By the name of a volume that a replica left, the name of the one that it went to. */
export type Successions = Record<string, string>;

/** With the UID, since a volume made by hand may be wiped and made again under its name. */
export const successorMark = ({ metadata }: Volume): string => `${metadata.name}/${metadata.uid}`;

export interface Lineage {
  /** Those of the StatefulSet's namespace. */
  claims: Claim[];
  volumes: Volume[];
  /** From the journal, for volumes that were kept without a successor mark. */
  successions: Successions;
}

/** For a rebuild's slow provisioning, and a clock that is off. */
const LATEST_SUCCESSOR_MS = 600_000;

function successorOf(
  { metadata: { name, annotations = {} } }: Volume,
  { volumes, successions }: Lineage,
): Volume | undefined {
  const mark = annotations[SUCCESSOR];
  if (mark) return volumes.find((each) => successorMark(each) === mark);
  // The journal has only a name, which a later volume may have taken.
  const found = named(volumes, successions[name]);
  const lateness = Date.parse(found?.metadata.creationTimestamp ?? '') - Date.parse(annotations[KEPT_AT] ?? '');
  return lateness < LATEST_SUCCESSOR_MS ? found : undefined;
}

/** Whether a kept volume's data went on, perhaps through other kept volumes, in the one that its claim has now. */
export function hasLivingSuccessor(kept: Volume, lineage: Lineage): boolean {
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

/** Whether the data that a kept snapshot shows went on in the volume that its claim has now. */
export function hasLivingSource({ metadata: { annotations = {} } }: VolumeSnapshot, lineage: Lineage): boolean {
  const source = lineage.volumes.find((each) => successorMark(each) === annotations[TAKEN_OF]);
  const claim = named(lineage.claims, annotations[KEPT_CLAIM]);
  if (!source || source.metadata.deletionTimestamp) return false;
  const isPresent = claim?.spec.volumeName === source.metadata.name && !claim.metadata.deletionTimestamp;
  return isPresent || hasLivingSuccessor(source, lineage);
}
