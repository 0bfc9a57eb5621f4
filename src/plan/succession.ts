import { KEPT_CLAIM, LEFTOVER, SUCCESSOR } from '../model/marks.ts';
import type { Claim, Volume } from '../model/objects.ts';
import { named } from '../model/snapshot.ts';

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

function successorOf({ metadata }: Volume, { volumes, successions }: Lineage): Volume | undefined {
  const mark = metadata.annotations?.[SUCCESSOR];
  return mark ? volumes.find((each) => successorMark(each) === mark) : named(volumes, successions[metadata.name]);
}

/** Whether a kept volume's data went on, perhaps through other kept volumes, in the one that its claim has now. */
export function hasLivingSuccessor(kept: Volume, lineage: Lineage): boolean {
  const { annotations = {} } = kept.metadata;
  if (annotations[SUCCESSOR] === LEFTOVER) return true;
  const claim = named(lineage.claims, annotations[KEPT_CLAIM]);
  const present = claim?.metadata.deletionTimestamp ? undefined : claim?.spec.volumeName;
  const visited = new Set([kept]);
  for (let next = successorOf(kept, lineage); next && !visited.has(next); next = successorOf(next, lineage)) {
    if (next.metadata.name === present) return !next.metadata.deletionTimestamp;
    visited.add(next);
  }
  return false;
}
