import type { Mapping } from '../messages.ts';
import { SLICE_BYTES, type Extent, type SliceFill, type SliceMap } from '../system/extents.ts';
import { append, bytesIn, includes, subtract, unite, type Range } from '../system/ranges.ts';
import type { Opened, SliceResult, SliceTask } from './large-tasks.ts';
import { rangesOf, unmoved, within, withinAll } from './mappings.ts';
import type { Pass } from './pass.ts';
import type { WriteTracking } from './tracking.ts';

/** Reading this much costs a typical disk less than one more request. */
const SHORTEST_SKIP = 64 * 1024;

const fillOf = ({ used, full }: SliceMap, offset: number): SliceFill | undefined =>
  includes(full, offset) ? 'full' : includes(used, offset) ? 'partial' : undefined;

const shifted = (ranges: Range[], by: number): Range[] => ranges.map(([start, end]) => [start + by, end + by]);

/** Copies the slices of one large file or device, and works out what a later pass may skip. */
export class BlockCopy {
  readonly #opened: Opened;
  readonly #pass: Pass;
  readonly #tracking: WriteTracking;
  readonly #unchanged: Extent[];
  /** The slices in which either volume has data. */
  readonly #used: Range[];
  readonly #skipped: Extent[];
  /** The parts that were read, and were still in the same place afterwards. */
  readonly #settled: Range[] = [];

  constructor(opened: Opened, pass: Pass, tracking: WriteTracking) {
    this.#opened = opened;
    this.#pass = pass;
    this.#tracking = tracking;
    this.#unchanged = tracking.unchangedIn(opened.earlier, opened.extents);
    this.#used = unite(opened.source.used, opened.target.used);
    this.#skipped = tracking.skips ? withinAll(this.#unchanged, this.#worthSkipping()) : [];
  }

  *#sliceRanges(): Generator<Range> {
    for (const [first, end] of this.#used) {
      for (let offset = first; offset < end; offset += SLICE_BYTES) {
        yield [offset, Math.min(offset + SLICE_BYTES, this.#opened.size)];
      }
    }
  }

  /** Where less than half of a slice can be skipped, one read of all of it is quicker. */
  #worthSkipping(): Range[] {
    const all: Range[] = [];
    for (const slice of this.#sliceRanges()) {
      const length = slice[1] - slice[0];
      const ranges = rangesOf(within(this.#unchanged, slice)).filter(
        ([start, end]) => end - start >= Math.min(length, SHORTEST_SKIP),
      );
      if (bytesIn(ranges) * 2 >= length) for (const range of ranges) append(all, ...range);
    }
    return all;
  }

  /** The parts that this copy won't touch. This stays valid even if the copy is interrupted. */
  get skipped(): Mapping {
    return this.#tracking.mappingOf(this.#skipped);
  }

  get copied(): Mapping {
    return this.#tracking.mappingOf(withinAll(this.#opened.extents, unite(rangesOf(this.#skipped), this.#settled)));
  }

  *#slices(): Generator<SliceTask> {
    const { file, source, target } = this.#opened;
    const wantsExtents = this.#tracking.isTracing && this.#pass.streams.state.isWarm;
    for (const [offset, end] of this.#sliceRanges()) {
      const [length, skipped] = [end - offset, shifted(rangesOf(within(this.#skipped, [offset, end])), -offset)];
      if (bytesIn(skipped) === length) continue;
      yield {
        file,
        offset,
        length,
        source: fillOf(source, offset),
        target: fillOf(target, offset),
        skipped,
        wantsExtents,
      };
    }
  }

  #note({ offset, length, skipped = [], wantsExtents }: SliceTask, { differing, extents }: SliceResult): void {
    this.#tracking.noteDifferences(this.#opened, this.#unchanged, shifted(differing, offset));
    if (!wantsExtents) return;
    const read = withinAll(this.#opened.extents, shifted(subtract([[0, length]], skipped), offset));
    // A device's data can't move.
    for (const range of rangesOf(extents ? unmoved(read, extents) : read)) this.#settled.push(range);
  }

  /** Whether every slice was copied. Together they count as `bytes` of progress, unless blocks are skipped. */
  async run(bytes: number): Promise<boolean> {
    const pass = this.#pass;
    const share = (bytes * SLICE_BYTES) / bytesIn(this.#used);
    let isWhole = true;
    await pass.forEach(this.#slices(), async (slice) => {
      const startedAt = performance.now();
      const result = await pass.attempt(pass.streams.run('copySlice', slice, pass.signal));
      if (!result) return void (isWhole = false);
      this.#note(slice, result);
      await pass.count(result, this.#tracking.skips ? result.read : share, startedAt);
    });
    return isWhole;
  }
}
