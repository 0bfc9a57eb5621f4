import type { Mapping } from '../messages.ts';
import { SLICE_BYTES, type Extent, type SliceFill, type SliceMap } from '../system/extents.ts';
import { bytesIn, includes, subtract, unite, type Range } from '../system/ranges.ts';
import type { Opened, SliceResult, SliceTask } from './large-tasks.ts';
import { rangesOf, unmoved, within, withinAll } from './mappings.ts';
import type { Pass } from './pass.ts';
import type { WriteTracking } from './tracking.ts';

/** Reading this much costs a typical disk less than one more request. */
const SHORTEST_SKIP = 64 * 1024;

const fillOf = ({ used, full }: SliceMap, offset: number): SliceFill | undefined =>
  includes(full, offset) ? 'full' : includes(used, offset) ? 'partial' : undefined;

/** Copies the slices of one large file or device, and works out what a later pass may skip. */
export class BlockCopy {
  readonly #opened: Opened;
  readonly #pass: Pass;
  readonly #tracking: WriteTracking;
  readonly #unchanged: Extent[];
  /** The parts that were read, and were still in the same place afterwards. */
  readonly #settled: Range[] = [];

  constructor(opened: Opened, pass: Pass, tracking: WriteTracking) {
    this.#opened = opened;
    this.#pass = pass;
    this.#tracking = tracking;
    this.#unchanged = tracking.unchangedIn(opened.earlier, opened.extents);
  }

  /** Holds even if the copy is cut short. */
  get unchanged(): Mapping {
    return this.#tracking.mappingOf(this.#unchanged);
  }

  get copied(): Mapping {
    return this.#tracking.mappingOf(withinAll(this.#opened.extents, unite(rangesOf(this.#unchanged), this.#settled)));
  }

  /** Relative to the slice. Where less than half can be skipped, one read of everything is quicker. */
  #skippedIn(offset: number, length: number): Range[] {
    if (!this.#tracking.skips) return [];
    const skipped = rangesOf(within(this.#unchanged, [offset, offset + length]))
      .map(([start, end]): Range => [start - offset, end - offset])
      .filter(([start, end]) => end - start >= Math.min(length, SHORTEST_SKIP));
    return bytesIn(skipped) * 2 >= length ? skipped : [];
  }

  *#slices(used: Range[]): Generator<SliceTask> {
    const { file, size } = this.#opened;
    const wantsExtents = this.#tracking.isTracing && this.#pass.streams.state.isWarm;
    for (const [first, end] of used) {
      for (let offset = first; offset < end; offset += SLICE_BYTES) {
        const length = Math.min(SLICE_BYTES, size - offset);
        const skipped = this.#skippedIn(offset, length);
        if (bytesIn(skipped) === length) continue;
        const [source, target] = [fillOf(this.#opened.source, offset), fillOf(this.#opened.target, offset)];
        yield { file, offset, length, source, target, skipped, wantsExtents };
      }
    }
  }

  #note({ offset, length, skipped = [] }: SliceTask, { differing, extents }: SliceResult): void {
    const absolute = (ranges: Range[]): Range[] => ranges.map(([start, end]) => [offset + start, offset + end]);
    const read = withinAll(this.#opened.extents, absolute(subtract([[0, length]], skipped)));
    // A device's data can't move.
    this.#settled.push(...rangesOf(extents ? unmoved(read, extents) : read));
    if (!this.#opened.earlier || differing.length === 0 || this.#tracking.skips) return;
    this.#tracking.noteDifference(this.#opened.file?.path, withinAll(this.#unchanged, absolute(differing)));
  }

  /** Whether every slice was copied. Together they count as `bytes` of progress, unless blocks are skipped. */
  async run(bytes: number): Promise<boolean> {
    const pass = this.#pass;
    const used = unite(this.#opened.source.used, this.#opened.target.used);
    const share = (bytes * SLICE_BYTES) / bytesIn(used);
    let isWhole = true;
    await pass.forEach(this.#slices(used), async (slice) => {
      const startedAt = performance.now();
      const result = await pass.attempt(pass.streams.run('copySlice', slice, pass.signal));
      if (!result) return void (isWhole = false);
      if (slice.wantsExtents) this.#note(slice, result);
      await pass.count(result, this.#tracking.skips ? result.read : share, startedAt);
    });
    return isWhole;
  }
}
