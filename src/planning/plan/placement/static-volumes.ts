import type { Volume } from '../../../model/objects.ts';
import { assignVolume, type VolumeCandidates } from '../../../model/static-volumes.ts';
import { unreachableVolumes, type Candidate } from './candidates.ts';
import { freeVolumesAt, needsStaticVolume, noFreeVolume } from './filters/storage.ts';
import type { SchedulerCache, PodVolumeInfo, Filter, NodeInfo } from './scheduler-cache.ts';

// Reserves statically provisioned PVs during the search, so that two replicas are not planned onto the same PV.

const reservationsIn = (cache: SchedulerCache): Map<Candidate, VolumeCandidates[]> =>
  cache.memo('takers', () => new Map<Candidate, VolumeCandidates[]>());

function reservationsAt(
  cache: SchedulerCache,
  candidate: Candidate,
  nodeInfo: NodeInfo,
): (VolumeCandidates & { podVolume: PodVolumeInfo })[] {
  return [
    ...(candidate.after.podVolumes?.filter(({ kind }) => kind === 'new') ?? []),
    ...unreachableVolumes(candidate, nodeInfo).map(({ copy }) => copy),
  ]
    .filter((podVolume) => needsStaticVolume(cache, podVolume))
    .map((podVolume) => ({ podVolume, choices: freeVolumesAt(cache, podVolume, nodeInfo) }));
}

const mayTake = (cache: SchedulerCache, { after: { podVolumes = [] } }: Candidate): boolean =>
  podVolumes.some((podVolume) => needsStaticVolume(cache, podVolume));

/** Reserves the PVs that a replica needs on a node. Returns a function that releases them. */
export function reserveStaticVolumes(cache: SchedulerCache, candidate: Candidate, nodeInfo: NodeInfo): () => void {
  if (mayTake(cache, candidate)) reservationsIn(cache).set(candidate, reservationsAt(cache, candidate, nodeInfo));
  return () => void reservationsIn(cache).delete(candidate);
}

/** Accepts a node that still has enough unreserved PVs. Create the filter again after each reservation. */
export function staticVolumesFilter(cache: SchedulerCache, candidate: Candidate): Filter | undefined {
  if (!mayTake(cache, candidate)) return undefined;
  const taken = new Map<Volume, VolumeCandidates>();
  for (const taker of [...reservationsIn(cache).values()].flat()) assignVolume(taker, taken);
  return (nodeInfo) => {
    const trial = new Map(taken);
    const unserved = reservationsAt(cache, candidate, nodeInfo).find((taker) => !assignVolume(taker, trial));
    return unserved && noFreeVolume(cache, unserved.podVolume);
  };
}
