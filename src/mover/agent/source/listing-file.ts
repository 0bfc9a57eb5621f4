import fs from 'node:fs';
import { join } from 'node:path';
import { CopyError, inScratch } from '../failure.ts';
import type { Rename } from '../messages.ts';
import { readAt, writeAt } from '../system/io.ts';
import { VERSION_BYTES } from '../system/stat.ts';

/** The new volume has an equal entry at this path. For a directory, that means its attributes. */
export const CLEAN = 1;
/** The new volume has this directory, with no name in it that the listing lacks. */
export const PRUNED = 2;
/** It changed so recently that it could change again and keep its ctime. */
export const FRESH = 4;
/** It has been changed in place before, and may well be again. */
export const BUSY = 8;

export interface ListedEntry {
  /** Its position in the listing. */
  number: number;
  /** A directory's whole path, or the name of anything else in the directory before it. */
  name: string;
  /** A directory appears twice: as a name in its parent, and later as a heading that its own names follow. */
  isHeading: boolean;
  type: number;
  isLinked: boolean;
  isLarge: boolean;
  /** The bytes of data. */
  bytes: number;
  version: string;
}

// A record is: flags and type (2 bytes), length of the name (4), bytes (8), version, name.
const [HEADING, LINKED, LARGE, TYPE] = [1, 2, 4, 0xf000];
const [VERSION_AT, NAME_AT] = [14, 14 + VERSION_BYTES];
/** Larger than any record. */
const BUFFER_BYTES = 2 ** 20;

/**
 * The entries of the old volume, directory by directory, in a scratch file. Only five bytes for each are in memory.
 * Directories are in depth-first order and names are sorted, so two listings can be compared in one read.
 */
export class Listing {
  /** By directory, until it has been pruned on the new volume. */
  readonly renames = new Map<string, Rename[]>();
  count = 0;
  fileBytes = 0;
  readonly #fd: number;
  #states = new Uint8Array(1024);
  /** The fingerprint of each clean entry's copy on the new volume. */
  fingerprints = new Uint32Array(1024);
  readonly #pending = Buffer.allocUnsafe(BUFFER_BYTES);
  #pendingBytes = 0;

  constructor(scratch: string) {
    const file = join(scratch, 'listing');
    this.#fd = inScratch(() => fs.openSync(file, 'w+', 0o600));
    // The open file needs no name, and unlinking it lets the next listing use the same path.
    fs.unlinkSync(file);
  }

  has(number: number, state: number): boolean {
    return ((this.#states[number] ?? 0) & state) === state;
  }

  stateOf(number: number): number {
    return this.#states[number] ?? 0;
  }

  mark(number: number, state: number): void {
    this.#states[number] = this.stateOf(number) | state;
  }

  unmark(number: number, state: number): void {
    this.#states[number] = this.stateOf(number) & ~state;
  }

  /** From now on, nothing is known about the new volume. */
  distrust(): void {
    for (let number = 0; number < this.count; number++) this.unmark(number, CLEAN | PRUNED);
  }

  add(
    { name, isHeading, type, isLinked, isLarge, bytes, version }: Omit<ListedEntry, 'number'>,
    state: number,
  ): number {
    if (this.#pendingBytes + NAME_AT + name.length > BUFFER_BYTES) this.#flush();
    const [buffer, at] = [this.#pending, this.#pendingBytes];
    buffer.writeUInt16LE(type | (isHeading ? HEADING : 0) | (isLinked ? LINKED : 0) | (isLarge ? LARGE : 0), at);
    buffer.writeUInt32LE(name.length, at + 2);
    buffer.writeDoubleLE(bytes, at + 6);
    buffer.write(version + name, at + VERSION_AT, 'latin1');
    this.#pendingBytes += NAME_AT + name.length;
    if (this.count === this.#states.length) {
      this.#states = new Uint8Array(this.#states.buffer.transfer(2 * this.count));
      this.fingerprints = new Uint32Array(this.fingerprints.buffer.transfer(8 * this.count));
    }
    this.#states[this.count] = state;
    return this.count++;
  }

  #flush(): void {
    inScratch(() => writeAt(this.#fd, this.#pending.subarray(0, this.#pendingBytes), this.fileBytes));
    this.fileBytes += this.#pendingBytes;
    this.#pendingBytes = 0;
  }

  /** Every heading, and the other entries that are `wanted`. */
  *entries(wanted: (number: number) => boolean = () => true): Generator<ListedEntry, undefined> {
    this.#flush();
    const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
    for (let [number, offset] = [0, 0]; number < this.count;) {
      const length = readAt(this.#fd, buffer, offset);
      let at = 0;
      for (let end; at + NAME_AT <= length && (end = at + NAME_AT + buffer.readUInt32LE(at + 2)) <= length; at = end) {
        const flags = buffer.readUInt16LE(at);
        if (flags & HEADING || wanted(number)) {
          yield {
            number,
            name: buffer.toString('latin1', at + NAME_AT, end),
            isHeading: (flags & HEADING) !== 0,
            type: flags & TYPE,
            isLinked: (flags & LINKED) !== 0,
            isLarge: (flags & LARGE) !== 0,
            bytes: buffer.readDoubleLE(at + 6),
            version: buffer.toString('latin1', at + VERSION_AT, at + NAME_AT),
          };
        }
        number++;
      }
      if (at === 0) throw new CopyError('internal', 'The listing in the scratch space is cut off.');
      offset += at;
    }
  }

  close(): void {
    fs.closeSync(this.#fd);
  }
}
