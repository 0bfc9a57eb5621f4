import fs from 'node:fs';
import { ERRNO, errnoOf } from '../failure.ts';
import { roundUp } from './ffi.ts';
import { dropFromCache, isCached, setDirect } from './libc.ts';

/** Returns less than the buffer's length only at the end of the file. */
export function readAt(fd: number, into: Buffer, offset: number, enough = into.length): number {
  let filled = 0;
  while (filled < enough) {
    const length = fs.readSync(fd, into, filled, into.length - filled, offset + filled);
    if (length === 0) break;
    filled += length;
  }
  return Math.min(filled, enough);
}

export function writeAt(fd: number, bytes: Uint8Array, offset: number): void {
  for (let done = 0; done < bytes.length;) done += fs.writeSync(fd, bytes, done, bytes.length - done, offset + done);
}

/**
 * Reads from the disk itself, and adds nothing to the page cache. The offset and the buffer must start at a page, and the
 * buffer must have room for whole pages.
 */
export function readFromDisk(fd: number, into: Buffer, offset: number, length: number): number {
  if (setDirect(fd, true)) {
    try {
      return readAt(fd, into.subarray(0, roundUp(length)), offset, length);
    } catch (error) {
      // Some filesystems accept O_DIRECT, and then want a larger alignment.
      if (errnoOf(error) !== ERRNO.EINVAL) throw error;
    } finally {
      setDirect(fd, false);
    }
  }
  const filled = readAt(fd, into.subarray(0, length), offset);
  dropFromCache(fd, offset, offset + length);
  return filled;
}

/** A file this small takes about as much memory as its inode does, and keeping it out of the cache would double its cost. */
export const TINY_BYTES = 16 * 1024;

/** Uses the page cache if it has the whole range. It never adds to it, which would evict the application's pages. */
export const readSparingCache = (fd: number, into: Buffer, offset: number, length: number): number =>
  offset + length <= TINY_BYTES || isCached(fd, offset, offset + length)
    ? readAt(fd, into.subarray(0, length), offset)
    : readFromDisk(fd, into, offset, length);
