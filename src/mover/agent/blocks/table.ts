import { createHash } from 'node:crypto';
import fs, { type BigIntStats } from 'node:fs';
import path from 'node:path';
import { DIGEST_BYTES } from './digests.ts';

// A table has the digest of each block of one file on the new volume. It lives in the scratch space, so that the
// helper's memory doesn't grow with the volume, and the helper can be killed at any moment.
//
//   inode (8 bytes)   size (8)   seal (16)   length of the path (4)   path   digests
//
// A table is open from when the helper takes up its file until the end of that pass, while rsync sets the file's
// attributes. Only then do its times count. It is void if they change after that, or its size ever does.

const [SIZE_AT, SEAL_AT, LENGTH_AT, PATH_AT] = [8, 16, 32, 36];
const OPEN = Buffer.alloc(LENGTH_AT - SEAL_AT);
const FILL_BLOCKS = 65_536;

/** What a hole in the table reads as. The block has to be read to be known. */
export const UNKNOWN = Buffer.alloc(DIGEST_BYTES);
/** The block has never been written, and has to be, whatever it is to hold. */
export const UNWRITTEN = Buffer.alloc(DIGEST_BYTES, 0xff);

const sealOf = ({ mtimeNs, ctimeNs }: BigIntStats): Buffer =>
  createHash('sha256').update([mtimeNs, ctimeNs].join()).digest().subarray(0, OPEN.length);

function read(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  fs.readSync(descriptor, bytes, 0, length, position);
  return bytes;
}

function write(descriptor: number, position: number, bytes: Buffer): void {
  for (let done = 0; done < bytes.length;) {
    done += fs.writeSync(descriptor, bytes, done, bytes.length - done, position + done);
  }
}

function describes(descriptor: number, file: BigIntStats): boolean {
  const header = read(descriptor, 0, LENGTH_AT);
  const seal = header.subarray(SEAL_AT);
  const isSameFile = header.readBigUInt64LE() === file.ino && header.readBigUInt64LE(SIZE_AT) === file.size;
  return isSameFile && (seal.equals(OPEN) || seal.equals(sealOf(file)));
}

export class Table {
  readonly #descriptor: number;
  readonly #start: number;

  /** Opens the table of the file at `filePath`, which is empty unless it still describes that file. */
  constructor(folder: string, filePath: Buffer, file: BigIntStats, isNew: boolean) {
    const name = path.join(folder, createHash('sha256').update(filePath).digest('hex'));
    this.#descriptor = fs.openSync(name, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
    this.#start = PATH_AT + filePath.length;
    if (isNew || !describes(this.#descriptor, file)) fs.ftruncateSync(this.#descriptor);
    const header = Buffer.concat([Buffer.alloc(PATH_AT), filePath]);
    header.writeBigUInt64LE(file.ino);
    header.writeBigUInt64LE(file.size, SIZE_AT);
    header.writeUInt32LE(filePath.length, LENGTH_AT);
    write(this.#descriptor, 0, header);
  }

  get(first: number, count: number): Buffer {
    return read(this.#descriptor, this.#start + first * DIGEST_BYTES, count * DIGEST_BYTES);
  }

  set(first: number, digests: Buffer): void {
    write(this.#descriptor, this.#start + first * DIGEST_BYTES, digests);
  }

  fill(first: number, end: number, digest: Buffer): void {
    for (let block = first; block < end; block += FILL_BLOCKS) {
      this.set(block, Buffer.alloc(Math.min(FILL_BLOCKS, end - block) * DIGEST_BYTES, digest));
    }
  }

  noteSize(bytes: number): void {
    write(this.#descriptor, SIZE_AT, Buffer.from(BigUint64Array.of(BigInt(bytes)).buffer));
  }

  forgetFrom(block: number): void {
    fs.ftruncateSync(this.#descriptor, this.#start + block * DIGEST_BYTES);
  }

  close(): void {
    fs.closeSync(this.#descriptor);
  }
}

function statOf(filePath: Buffer): BigIntStats | undefined {
  try {
    return fs.lstatSync(filePath, { bigint: true });
  } catch {
    return undefined;
  }
}

/** Ends a pass. The tables of files that have gone or changed are deleted. */
export function sealTables(folder: string): void {
  for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
    const descriptor = fs.openSync(path.join(folder, name), 'r+');
    const file = statOf(read(descriptor, PATH_AT, read(descriptor, LENGTH_AT, 4).readUInt32LE()));
    if (file?.isFile() && describes(descriptor, file)) write(descriptor, SEAL_AT, sealOf(file));
    else fs.unlinkSync(path.join(folder, name));
    fs.closeSync(descriptor);
  }
}
