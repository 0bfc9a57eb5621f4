// Where a file has data, holes, and space that is reserved but not written.
import { PAGE_BYTES, roundUp } from './ffi.ts';
import { ioctl, seek } from './libc.ts';
import { append, narrow, select, widen, type Range } from './ranges.ts';

/** A large file is copied in slices of this size. No block is larger. */
export const SLICE_BYTES = 4 * 2 ** 20;

/** The pages that hold data between two offsets, relative to the first. */
export function dataRanges(fd: number, start: number, end: number): Range[] {
  const ranges: Range[] = [];
  for (let from = seek(fd, start, 'data'); from < end;) {
    const to = Math.max(from + 1, Math.min(end, seek(fd, from, 'hole')));
    append(ranges, from - start, to - start);
    from = to < end ? seek(fd, to, 'data') : end;
  }
  return widen(ranges, PAGE_BYTES, end - start);
}

/** `full` has no hole, and `partial` may have some. */
export type SliceFill = 'full' | 'partial';

/** The slices that hold any data, and those that have no hole. */
export type SliceMap = Record<'used' | 'full', Range[]>;

/** Finding the next hole can take long, so it is done once for a whole file. */
export function mapSlices(fd: number, size: number): SliceMap {
  const map: SliceMap = { used: [], full: [] };
  for (let data = seek(fd, 0, 'data'); data < size;) {
    const hole = Math.max(data + 1, Math.min(size, seek(fd, data, 'hole')));
    const end = roundUp(hole, SLICE_BYTES);
    append(map.used, data - (data % SLICE_BYTES), end);
    for (const full of narrow([[data, hole === size ? end : hole]], SLICE_BYTES)) append(map.full, ...full);
    data = end < size ? seek(fd, end, 'data') : size;
  }
  return map;
}

/** The holes within a range. They may lie past the end of the file. */
export function holesIn(fd: number, [start, end]: Range): Range[] {
  const holes: Range[] = [];
  for (let from = start; from < end;) {
    const data = Math.min(end, seek(fd, from, 'data'));
    append(holes, from, data);
    from = data < end ? Math.max(data + 1, seek(fd, data, 'hole')) : end;
  }
  return holes;
}

export const hasHoles = (fd: number, size: number): boolean => size > 0 && seek(fd, 0, 'hole') < size;

export const ZERO_PAGE = Buffer.alloc(PAGE_BYTES);

export const nonZeroPages = (bytes: Buffer, ranges: Range[]): Range[] =>
  select(ranges, PAGE_BYTES, (start, end) => bytes.compare(ZERO_PAGE, 0, end - start, start, end) !== 0);

const [FS_IOC_FIEMAP, FS_IOC_GETFLAGS, FS_IOC_FSGETXATTR] = [0xc020660b, 0x80086601, 0x801c581f];
const [HEADER_BYTES, EXTENT_BYTES, EXTENTS_AT_ONCE] = [32, 56, 256];
const [FIEMAP_FLAG_XATTR, FIEMAP_EXTENT_LAST, FIEMAP_EXTENT_UNWRITTEN, FIEMAP_EXTENT_MERGED] = [2, 1, 0x800, 0x1000];
const request = Buffer.alloc(HEADER_BYTES + EXTENTS_AT_ONCE * EXTENT_BYTES);

/** Returns how many extents it has put in `request`, or undefined if the filesystem doesn't tell. */
function fiemap(fd: number, start: number, end: number, flags = 0): number | undefined {
  request.fill(0, 0, HEADER_BYTES);
  request.writeBigUInt64LE(BigInt(start), 0);
  request.writeBigInt64LE(end === Infinity ? -1n : BigInt(end - start), 8);
  request.writeUInt32LE(flags, 16);
  request.writeUInt32LE(EXTENTS_AT_ONCE, 24);
  return ioctl(fd, FS_IOC_FIEMAP, request) ? request.readUInt32LE(20) : undefined;
}

/** A range of a file, and what to add to its offsets to get those on the device. */
export type Extent = [start: number, end: number, shift: number];

/** False if the filesystem doesn't tell. */
function forEachExtent(fd: number, [from, to]: Range, visit: (extent: Extent, flags: number) => void): boolean {
  for (let [end, count]: [number, number?] = [from, EXTENTS_AT_ONCE]; count === EXTENTS_AT_ONCE && end < to;) {
    count = fiemap(fd, end, to);
    if (count === undefined) return false;
    for (let at = HEADER_BYTES; at < HEADER_BYTES + count * EXTENT_BYTES; at += EXTENT_BYTES) {
      const start = Number(request.readBigUInt64LE(at));
      end = start + Number(request.readBigUInt64LE(at + 16));
      visit([start, end, Number(request.readBigUInt64LE(at + 8)) - start], request.readUInt32LE(at + 40));
    }
  }
  return true;
}

/** Space that is allocated but not written yet, also past the end of the file. The page cache may have data for it. */
export function unwrittenRanges(fd: number): Range[] | undefined {
  const ranges: Range[] = [];
  const visit = ([start, end]: Extent, flags: number): void => {
    if (flags & FIEMAP_EXTENT_UNWRITTEN) append(ranges, start, end);
  };
  return forEachExtent(fd, [0, Infinity], visit) ? ranges : undefined;
}

/** This bounds the memory for one file. The rest of a file that has more is always read. */
const MOST_EXTENTS = 100_000;

/** The extents whose data is on the device as it is, and belongs to this file alone. */
export function plainExtents(fd: number, range: Range): Extent[] {
  const extents: Extent[] = [];
  forEachExtent(fd, range, ([start, end, shift], flags) => {
    const last = extents.at(-1);
    if (flags & ~(FIEMAP_EXTENT_LAST | FIEMAP_EXTENT_MERGED)) return;
    if (last?.[1] === start && last[2] === shift) last[1] = Math.min(end, range[1]);
    else if (extents.length < MOST_EXTENTS) extents.push([Math.max(start, range[0]), Math.min(end, range[1]), shift]);
  });
  return extents;
}

const flagsBy = (fd: number, command: number): number => (ioctl(fd, command, request) ? request.readUInt32LE(0) : 0);

const FS_XFLAG_PREALLOC = 2;

/** XFS also reserves space past the end of a growing file by itself, for a few minutes. */
export const wasPreallocatedOnXfs = (fd: number): boolean => (flagsBy(fd, FS_IOC_FSGETXATTR) & FS_XFLAG_PREALLOC) !== 0;

const [FS_ENCRYPT_FL, FS_INLINE_DATA_FL] = [0x800, 0x10000000];

/** Whether ext4 stores extended attributes for a file, other than those that hold its own data or key. */
export const hasXattrsOnExt4 = (fd: number): boolean =>
  !!fiemap(fd, 0, Infinity, FIEMAP_FLAG_XATTR) &&
  (flagsBy(fd, FS_IOC_GETFLAGS) & (FS_ENCRYPT_FL | FS_INLINE_DATA_FL)) === 0;

const [FS_JOURNAL_DATA_FL, FS_XFLAG_REALTIME, FS_XFLAG_DAX] = [0x4000, 1, 0x8000];

/** Whether a file's data reaches the disk through the journal, on another device, or without block requests. */
export const bypassesItsExtents = (fd: number): boolean =>
  (flagsBy(fd, FS_IOC_GETFLAGS) & FS_JOURNAL_DATA_FL) !== 0 ||
  (flagsBy(fd, FS_IOC_FSGETXATTR) & (FS_XFLAG_REALTIME | FS_XFLAG_DAX)) !== 0;
