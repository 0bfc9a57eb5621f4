import type { Span } from '../model/span.ts';

export interface Amount {
  bytes: number;
  files: number;
  /** The part of `bytes` that is compared block by block. */
  large: number;
}

/** What a mover measured in its warm passes. Rates are in weight a second, and 0 until they are known. */
export interface Backlog {
  /** What changed during the last pass. */
  behind: Amount;
  /** That, and every file that has changed in any pass. */
  busy: Amount;
  whole: Amount;
  /** The bytes that the final pass can expect to write to large files. */
  writes: number;
  /** Otherwise the final pass reads everything. */
  trustsCtime: boolean;
  /** Otherwise every file that changed is copied whole. */
  copiesBlocks: boolean;
  listSeconds: number;
  copyRate: number;
  checkRate: number;
  scanRate: number;
  writeRate: number;
}

/** What a copy adds to an outage. */
export interface CopyTime extends Span {
  /** What `high` would still be after catching up fully. */
  floor: number;
}

/** A file costs about as much as this many bytes. The scripts weigh their work the same way. */
export const FILE_WEIGHT = 32 * 1024;
/** A cloud's general-purpose disk, for a copy that nothing could measure beforehand. */
export const ASSUMED_RATE = 125 * 2 ** 20;

/** For the signal to reach the mover, its programs to start, and the kubelet to see it end. */
const OVERHEAD: Span = { low: 0.3, high: 1.5 };
/** The final pass has the disk to itself, but the application's shutdown may leave it more to do. */
const [AT_BEST, AT_WORST] = [0.5, 1.5];

const smallWeight = ({ bytes, files, large }: Amount): number => bytes - large + files * FILE_WEIGHT;

function secondsFor(backlog: Backlog, copied: Amount, checked: Amount, writes: number): number {
  const checkRate = backlog.checkRate || ASSUMED_RATE;
  const writeRate = backlog.writeRate || ASSUMED_RATE;
  return (
    smallWeight(copied) / (backlog.copyRate || checkRate) +
    smallWeight(checked) / checkRate +
    checked.large / (backlog.scanRate || 2 * writeRate) +
    writes / writeRate
  );
}

export function finalPassTime(backlog: Backlog, verify: 'changed' | 'full'): CopyTime {
  const { behind, busy, whole, writes, listSeconds } = backlog;
  // In full, the helper forgets its digests and reads the new volume too.
  const everything = verify === 'full' ? { ...whole, bytes: whole.bytes + whole.large, large: 2 * whole.large } : whole;
  const timeFor = (copied: Amount, written: number): number =>
    listSeconds +
    secondsFor(backlog, copied, verify === 'changed' && backlog.trustsCtime ? copied : everything, written);
  return {
    low: OVERHEAD.low + AT_BEST * timeFor(behind, writes),
    high: OVERHEAD.high + AT_WORST * timeFor(busy.bytes > behind.bytes ? busy : behind, writes),
    floor: OVERHEAD.high + AT_WORST * timeFor(busy, 0),
  };
}

/** The least that a final pass needs for the work that its listing has found. */
export const leastSecondsFor = (backlog: Backlog, work: Amount): number =>
  AT_BEST * secondsFor(backlog, backlog.trustsCtime ? work : backlog.behind, work, 0);

/** For a volume that can't be read while its replica runs: all of it is copied, then all of it is checked. */
export function coldCopyTime(bytes: number): CopyTime {
  const high = OVERHEAD.high + (2 * bytes) / ASSUMED_RATE;
  return { low: OVERHEAD.low + bytes / ASSUMED_RATE / 2, high, floor: high };
}
