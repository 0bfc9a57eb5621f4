import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import path from 'node:path';
import { Buffers, isZero, readAt, writeAt, ZEROS } from './buffers.ts';
import { Digester, digestsAt, stretchesOf } from './digests.ts';
import { CopyFailure } from './failure.ts';
import { pathIn, placeFile } from './place-file.ts';
import { partOf, PROTOCOL_VERSION, type Extent, type Greeting, type Target, type WantedFile } from './protocol.ts';
import { Table, UNKNOWN, UNWRITTEN } from './table.ts';

const READS_AT_ONCE = 8;
/** The smallest hole that a filesystem makes. */
const PAGE_BYTES = 4096;

interface OpenFile {
  handle: FileHandle;
  table: Table;
  sparse: boolean;
}

export const tablesIn = (scratch: string): string => path.join(scratch, 'tables');

/** The new volume, where it is mounted: a directory, or a block device. */
export class LocalTarget implements Target {
  readonly #root: string;
  readonly #scratch: string;
  readonly #buffers = new Buffers(READS_AT_ONCE);
  readonly #files = new Map<number, OpenFile>();
  #digester!: Digester;

  constructor(root: string, scratch: string) {
    this.#root = root;
    this.#scratch = scratch;
  }

  async greet({ version, blockBytes }: Greeting): Promise<Buffer> {
    if (version !== PROTOCOL_VERSION) {
      throw new CopyFailure(
        'tools',
        `The two movers use different protocol versions: ${version} and ${PROTOCOL_VERSION}.`,
      );
    }
    const keyFile = path.join(this.#scratch, `key-${blockBytes}`);
    if (!fs.existsSync(keyFile)) {
      fs.rmSync(this.#scratch, { recursive: true, force: true });
      fs.mkdirSync(tablesIn(this.#scratch), { recursive: true, mode: 0o700 });
      fs.writeFileSync(`${keyFile}.next`, randomBytes(16));
      fs.renameSync(`${keyFile}.next`, keyFile);
    }
    const key = fs.readFileSync(keyFile);
    this.#digester = new Digester(key, blockBytes);
    return key;
  }

  async open({ names, size, sparse, mtimeNs }: WantedFile): ReturnType<Target['open']> {
    const [name] = names;
    const placed = name === undefined ? { isNew: false } : placeFile(this.#root, names);
    if (!placed) return 'blocked';
    const filePath = pathIn(this.#root, name ?? '.');
    const found = fs.statSync(filePath, { bigint: true });
    if (Number(found.size) === size && String(found.mtimeNs) === mtimeNs) return 'same';
    const handle = await fs.promises.open(filePath, 'r+');
    const file = { handle, sparse, table: new Table(tablesIn(this.#scratch), filePath, found, placed.isNew) };
    if (name !== undefined && Number(found.size) !== size) await this.#resize(file, Number(found.size), size);
    this.#files.set(handle.fd, file);
    return handle.fd;
  }

  async #resize({ handle, table, sparse }: OpenFile, from: number, to: number): Promise<void> {
    const { blockBytes } = this.#digester;
    table.forgetFrom(Math.floor(Math.min(from, to) / blockBytes));
    await handle.truncate(to);
    const [first, whole] = [this.#digester.blocksIn(from), Math.floor(to / blockBytes)];
    // If the source file isn't sparse, its zeros are really written: the application may have preallocated that space.
    if (sparse) table.fill(first, whole, this.#digester.of(ZEROS.subarray(0, blockBytes)));
    else table.fill(first, this.#digester.blocksIn(to), UNWRITTEN);
    table.noteSize(to);
  }

  #fileOf(file: number): OpenFile {
    const found = this.#files.get(file);
    if (!found) throw new CopyFailure('internal', `No file ${file} is open.`);
    return found;
  }

  #readBack({ file, offset, length }: Extent): Promise<Buffer> {
    const { handle, table } = this.#fileOf(file);
    return this.#buffers.use(async (buffer) => {
      const digests = this.#digester.of(await readAt(handle, buffer, offset, length));
      table.set(offset / this.#digester.blockBytes, digests);
      return digests;
    });
  }

  async digests(extent: Extent): Promise<Buffer> {
    const { blockBytes } = this.#digester;
    const count = this.#digester.blocksIn(extent.length);
    const digests = this.#fileOf(extent.file).table.get(extent.offset / blockBytes, count);
    for (const unknown of stretchesOf(count, (block) => digestsAt(digests, block).equals(UNKNOWN) || undefined)) {
      const read = await this.#readBack(partOf(extent, unknown.first * blockBytes, unknown.count * blockBytes));
      read.copy(digestsAt(digests, unknown.first, unknown.count));
    }
    return digests;
  }

  async write(extent: Extent, data = ZEROS.subarray(0, extent.length)): Promise<Buffer> {
    const { handle, table, sparse } = this.#fileOf(extent.file);
    const first = extent.offset / this.#digester.blockBytes;
    // Mark the digests as unknown first, in case this process is killed during the write.
    table.fill(first, first + this.#digester.blocksIn(extent.length), UNKNOWN);
    await (sparse ? this.#writeAroundHoles(handle, data, extent.offset) : writeAt(handle, data, extent.offset));
    return this.#readBack(extent);
  }

  #writeAroundHoles(handle: FileHandle, data: Buffer, offset: number): Promise<void> {
    const pages = (bytes: Buffer, first: number, count = 1): Buffer =>
      bytes.subarray(first * PAGE_BYTES, (first + count) * PAGE_BYTES);
    return this.#buffers.use(async (buffer) => {
      const present = await readAt(handle, buffer, offset, data.length);
      const isDue = (page: number): true | undefined =>
        !isZero(pages(data, page)) || !isZero(pages(present, page)) || undefined;
      for (const { first, count } of stretchesOf(Math.ceil(data.length / PAGE_BYTES), isDue)) {
        await writeAt(handle, pages(data, first, count), offset + first * PAGE_BYTES);
      }
    });
  }

  async close(file: number): Promise<void> {
    const { handle, table } = this.#fileOf(file);
    this.#files.delete(file);
    table.close();
    await handle.close();
  }
}
