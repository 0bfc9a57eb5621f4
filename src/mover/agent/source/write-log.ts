import type { Extent } from '../system/extents.ts';

/** This bounds the memory for a device with very scattered writes. The rest of it is then read. */
const MOST_PARTS = 250_000;

/** For each granule of the device, the collection of the trace that last showed a write to it. */
export class WriteLog {
  /** How many times the trace has been collected. */
  generation = 0;
  /** The bytes that the latest collection showed to be written. */
  latestBytes = 0;
  readonly #granuleBytes: number;
  readonly #lastWritten: Uint16Array;

  constructor(granuleBytes: number, granules: number) {
    this.#granuleBytes = granuleBytes;
    this.#lastWritten = new Uint16Array(granules);
  }

  get isFull(): boolean {
    return this.generation === 2 ** 16 - 1;
  }

  /** `written` has a bit for each granule. */
  add(written: Uint8Array): void {
    this.generation++;
    this.latestBytes = 0;
    for (let at = 0; at < written.length; at++) {
      for (let bits = written[at] ?? 0, granule = at * 8; bits !== 0; bits >>= 1, granule++) {
        if (!(bits & 1)) continue;
        this.#lastWritten[granule] = this.generation;
        this.latestBytes += this.#granuleBytes;
      }
    }
  }

  /** The parts of the extents, of at least `shortest` bytes, that no write has completed to since that generation. */
  notWrittenSince(generation: number, extents: Extent[], shortest: number): Extent[] {
    const [size, lastWritten] = [this.#granuleBytes, this.#lastWritten];
    const parts: Extent[] = [];
    for (const [start, end, shift] of extents) {
      let from = start;
      for (
        let [granule, last] = [Math.floor((start + shift) / size), (end + shift) / size];
        granule < last;
        granule++
      ) {
        // What lies past the end of the device that was traced counts as written.
        if ((lastWritten[granule] ?? Infinity) <= generation) continue;
        const at = granule * size - shift;
        if (at - from >= shortest && parts.push([from, at, shift]) >= MOST_PARTS) return parts;
        from = at + size;
      }
      if (from < end) parts.push([from, end, shift]);
    }
    return parts;
  }
}
