import type { TimeEstimate } from '../../model/time-estimate.ts';
import type { Amount, Backlog } from './report.ts';

/** What a copy adds to an outage. */
export interface CopyTime extends TimeEstimate {
  /** What `high` would still be after catching up fully. */
  floor: number;
}

/** A file costs about as much as this many bytes. */
const FILE_WEIGHT = 32 * 1024;
/** A cloud's general-purpose disk, for a copy that nothing could measure beforehand. */
export const ASSUMED_RATE = 125 * 2 ** 20;

/** Time for the signal to reach the mover, and for the kubelet to see it end. */
export const OVERHEAD: TimeEstimate = { low: 0.3, high: 1.5 };
/** How much faster or slower a step may be than the last time it was measured. */
const [AT_BEST, AT_WORST] = [0.5, 1.5];
/**
 * Lower than AT_WORST, because the measured passes shared the disk with the application, and the final pass doesn't.
 */
const FINAL_PASS_AT_WORST = 1.2;

export const smallWeight = ({ bytes, files, large }: Amount): number => bytes - large + files * FILE_WEIGHT;

function secondsFor(backlog: Backlog, checked: Amount, writes: number): number {
  const writeRate = backlog.writeRate || ASSUMED_RATE;
  return (
    smallWeight(checked) / (backlog.fileRate || ASSUMED_RATE) +
    checked.large / (backlog.scanRate || 2 * writeRate) +
    writes / writeRate
  );
}

/** `trackedSeconds` is how long large files took in the last warm pass, if the final one will skip blocks as that did. */
export function finalPassTime(backlog: Backlog, verify: 'changed' | 'full', trackedSeconds?: number): CopyTime {
  const { behind, busy, whole, writes, listSeconds } = backlog;
  // With `--verify full`, the mover discards its saved checksums and reads the new volume too.
  const everything = verify === 'full' ? { ...whole, bytes: whole.bytes + whole.large, large: 2 * whole.large } : whole;
  function timeFor(changed: Amount, written: number): number {
    if (verify === 'full' || trackedSeconds === undefined) {
      return (
        listSeconds + secondsFor(backlog, verify === 'changed' && backlog.trustsCtime ? changed : everything, written)
      );
    }
    return (
      listSeconds +
      secondsFor(backlog, { ...changed, bytes: changed.bytes - changed.large, large: 0 }, 0) +
      trackedSeconds
    );
  }
  return {
    low: OVERHEAD.low + AT_BEST * timeFor(behind, writes),
    high: OVERHEAD.high + FINAL_PASS_AT_WORST * timeFor(busy.bytes > behind.bytes ? busy : behind, writes),
    floor: OVERHEAD.high + FINAL_PASS_AT_WORST * timeFor(busy, 0),
  };
}

/** The least that a final pass needs for the work that its listing has found. */
export const leastSecondsFor = (backlog: Backlog, work: Amount): number => AT_BEST * secondsFor(backlog, work, 0);

/** Time for a new mover to be scheduled, and to mount disks that are already attached. */
const MOVER_START: TimeEstimate = { low: 0.5, high: 6 };

/**
 * The time for a volume that can't be read while its replica runs: all of it is copied, then verified. `rate` covers
 * both steps, and comes from an earlier cold copy.
 */
export function coldCopyTime(bytes: number, known: 'used' | 'capacity' = 'capacity', rate?: number): CopyTime {
  const high = MOVER_START.high + (rate ? (AT_WORST * bytes) / rate : (2 * bytes) / ASSUMED_RATE);
  const low = MOVER_START.low + (known === 'used' ? (AT_BEST * bytes) / (rate ?? ASSUMED_RATE) : 0);
  return { low, high, floor: high };
}

/** The kubelet reports an unmount in its node's status, which it updates every ten seconds. */
const UNMOUNT_SECONDS = 10;

/** `seconds` is how long an incremental snapshot and a restore took while the replica was running. */
export function snapshotTime(seconds: number): CopyTime {
  const high = OVERHEAD.high + UNMOUNT_SECONDS + AT_WORST * seconds;
  return { low: OVERHEAD.low + AT_BEST * seconds, high, floor: high };
}
