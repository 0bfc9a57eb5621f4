import { allot, type Taker } from '../../../model/hand-made.ts';
import type { Volume } from '../../../model/objects.ts';
import type { Board, Disk, Filter, Site } from './board.ts';
import { unreachableVolumes, type Candidate } from './candidates.ts';
import { freeVolumesAt, needsStaticVolume, noFreeVolume } from './filters/storage.ts';

// Reserves statically provisioned PVs during the search, so that two replicas are not planned onto the same PV.

const reservationsIn = (cache: Board): Map<Candidate, Taker[]> =>
  cache.memo('takers', () => new Map<Candidate, Taker[]>());

function reservationsAt(cache: Board, candidate: Candidate, nodeInfo: Site): (Taker & { podVolume: Disk })[] {
  return [
    ...(candidate.after.podVolumes?.filter(({ kind }) => kind === 'new') ?? []),
    ...unreachableVolumes(candidate, nodeInfo).map(({ copy }) => copy),
  ]
    .filter((podVolume) => needsStaticVolume(cache, podVolume))
    .map((podVolume) => ({ podVolume, choices: freeVolumesAt(cache, podVolume, nodeInfo) }));
}

const mayTake = (cache: Board, { after: { podVolumes = [] } }: Candidate): boolean =>
  podVolumes.some((podVolume) => needsStaticVolume(cache, podVolume));

/** Reserves the PVs that a replica needs on a node. Returns a function that releases them. */
export function reserveStaticVolumes(cache: Board, candidate: Candidate, nodeInfo: Site): () => void {
  if (mayTake(cache, candidate)) reservationsIn(cache).set(candidate, reservationsAt(cache, candidate, nodeInfo));
  return () => void reservationsIn(cache).delete(candidate);
}

/** Accepts a node that still has enough unreserved PVs. Create the filter again after each reservation. */
export function staticVolumesFilter(cache: Board, candidate: Candidate): Filter | undefined {
  if (!mayTake(cache, candidate)) return undefined;
  const taken = new Map<Volume, Taker>();
  for (const taker of [...reservationsIn(cache).values()].flat()) allot(taker, taken);
  return (nodeInfo) => {
    const trial = new Map(taken);
    const unserved = reservationsAt(cache, candidate, nodeInfo).find((taker) => !allot(taker, trial));
    return unserved && noFreeVolume(cache, unserved.podVolume);
  };
}
