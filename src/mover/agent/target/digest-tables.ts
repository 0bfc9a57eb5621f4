import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { inScratch } from '../failure.ts';
import type { Mapping } from '../messages.ts';
import { readAt, writeAt } from '../system/io.ts';
import { VERSION_BYTES, withoutCtime } from '../system/stat.ts';

const MAPPING = '.mapping';

function isOfVersion(table: number, version: string | undefined): boolean {
  const header = Buffer.alloc(VERSION_BYTES);
  readAt(table, header, 0);
  return version !== undefined && [version, withoutCtime(version)].includes(header.toString('latin1'));
}

/**
 * For each large file on the new volume, the digests of the blocks that we have read there. They are in the scratch
 * space, so that memory doesn't grow with the volume. A digest of zeros means that the block has to be read.
 *
 * A table starts with the version of its file, and is void if the file has another. While we are changing the file, that
 * version has no ctime.
 */
export class DigestTables {
  readonly #folder: string;

  constructor(scratch: string) {
    this.#folder = join(scratch, 'digests');
    inScratch(() => fs.mkdirSync(this.#folder, { recursive: true }));
  }

  #fileFor(path: string): string {
    return join(this.#folder, createHash('sha256').update(path).digest('hex'));
  }

  #use<T>(path: string, work: (fd: number) => T): T {
    return inScratch(() => {
      const fd = fs.openSync(this.#fileFor(path), fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600);
      try {
        return work(fd);
      } finally {
        fs.closeSync(fd);
      }
    });
  }

  /**
   * Keeps the first `length` bytes of digests if they are of this version of the file, and none otherwise. Removes the
   * file's mapping, and returns it if the digests were valid.
   */
  open(path: string, version: string | undefined, length: number): Mapping | undefined {
    const file = this.#fileFor(path) + MAPPING;
    return this.#use(path, (fd) => {
      const isValid = isOfVersion(fd, version);
      const mapping = isValid && fs.existsSync(file) ? (deserialize(fs.readFileSync(file)) as Mapping) : undefined;
      fs.rmSync(file, { force: true });
      fs.ftruncateSync(fd, isValid ? VERSION_BYTES + length : 0);
      return mapping;
    });
  }

  /** Follows a file that we have just renamed, which has changed its ctime. */
  move(from: { path: string; version: string }, to: { path: string; version?: string }): void {
    this.forget(to.path);
    if (to.version === undefined || !this.#use(from.path, (fd) => isOfVersion(fd, from.version))) {
      return this.forget(from.path);
    }
    const [before, after] = [this.#fileFor(from.path), this.#fileFor(to.path)];
    for (const suffix of ['', MAPPING]) {
      if (fs.existsSync(before + suffix)) inScratch(() => fs.renameSync(before + suffix, after + suffix));
    }
    this.setVersion(to.path, to.version);
  }

  keepMapping(path: string, mapping: Mapping): void {
    inScratch(() => fs.writeFileSync(this.#fileFor(path) + MAPPING, serialize(mapping)));
  }

  setVersion(path: string, version: string): void {
    this.#use(path, (fd) => writeAt(fd, Buffer.from(version, 'latin1'), 0));
  }

  read(path: string, position: number, length: number): Buffer {
    const digests = Buffer.alloc(length);
    this.#use(path, (fd) => readAt(fd, digests, VERSION_BYTES + position));
    return digests;
  }

  write(path: string, position: number, digests: Uint8Array): void {
    this.#use(path, (fd) => writeAt(fd, digests, VERSION_BYTES + position));
  }

  forget(path: string): void {
    for (const suffix of [MAPPING, '']) fs.rmSync(this.#fileFor(path) + suffix, { force: true });
  }

  forgetAll(): void {
    for (const name of fs.readdirSync(this.#folder)) fs.rmSync(join(this.#folder, name));
  }
}
