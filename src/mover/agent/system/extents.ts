// Where a file has data, holes, and space that is reserved but not written.
import { PAGE_BYTES } from './ffi.ts';
import { ioctl, seek } from './libc.ts';
import { append, select, widen, type Range } from './ranges.ts';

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

/** By offset, the slices that hold data. Finding the next hole can take long, so it is done once for a whole file. */
export function mapSlices(fd: number, size: number): Map<number, SliceFill> {
  const slices = new Map<number, SliceFill>();
  for (let data = seek(fd, 0, 'data'); data < size;) {
    const hole = Math.max(data + 1, Math.min(size, seek(fd, data, 'hole')));
    let offset = data - (data % SLICE_BYTES);
    for (; offset < hole; offset += SLICE_BYTES) {
      slices.set(offset, offset >= data && Math.min(size, offset + SLICE_BYTES) <= hole ? 'full' : 'partial');
    }
    data = offset < size ? seek(fd, offset, 'data') : size;
  }
  return slices;
}

export const ZERO_PAGE = Buffer.alloc(PAGE_BYTES);

export const nonZeroPages = (bytes: Buffer, ranges: Range[]): Range[] =>
  select(ranges, PAGE_BYTES, (start, end) => bytes.compare(ZERO_PAGE, 0, end - start, start, end) !== 0);

const [FS_IOC_FIEMAP, FS_IOC_GETFLAGS, FS_IOC_FSGETXATTR] = [0xc020660b, 0x80086601, 0x801c581f];
const [HEADER_BYTES, EXTENT_BYTES, EXTENTS_AT_ONCE] = [32, 56, 256];
const [FIEMAP_FLAG_XATTR, FIEMAP_EXTENT_UNWRITTEN] = [2, 0x800];
const request = Buffer.alloc(HEADER_BYTES + EXTENTS_AT_ONCE * EXTENT_BYTES);

/** Returns how many extents from `start` on it has put in `request`. */
function fiemap(fd: number, start: number, flags = 0): number {
  request.fill(0, 0, HEADER_BYTES);
  request.writeBigUInt64LE(BigInt(start), 0);
  request.writeBigInt64LE(-1n, 8);
  request.writeUInt32LE(flags, 16);
  request.writeUInt32LE(EXTENTS_AT_ONCE, 24);
  return ioctl(fd, FS_IOC_FIEMAP, request) ? request.readUInt32LE(20) : 0;
}

/** Space that is allocated but not written yet, also past the end of the file. The page cache may have data for it. */
export function unwrittenRanges(fd: number): Range[] {
  const ranges: Range[] = [];
  for (let end = 0, count = EXTENTS_AT_ONCE; count === EXTENTS_AT_ONCE;) {
    count = fiemap(fd, end);
    for (let at = HEADER_BYTES; at < HEADER_BYTES + count * EXTENT_BYTES; at += EXTENT_BYTES) {
      const start = Number(request.readBigUInt64LE(at));
      end = start + Number(request.readBigUInt64LE(at + 16));
      if (request.readUInt32LE(at + 40) & FIEMAP_EXTENT_UNWRITTEN) append(ranges, start, end);
    }
  }
  return ranges;
}

const flagsBy = (fd: number, command: number): number => (ioctl(fd, command, request) ? request.readUInt32LE(0) : 0);

const FS_XFLAG_PREALLOC = 2;

/** XFS also reserves space past the end of a growing file by itself, for a few minutes. */
export const wasPreallocatedOnXfs = (fd: number): boolean => (flagsBy(fd, FS_IOC_FSGETXATTR) & FS_XFLAG_PREALLOC) !== 0;

const [FS_ENCRYPT_FL, FS_INLINE_DATA_FL] = [0x800, 0x10000000];

/** Whether ext4 stores extended attributes for a file, other than those that hold its own data or key. */
export const hasXattrsOnExt4 = (fd: number): boolean =>
  fiemap(fd, 0, FIEMAP_FLAG_XATTR) > 0 && (flagsBy(fd, FS_IOC_GETFLAGS) & (FS_ENCRYPT_FL | FS_INLINE_DATA_FL)) === 0;
