// Makes one slice of a large file or a device equal to the source's.
import { CopyError, shownPath } from '../failure.ts';
import type { Slice } from '../messages.ts';
import { DIGEST_BYTES, type Digester } from '../system/digests.ts';
import { dataRanges, nonZeroPages, SLICE_BYTES, type SliceFill } from '../system/extents.ts';
import { allocate } from '../system/ffi.ts';
import { readAt, readFromDisk, writeAt } from '../system/io.ts';
import { dropFromCache, fallocate, writeBack } from '../system/libc.ts';
import { intersect, select, subtract, widen, type Range } from '../system/ranges.ts';
import type { DigestTables } from './digest-tables.ts';

const { bytes: buffer } = allocate(SLICE_BYTES);
const UNKNOWN = Buffer.alloc(DIGEST_BYTES);

export interface SliceContext {
  fd: number;
  digester: Digester;
  /** Left out for a file that is too small to have a table. */
  tables?: DigestTables;
}

/** What we know of the slice's blocks on the new volume. */
class KnownDigests {
  readonly #context: SliceContext;
  readonly #slice: Slice;
  readonly #digests: Buffer;

  constructor(context: SliceContext, slice: Slice) {
    const { digester, tables } = context;
    const length = digester.positionOf(slice.length);
    this.#context = context;
    this.#slice = slice;
    this.#digests = tables?.read(slice.path, digester.positionOf(slice.offset), length) ?? Buffer.alloc(length);
  }

  #save(): void {
    const { digester, tables } = this.#context;
    tables?.write(this.#slice.path, digester.positionOf(this.#slice.offset), this.#digests);
  }

  /** Must come before the blocks are changed, in case the change fails halfway. */
  forget(blocks: Range[]): void {
    const { digester } = this.#context;
    for (const [start, end] of blocks) this.#digests.fill(0, digester.positionOf(start), digester.positionOf(end));
    if (blocks.length > 0) this.#save();
  }

  /** Reads the blocks. `beforeSaving` can still fail, and leave them unknown. */
  learn(blocks: Range[], from: 'disk' | 'cache', beforeSaving?: () => void): void {
    if (blocks.length === 0) return;
    const { fd, digester } = this.#context;
    const { path, offset } = this.#slice;
    for (const [start, end] of blocks) {
      const length =
        from === 'disk'
          ? readFromDisk(fd, buffer.subarray(start), offset + start, end - start)
          : readAt(fd, buffer.subarray(start, end), offset + start);
      if (length < end - start) throw new CopyError('mismatch', `the size of ${shownPath(path)}`);
    }
    digester.ofBlocks(buffer, blocks, this.#digests);
    beforeSaving?.();
    this.#save();
  }

  #blocksWhere(blocks: Range[], matches: (at: number) => boolean): Range[] {
    const { digester } = this.#context;
    return select(blocks, digester.blockBytes, (start) => matches(digester.positionOf(start)));
  }

  unknownIn(blocks: Range[]): Range[] {
    if (!this.#digests.includes(UNKNOWN)) return [];
    return this.#blocksWhere(blocks, (at) => UNKNOWN.compare(this.#digests, at, at + DIGEST_BYTES) === 0);
  }

  differingIn(blocks: Range[]): Range[] {
    const { digests } = this.#slice;
    if (this.#digests.equals(digests)) return [];
    return this.#blocksWhere(
      blocks,
      (at) => this.#digests.compare(digests, at, at + DIGEST_BYTES, at, at + DIGEST_BYTES) !== 0,
    );
  }
}

/** Where the filesystem can't punch a hole, overwrites whatever isn't zeros. */
function makeHole(fd: number, offset: number, [start, end]: Range): void {
  if (fallocate(fd, 'punch', offset + start, offset + end)) return;
  readFromDisk(fd, buffer.subarray(start), offset + start, end - start);
  for (const [from, to] of nonZeroPages(buffer, [[start, end]])) {
    writeAt(fd, buffer.subarray(from, to).fill(0), offset + from);
  }
}

export function compareSlice(context: SliceContext, slice: Slice & { fill: SliceFill }): Range[] {
  const { fd, digester } = context;
  const { offset, length, data } = slice;
  const blocksOf = (ranges: Range[]): Range[] => widen(ranges, digester.blockBytes, length);
  const present: Range[] = slice.fill === 'full' ? [[0, length]] : dataRanges(fd, offset, offset + length);
  const known = new KnownDigests(context, slice);

  const holes = subtract(subtract(present, slice.skipped), data);
  known.forget(blocksOf(holes));
  for (const hole of holes) makeHole(fd, offset, hole);

  // A block that has a hole here and data in the source is written without being compared, even if that data is zeros.
  const comparable = subtract(blocksOf(data), blocksOf(subtract(data, present)));
  // From the disk, because the page cache may hold data that an earlier mover failed to flush.
  known.learn(known.unknownIn(comparable), 'disk');
  return subtract(blocksOf(data), subtract(comparable, known.differingIn(comparable)));
}

export function writeSlice(
  context: SliceContext,
  slice: Slice & { blocks: Range[]; isWarm: boolean },
  payload: Buffer,
): void {
  const { fd } = context;
  const { path, offset, length, blocks, isWarm } = slice;
  const known = new KnownDigests(context, slice);
  known.forget(blocks);
  let taken = 0;
  for (const [start, end] of intersect(blocks, slice.data)) {
    writeAt(fd, payload.subarray(taken, (taken += end - start)), offset + start);
  }
  // The final pass doesn't wait here, since its flush does.
  known.learn(blocks, 'cache', () => writeBack(fd, isWarm ? 'finish' : 'start', offset, offset + length));
  if (isWarm) dropFromCache(fd, offset, offset + length);
  const [differing] = known.differingIn(blocks);
  if (differing) {
    throw new CopyError('mismatch', `offset ${offset + differing[0]} of ${path ? shownPath(path) : 'the device'}`);
  }
}
