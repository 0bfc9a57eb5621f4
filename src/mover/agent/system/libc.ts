// The system calls that Node.js lacks. Names are in latin1, and are relative to an open directory.
import fs from 'node:fs';
import type { Socket } from 'node:net';
import { CopyError, ERRNO } from '../failure.ts';
import { addressOf, allocate, bind, checked } from './ffi.ts';

const [INT, UINT, LONG, POINTER] = ['int32', 'uint32', 'int64', 'pointer'] as const;

const c = {
  openat: bind('openat', [INT, POINTER, INT, UINT], INT),
  statx: bind('statx', [INT, POINTER, INT, UINT, POINTER], INT),
  mkdirat: bind('mkdirat', [INT, POINTER, UINT], INT),
  mknodat: bind('mknodat', [INT, POINTER, UINT, LONG], INT),
  symlinkat: bind('symlinkat', [POINTER, INT, POINTER], INT),
  readlinkat: bind('readlinkat', [INT, POINTER, POINTER, LONG], INT),
  linkat: bind('linkat', [INT, POINTER, INT, POINTER, INT], INT),
  renameat: bind('renameat', [INT, POINTER, INT, POINTER], INT),
  unlinkat: bind('unlinkat', [INT, POINTER, INT], INT),
  fchownat: bind('fchownat', [INT, POINTER, UINT, UINT, INT], INT),
  futimens: bind('futimens', [INT, POINTER], INT),
  utimensat: bind('utimensat', [INT, POINTER, POINTER, INT], INT),
  flistxattr: bind('flistxattr', [INT, POINTER, LONG], INT),
  listxattr: bind('listxattr', [POINTER, POINTER, LONG], INT),
  getxattr: bind('getxattr', [POINTER, POINTER, POINTER, LONG], INT),
  setxattr: bind('setxattr', [POINTER, POINTER, POINTER, LONG, INT], INT),
  removexattr: bind('removexattr', [POINTER, POINTER], INT),
  lseek: bind('lseek', [INT, LONG, INT], LONG),
  fallocate: bind('fallocate', [INT, INT, LONG, LONG], INT),
  ioctl: bind('ioctl', [INT, LONG, POINTER], INT),
  fcntl: bind('fcntl', [INT, INT, INT], INT),
  setsockopt: bind('setsockopt', [INT, INT, INT, POINTER, UINT], INT),
  dup: bind('dup', [INT], INT),
  syncfs: bind('syncfs', [INT], INT),
  syncFileRange: bind('sync_file_range', [INT, LONG, LONG, UINT], INT),
  fadvise: bind('posix_fadvise', [INT, LONG, LONG, INT], INT),
  mmap: bind('mmap', [LONG, LONG, INT, INT, INT, LONG], LONG),
  mincore: bind('mincore', [LONG, LONG, POINTER], INT),
  munmap: bind('munmap', [LONG, LONG], INT),
};

const [AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH] = [
  -100, 0x100, 0x200, 0x400, 0x1000,
];
export const O_PATH = 0o10000000;

/** The longest value of an extended attribute, and the longest list of their names. */
const LONGEST_ANSWER = 65_536;
const [first, second, answer] = [allocate(4096), allocate(4096), allocate(LONGEST_ANSWER)];

function text(value: string, memory = first): bigint {
  if (value.length >= memory.bytes.length) throw new CopyError('listing', 'A name is longer than Linux allows.');
  memory.bytes[memory.bytes.write(value, 'latin1')] = 0;
  return memory.address;
}

const answered = (length: number): string => answer.bytes.toString('latin1', 0, length);

/** An open file. One that was opened with O_PATH, such as a symlink, can be changed only through /proc. */
export interface OpenFile {
  fd: number;
  isPathOnly?: boolean;
}

/** Leads to the open file itself, whatever has happened to its name. */
export const procPath = (fd: number): string => `/proc/self/fd/${fd}`;

/** Never follows a symlink. Returns -1 for an `expected` error. */
export const openAt = (directory: number, name: string, flags: number, expected?: number[]): number =>
  checked(c.openat(directory, text(name), flags | fs.constants.O_NOFOLLOW | fs.constants.O_NOCTTY, 0o600), expected);

const STATX_BASIC_STATS = 0x7ff;
const MISSING = [ERRNO.ENOENT, ERRNO.ESTALE];

/** The `struct statx` of a name, or of `fd` itself if the name is empty. The next call overwrites it. */
export function statx(fd: number, name: string): Buffer | undefined {
  const result = c.statx(fd, text(name), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS, answer.address);
  return checked(result, name ? MISSING : undefined) < 0 ? undefined : answer.bytes;
}

export const makeDirectory = (directory: number, name: string): void =>
  void checked(c.mkdirat(directory, text(name), 0o700));

export function makeNode(directory: number, name: string, type: number, [major, minor]: [number, number]): void {
  const device = (BigInt(minor >> 8) << 20n) | BigInt((major << 8) | (minor & 0xff));
  checked(c.mknodat(directory, text(name), type | 0o600, device));
}

export const makeSymlink = (directory: number, name: string, to: string): void =>
  void checked(c.symlinkat(text(to, second), directory, text(name)));

export const readSymlink = (fd: number): string =>
  answered(checked(c.readlinkat(fd, text(''), answer.address, BigInt(LONGEST_ANSWER))));

export const makeHardLink = (directory: number, name: string, to: number): void =>
  void checked(c.linkat(AT_FDCWD, text(procPath(to), second), directory, text(name), AT_SYMLINK_FOLLOW));

export const rename = (directory: number, from: string, to: string): void =>
  void checked(c.renameat(directory, text(from), directory, text(to, second)));

export const unlink = (directory: number, name: string, isDirectory: boolean, expected?: number[]): void =>
  void checked(c.unlinkat(directory, text(name), isDirectory ? AT_REMOVEDIR : 0), expected);

export const setOwner = (fd: number, uid: number, gid: number): void =>
  void checked(c.fchownat(fd, text(''), uid, gid, AT_EMPTY_PATH));

export const setMode = ({ fd, isPathOnly }: OpenFile, mode: number): void =>
  isPathOnly ? fs.chmodSync(procPath(fd), mode) : fs.fchmodSync(fd, mode);

const UTIME_OMIT = (1n << 30n) - 2n;

export function setMtime({ fd, isPathOnly }: OpenFile, [seconds, nanoseconds]: [number, number]): void {
  const { bytes, address } = second;
  bytes.writeBigInt64LE(UTIME_OMIT, 8);
  bytes.writeBigInt64LE(BigInt(seconds), 16);
  bytes.writeBigInt64LE(BigInt(nanoseconds), 24);
  checked(isPathOnly ? c.utimensat(AT_FDCWD, text(procPath(fd)), address, 0) : c.futimens(fd, address));
}

const NOT_SUPPORTED = [ERRNO.ENOTSUP];

export function listXattrs({ fd, isPathOnly }: OpenFile): string[] {
  const list = (room: bigint): number =>
    checked(
      isPathOnly ? c.listxattr(text(procPath(fd)), answer.address, room) : c.flistxattr(fd, answer.address, room),
      NOT_SUPPORTED,
    );
  // The kernel allocates a buffer as large as ours, so first ask whether the file has any attributes.
  const length = list(0n) > 0 ? list(BigInt(LONGEST_ANSWER)) : 0;
  return length > 0 ? answered(length - 1).split('\0') : [];
}

export function getXattr(fd: number, name: string): string | undefined {
  const result = c.getxattr(text(procPath(fd)), text(name, second), answer.address, BigInt(LONGEST_ANSWER));
  return checked(result, [ERRNO.ENODATA, ERRNO.ENOTSUP]) < 0 ? undefined : answered(result);
}

export function setXattr(fd: number, name: string, value: string, expected: number[]): void {
  const length = BigInt(answer.bytes.write(value, 'latin1'));
  checked(c.setxattr(text(procPath(fd)), text(name, second), answer.address, length, 0), expected);
}

export const removeXattr = (fd: number, name: string): void =>
  void checked(c.removexattr(text(procPath(fd)), text(name, second)));

const WHENCE = { end: 2, data: 3, hole: 4 };

/** Returns Infinity if there is no data or hole from `offset` on. */
export function seek(fd: number, offset: number, to: keyof typeof WHENCE): number {
  const found = checked(c.lseek(fd, BigInt(offset), WHENCE[to]), [ERRNO.ENXIO]);
  return found < 0 ? Infinity : found;
}

/** NFS can reserve space only within a file's size. */
const FALLOCATE = { reserve: 0, 'reserve-past-end': 1, punch: 3 };

/** False if the filesystem can't do it. */
export const fallocate = (fd: number, action: keyof typeof FALLOCATE, start: number, end: number): boolean =>
  checked(c.fallocate(fd, FALLOCATE[action], BigInt(start), BigInt(end - start)), NOT_SUPPORTED) === 0;

/** False if the filesystem doesn't know the request. */
export const ioctl = (fd: number, request: number, argument: Buffer): boolean =>
  checked(c.ioctl(fd, BigInt(request), addressOf(argument)), [
    ERRNO.ENOTSUP,
    ERRNO.ENOTTY,
    ERRNO.EINVAL,
    ERRNO.ENOSYS,
  ]) === 0;

const F_SETFL = 4;

/** False if the filesystem has no direct I/O. */
export const setDirect = (fd: number, isDirect: boolean): boolean =>
  checked(c.fcntl(fd, F_SETFL, isDirect ? fs.constants.O_DIRECT : 0), [ERRNO.EINVAL]) === 0;

const descriptorOf = (socket: Socket): number => (socket as unknown as { _handle: { fd: number } })._handle.fd;

/** A descriptor that another thread can take over. */
export const duplicate = (socket: Socket): number => checked(c.dup(descriptorOf(socket)));

const [IPPROTO_TCP, TCP_USER_TIMEOUT] = [6, 18];

/** Keepalive probes stop while sent data is unacknowledged, and Linux then tries for a quarter of an hour. */
export function limitSilence(socket: Socket, ms: number): void {
  second.bytes.writeUInt32LE(ms);
  // A sandboxed kernel may not have this option.
  c.setsockopt(descriptorOf(socket), IPPROTO_TCP, TCP_USER_TIMEOUT, second.address, 4);
}

export const syncFilesystem = (fd: number): void => void checked(c.syncfs(fd));

const WRITEBACK = { start: 2, finish: 7 };

/** An `end` equal to `start` means the end of the file. */
export const writeBack = (fd: number, action: keyof typeof WRITEBACK, start = 0, end = 0): void =>
  void checked(c.syncFileRange(fd, BigInt(start), BigInt(end - start), WRITEBACK[action]));

const POSIX_FADV_DONTNEED = 4;

export const dropFromCache = (fd: number, start = 0, end = 0): void =>
  void c.fadvise(fd, BigInt(start), BigInt(end - start), POSIX_FADV_DONTNEED);

const [PROT_READ, MAP_SHARED] = [1, 1];

/** Whether the page cache has every page of a range, which must be less than 256 MiB long. */
export function isCached(fd: number, start: number, end: number): boolean {
  const length = BigInt(end - start);
  const mapping = c.mmap(0n, length, PROT_READ, MAP_SHARED, fd, BigInt(start));
  if (mapping === -1n) return false;
  // With pages larger than 4 KiB, the kernel fills in fewer of these.
  const pages = answer.bytes.subarray(0, Math.ceil((end - start) / 4096)).fill(1);
  const result = c.mincore(mapping, length, answer.address);
  c.munmap(mapping, length);
  return result === 0 && !pages.includes(0);
}
