// What the mover asks of the tracker, over a socket that only the two containers share. One connection is one trace.
import type { Filesystem } from '../system/stat.ts';

export interface TraceRequest {
  /** The major and minor number. */
  device: [number, number];
  /** Left out for a block volume. */
  filesystem?: Filesystem;
}

export interface TraceGeometry {
  granuleBytes: number;
  granules: number;
}

export type TrackerRequest = TraceRequest | 'collect';

/** The payload of the answer to `collect` has a bit for each granule that was written since the last one. */
export type TrackerAnswer = { geometry?: TraceGeometry } | { problem: string; isLasting: boolean };

/** Why writes to this volume can't be tracked, however often it is tried. */
export class Untrackable extends Error {}
