// What the side that reads the old volume asks of the side that has the new one. On one node they are the same thread.
import type { MoverFailure } from '../spec/report.ts';
import type { Extent, SliceFill, SliceMap } from './system/extents.ts';
import type { Range } from './system/ranges.ts';

/** A file of this size or more is compared block by block. */
export const LARGE_BYTES = 2 ** 20;

export interface Attributes {
  mode: number;
  /** Left out if the new volume gives every file the same owner. */
  owner?: [uid: number, gid: number];
  mtime: [seconds: number, nanoseconds: number];
  /** Names and values, in latin1. */
  xattrs: [string, string][];
  /** The source's NFSv4 ACL, if it is equivalent to the mode. It is written only to replace an ACL that is not. */
  plainAcl?: string;
}

/** Anything but a directory or a large file. */
export interface SmallEntry {
  /** All its hard links. */
  paths: string[];
  type: number;
  attributes: Attributes;
  size: number;
  /** A file's digest, or a symlink's target. */
  content: string;
  device: [number, number];
}

/** Part of a large file. For a block volume, the path is empty. */
export interface Slice {
  path: string;
  offset: number;
  length: number;
  /** Where the source has data, relative to `offset`. */
  data: Range[];
  /** Blocks that are known to be unchanged. They are left alone, and `data` omits them. */
  skipped: Range[];
  /** Of each block that has data. */
  digests: Uint8Array;
}

/** Where a file's data was on the old volume's device when it was copied. Write tracking compares this. */
export interface Mapping {
  /** The trace, and how many times it had been collected before the data was read. */
  trace: number;
  generation: number;
  extents: Extent[];
}

/** Identifies the state of a verified entry. It changes if anything changes that entry on the new volume. */
export type Fingerprint = number;

/** A large file that was renamed within its directory, such as a recycled write-ahead log segment. */
export type Rename = [from: string, to: string];

export interface DirectoryNames {
  path: string;
  /** What may stay in it, joined with slashes. */
  names?: string;
  /** Oldest first. */
  renames?: Rename[];
}

export interface Survey {
  /** The space and inodes that our copy uses so far. */
  taken: { bytes: number; inodes: number };
  space: { bytes: number; bytesForRoot: number; inodes: number };
  scratchBytes: number;
}

export interface TargetRequests {
  /** Returns the number that later requests must carry. Requests with an earlier one have ended, or will be refused. */
  begin(): number;
  /**
   * `forcedOwner` is the UID:GID that every file gets, whichever owner we set. `foldsNames` means that the filesystem
   * ignores case or accents in names.
   */
  describe(options: { dropsLostAndFound: boolean }): {
    forcedOwner?: string;
    foldsNames?: boolean;
    deviceBytes: number;
  };
  rootOwnerAndMode(): { uid: number; gid: number; mode: number };
  /** Counting what is `taken` means listing the new volume. */
  survey(options: { countsTaken: boolean }): Survey;
  fingerprints(paths: string[]): (Fingerprint | undefined)[];
  /** Parents come first. */
  makeDirectories(directories: DirectoryNames[]): void;
  finishDirectories(directories: { path: string; attributes: Attributes }[]): (Fingerprint | MoverFailure)[];
  /** The payload has the files' contents, one after the other. Without it, only a file that is equal is finished. */
  putEntries(request: { entries: SmallEntry[]; isWarm: boolean }): (Fingerprint | 'needs-contents' | MoverFailure)[];
  /**
   * Makes the paths the only names of one file of that size. Returns where it has data, and its saved mapping, which is
   * no longer kept.
   */
  openLarge(file: { paths: string[]; size: number }): { slices: SliceMap; mapping?: Mapping };
  /** Keeps the mapping for as long as the file's digests are valid. */
  keepMapping(file: { path: string; mapping: Mapping }): void;
  /** Makes holes where the source has them. Returns the blocks that differ. */
  compareSlice(request: Slice & { fill: SliceFill }): Range[];
  /** The payload has the data in these blocks. They are read back, and must have the source's digests. */
  writeSlice(request: Slice & { blocks: Range[]; isWarm: boolean }): void;
  finishLarge(file: { path: string; attributes: Attributes; reserved: Range[] }): Fingerprint;
  forgetDigests(): void;
  flush(): void;
}

export type Method = keyof TargetRequests;

export interface Request<M extends Method = Method> {
  session: number;
  method: M;
  argument: Parameters<TargetRequests[M]>[0];
}

/** Sends one request at a time. */
export type TargetLink = <M extends Method>(
  request: Request<M>,
  payload?: Buffer,
) => ReturnType<TargetRequests[M]> | Promise<ReturnType<TargetRequests[M]>>;
