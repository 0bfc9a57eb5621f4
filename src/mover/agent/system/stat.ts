import fs from 'node:fs';
import { crc32 } from 'node:zlib';
import { statx } from './libc.ts';

export const { S_IFREG: FILE, S_IFDIR: DIRECTORY, S_IFLNK: SYMLINK, S_IFBLK: BLOCK_DEVICE } = fs.constants;

export interface Stat {
  type: number;
  mode: number;
  uid: number;
  gid: number;
  links: number;
  size: number;
  /** The bytes that it takes on the disk. */
  allocated: number;
  /** Its STATX_ATTR flags, such as immutable. */
  flags: number;
  /** Seconds and nanoseconds. */
  mtime: [number, number];
  ctimeMs: number;
  /** The major and minor number of a device node. */
  device: [number, number];
  /** Its filesystem, inode number, size and ctime, in that order. A change to the file changes this. */
  version: string;
}

export const VERSION_BYTES = 36;

/** The same for all hard links to a file, and for no other file. */
export const inodeIn = (version: string): string => version.slice(0, 16);

export const withoutCtime = (version: string): string => version.slice(0, 24).padEnd(VERSION_BYTES, '\0');

const longAt = (bytes: Buffer, offset: number): number =>
  bytes.readUInt32LE(offset) + bytes.readInt32LE(offset + 4) * 2 ** 32;

/** Undefined if there is no such name. A symlink is not followed. */
export function statAt(directory: number, name: string): Stat | undefined {
  const bytes = statx(directory, name);
  if (!bytes) return undefined;
  const mode = bytes.readUInt16LE(28);
  return {
    type: mode & fs.constants.S_IFMT,
    mode: mode & 0o7777,
    uid: bytes.readUInt32LE(20),
    gid: bytes.readUInt32LE(24),
    links: bytes.readUInt32LE(16),
    size: longAt(bytes, 40),
    allocated: longAt(bytes, 48) * 512,
    flags: bytes.readUInt32LE(8),
    mtime: [longAt(bytes, 112), bytes.readUInt32LE(120)],
    ctimeMs: longAt(bytes, 96) * 1000 + bytes.readUInt32LE(104) / 1e6,
    device: [bytes.readUInt32LE(128), bytes.readUInt32LE(132)],
    // This comes last, because it moves the filesystem and the ctime next to the inode number and the size.
    version: bytes
      .copyWithin(24, 136, 144)
      .copyWithin(48, 96, 108)
      .toString('latin1', 24, 24 + VERSION_BYTES),
  };
}

export const statOf = (fd: number): Stat => statAt(fd, '') as Stat;

/** The bytes of a file that hold data, divided among its hard links. */
export const dataBytesOf = ({ type, size, allocated, links }: Stat): number =>
  type === FILE ? Math.min(size, allocated) / Math.max(1, links) : 0;

const FILESYSTEMS: Record<number, Filesystem> = { 0xef53: 'ext4', 0x58465342: 'xfs', 0x9123683e: 'btrfs' };

/** The filesystems that update ctime on every change, including a write through mmap to a page that was flushed. */
export type Filesystem = 'ext4' | 'xfs' | 'btrfs';

export const filesystemOf = (path: string): Filesystem | undefined => FILESYSTEMS[fs.statfsSync(path).type >>> 0];

/** A hash of what a change to an entry would change. Only a local filesystem keeps inode numbers and ctimes steady. */
export const fingerprintOf = ({ version, size, mtime, mode }: Stat, isLocal: boolean): number =>
  crc32(isLocal ? version : [size, mtime[0], mode].join());

/** The major and minor number of the device that an entry is on. */
export function filesystemDeviceIn(version: string): [number, number] {
  const bytes = Buffer.from(version, 'latin1');
  return [bytes.readUInt32LE(0), bytes.readUInt32LE(4)];
}
