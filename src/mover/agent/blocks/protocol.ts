// What the helper that reads the old volume asks of the one that has the new volume. On one node they are one process.

export const PROTOCOL_VERSION = 1;

export interface Greeting {
  version: number;
  blockBytes: number;
}

/** A file to be made like its source. Paths are in latin1, which keeps any bytes. */
export interface WantedFile {
  /** All its hard links, each starting with `./`. A block device has none. */
  names: string[];
  size: number;
  /** Where its source reads as zeros, it may have holes. */
  sparse: boolean;
  /** If given, a file that has this mtime and size already is taken to be the same. */
  mtimeNs?: string;
}

export interface Extent {
  file: number;
  /** A multiple of the block size. */
  offset: number;
  length: number;
}

/** At most `length` bytes of an extent, from `start` on. */
export const partOf = ({ file, offset, length: whole }: Extent, start: number, length: number): Extent => ({
  file,
  offset: offset + start,
  length: Math.min(length, whole - start),
});

export interface Target {
  /** Resolves to the key of the digests. */
  greet(greeting: Greeting): Promise<Buffer>;
  /** `blocked`: something else is at its path, which a later pass removes. */
  open(wanted: WantedFile): Promise<number | 'same' | 'blocked'>;
  /** Of each block in the extent. */
  digests(extent: Extent): Promise<Buffer>;
  /** Resolves to the digests of what it then reads there. Without data, it writes zeros. */
  write(extent: Extent, data?: Buffer): Promise<Buffer>;
  close(file: number): Promise<void>;
}
