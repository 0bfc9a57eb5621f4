import { allot, type Taker } from '../../../model/hand-made.ts';
import type { Volume } from '../../../model/objects.ts';
import type { Board, Disk, Filter, Site } from './board.ts';
import { type Candidate, leftBehind } from './candidates.ts';
import { freeVolumesAt, needsHandMade, noFreeVolume } from './filters/storage.ts';

// A hand-made volume that one replica is to take is not there for the next.

const takersOn = (board: Board): Map<Candidate, Taker[]> => board.memo('takers', () => new Map<Candidate, Taker[]>());

function takersAt(board: Board, candidate: Candidate, site: Site): (Taker & { disk: Disk })[] {
  return [
    ...(candidate.after.disks?.filter(({ kind }) => kind === 'new') ?? []),
    ...leftBehind(candidate, site).map(({ copy }) => copy),
  ]
    .filter((disk) => needsHandMade(board, disk))
    .map((disk) => ({ disk, choices: freeVolumesAt(board, disk, site) }));
}

const mayTake = (board: Board, { after: { disks = [] } }: Candidate): boolean =>
  disks.some((disk) => needsHandMade(board, disk));

/** Sets aside what a replica needs on a node, and returns how to take that back. */
export function takeStock(board: Board, candidate: Candidate, site: Site): () => void {
  if (mayTake(board, candidate)) takersOn(board).set(candidate, takersAt(board, candidate, site));
  return () => void takersOn(board).delete(candidate);
}

/** Whether enough are left on a node. It holds until stock is next taken. */
export function stockFilter(board: Board, candidate: Candidate): Filter | undefined {
  if (!mayTake(board, candidate)) return undefined;
  const taken = new Map<Volume, Taker>();
  for (const taker of [...takersOn(board).values()].flat()) allot(taker, taken);
  return (site) => {
    const trial = new Map(taken);
    const unserved = takersAt(board, candidate, site).find((taker) => !allot(taker, trial));
    return unserved && noFreeVolume(board, unserved.disk);
  };
}
