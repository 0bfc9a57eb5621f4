import { countersOf, diskOf, SECTOR_BYTES, type Counters, type Disk } from './disk.ts';
import { completionIn } from './events.ts';
import { TraceInstance } from './instance.ts';
import type { TraceGeometry, TraceRequest } from './messages.ts';

/** This bounds the memory of the tracker and the mover, whatever the size of the disk. */
const MOST_GRANULES = 2 ** 24;
const SMALLEST_GRANULE = 4096;
const READ_EVERY_MS = 20;
const LONGEST_CHECK_MS = 2000;

const isSame = (a: Counters, b: Counters): boolean => a.written === b.written && a.discarded === b.discarded;

/** Marks the parts of a volume that are written, and proves that it has missed no write. */
export class Trace {
  readonly geometry: TraceGeometry;
  readonly #request: TraceRequest;
  readonly #disk: Disk;
  readonly #instance: TraceInstance;
  readonly #timer: NodeJS.Timeout;
  readonly #traced: Counters = { written: 0, discarded: 0 };
  /** What the kernel had counted before the trace began. */
  readonly #before: Counters;
  #marks: Buffer;
  #failure?: Error;

  constructor(folder: string, request: TraceRequest) {
    this.#request = request;
    this.#disk = diskOf(request);
    const bytes = this.#disk.sectors * SECTOR_BYTES;
    const granuleBytes = Math.max(SMALLEST_GRANULE, 2 ** Math.ceil(Math.log2(bytes / MOST_GRANULES)));
    this.geometry = { granuleBytes, granules: Math.ceil(bytes / granuleBytes) };
    this.#marks = Buffer.alloc(Math.ceil(this.geometry.granules / 8));
    this.#instance = new TraceInstance(folder, this.#disk.number);
    this.#timer = setInterval(() => this.#readFor(READ_EVERY_MS * 5), READ_EVERY_MS);
    try {
      let last: Counters | undefined;
      // The kernel counts a request a moment after it has traced it, so one sample could be off by that request.
      this.#before = this.#untraced(
        (found) => !!last && isSame(last, found),
        (found) => (last = found),
      );
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  #mark(sector: number, sectors: number): void {
    const { granuleBytes, granules } = this.geometry;
    const from = ((sector - this.#disk.start) * SECTOR_BYTES) / granuleBytes;
    const end = Math.min(granules, from + (sectors * SECTOR_BYTES) / granuleBytes);
    for (let granule = Math.max(0, Math.floor(from)); granule < end; granule++) {
      this.#marks[granule >>> 3] = (this.#marks[granule >>> 3] ?? 0) | (1 << (granule & 7));
    }
  }

  /** True if it has read every event that there is. */
  #readFor(ms: number): boolean {
    try {
      for (const until = performance.now() + ms; !this.#failure && performance.now() < until;) {
        const lines = this.#instance.read();
        if (!lines) return true;
        for (const line of lines) {
          const completion = completionIn(line);
          if (!completion)
            throw new Error(line.includes('LOST') ? 'the trace lost events' : 'the trace has an unknown form');
          if (completion.kind === 'read' || completion.sectors === 0) continue;
          this.#traced[completion.kind] += completion.sectors;
          this.#mark(completion.sector, completion.sectors);
          if (completion.kind === 'discarded' && this.#disk.hidesDiscards) this.#marks.fill(0xff);
        }
      }
    } catch (error) {
      this.#failure = error as Error;
    }
    return false;
  }

  /** The sectors that the kernel has counted and we haven't traced, at a moment when no request completed. */
  #untraced(isAccepted: (found: Counters) => boolean, onOther?: (found: Counters) => void): Counters {
    let problem = 'the disk was never idle for long enough to check the trace';
    for (const until = performance.now() + LONGEST_CHECK_MS; performance.now() < until;) {
      const counted = countersOf(this.#disk);
      const isRead = this.#readFor(LONGEST_CHECK_MS);
      if (this.#failure) throw this.#failure;
      if (!isRead || !isSame(counted, countersOf(this.#disk))) continue;
      const found = {
        written: counted.written - this.#traced.written,
        discarded: counted.discarded - this.#traced.discarded,
      };
      if (isAccepted(found)) return found;
      onOther?.(found);
      problem = "the sectors traced differ from the disk's own count";
    }
    throw new Error(problem);
  }

  /** A bit for each granule that was written since the last call. Throws unless that is certain. */
  collect(): Buffer {
    if (JSON.stringify(diskOf(this.#request)) !== JSON.stringify(this.#disk))
      throw new Error('the device has changed size');
    this.#untraced((found) => isSame(found, this.#before));
    const marks = this.#marks;
    this.#marks = Buffer.alloc(marks.length);
    return marks;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#instance.remove();
  }
}
