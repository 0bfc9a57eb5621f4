import fs from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel } from '../../../model/concurrency.ts';
import { Buffers, CHUNK_BYTES, isZero, readAt } from './buffers.ts';
import { digestsAt, stretchesOf, type Digester } from './digests.ts';
import { codeOf, CopyFailure, copyFailureOf } from './failure.ts';
import { pathIn } from './place-file.ts';
import { partOf, type Extent, type Target, type WantedFile } from './protocol.ts';
import type { DigestThreads } from './threads.ts';
import type { WorkItem } from './work-list.ts';

export const READS_AT_ONCE = 16;
const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, O_DIRECT } = fs.constants;

export interface CopierOptions {
  source: string;
  /** Connections to the new volume. Each file uses the one that is copying the fewest files. */
  targets: Target[];
  digester: Digester;
  threads?: DigestThreads;
  bytesPerSecond?: number;
  /** Skips a file whose copy has the same size and mtime. Only for a pass that isn't relied on for verification. */
  isQuick: boolean;
}

/** Reads the source once, and writes the blocks that the target doesn't have. */
export class Copier {
  readonly tally = { read: 0, written: 0, pausedMs: 0 };
  readonly #options: CopierOptions;
  readonly #buffers: Buffers;
  readonly #filesOn: Map<Target, number>;
  readonly #began = performance.now();

  constructor(options: CopierOptions) {
    this.#options = options;
    this.#filesOn = new Map(options.targets.map((target) => [target, 0]));
    this.#buffers = new Buffers(options.bytesPerSecond ? 1 : READS_AT_ONCE);
  }

  /** True if the file was copied whole, and didn't change meanwhile. */
  async copyFile({ names, sparse }: WorkItem): Promise<boolean> {
    const file = pathIn(this.#options.source, names[0] ?? '');
    let handle: FileHandle | undefined;
    try {
      handle = await fs.promises.open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).catch(unlessReplaced);
      const before = await handle?.stat({ bigint: true });
      // The application may have put anything there since the listing, such as a link that leads off the volume.
      if (!handle || !before?.isFile() || !fs.readlinkSync(`/proc/self/fd/${handle.fd}`, 'buffer').equals(file)) {
        return false;
      }
      const mtimeNs = this.#options.isQuick ? String(before.mtimeNs) : undefined;
      const isWhole = await this.#copy(handle, { names, size: Number(before.size), sparse, mtimeNs });
      const after = await handle.stat({ bigint: true });
      return isWhole && after.ctimeNs === before.ctimeNs && after.size === before.size;
    } catch (error) {
      throw copyFailureOf(error, names[0]);
    } finally {
      await handle?.close();
    }
  }

  /** A device's page cache can be older than the application's direct writes. */
  async copyDevice(size: number): Promise<void> {
    const { source } = this.#options;
    const handle = await fs.promises.open(source, O_RDONLY | (fs.statSync(source).isBlockDevice() ? O_DIRECT : 0));
    const isWhole = await this.#copy(handle, { names: [], size, sparse: false });
    await handle.close();
    if (!isWhole) throw new CopyFailure('io', `The old volume ends before its size of ${size} bytes.`);
  }

  async #copy(handle: FileHandle, wanted: WantedFile): Promise<boolean> {
    const [target] = [...this.#filesOn].reduce((least, each) => (each[1] < least[1] ? each : least));
    const count = (files: number): unknown => this.#filesOn.set(target, (this.#filesOn.get(target) ?? 0) + files);
    count(1);
    return this.#copyTo(target, handle, wanted).finally(() => count(-1));
  }

  async #copyTo(target: Target, handle: FileHandle, wanted: WantedFile): Promise<boolean> {
    const file = await target.open(wanted);
    if (typeof file !== 'number') return file === 'same';
    const whole = { file, offset: 0, length: wanted.size };
    let [next, isWhole] = [0, true];
    const copyChunks = async (): Promise<void> => {
      while (next < wanted.size && isWhole) {
        const chunk = partOf(whole, next, CHUNK_BYTES);
        next += CHUNK_BYTES;
        const isCopied = await this.#buffers.use((buffer) =>
          this.#copyChunk(target, handle, chunk, buffer, wanted.names[0]),
        );
        if (!isCopied) isWhole = false;
      }
    };
    await inParallel(Array.from({ length: READS_AT_ONCE }), READS_AT_ONCE, () =>
      copyChunks().catch((error: unknown) => {
        isWhole = false;
        throw error;
      }),
    );
    await target.close(file);
    return isWhole;
  }

  /** False if the source has become shorter. */
  async #copyChunk(
    target: Target,
    handle: FileHandle,
    chunk: Extent,
    buffer: Buffer,
    name = 'the device',
  ): Promise<boolean> {
    const { digester, threads } = this.#options;
    const { blockBytes } = digester;
    const [data, present] = await Promise.all([
      readAt(handle, buffer, chunk.offset, chunk.length),
      target.digests(chunk),
    ]);
    if (data.length < chunk.length) return false;
    const wanted = await (threads ?? digester).of(data);
    const blocks = (first: number, count = 1): Buffer =>
      data.subarray(first * blockBytes, (first + count) * blockBytes);
    const changes = stretchesOf(wanted.equals(present) ? 0 : digester.blocksIn(data.length), (block) => {
      if (digestsAt(wanted, block).equals(digestsAt(present, block))) return undefined;
      return isZero(blocks(block)) ? 'zeros' : 'data';
    });
    await inParallel(changes, changes.length, async ({ kind, first, count }) => {
      const extent = partOf(chunk, first * blockBytes, count * blockBytes);
      const found = await target.write(extent, kind === 'data' ? blocks(first, count) : undefined);
      if (!found.equals(digestsAt(wanted, first, count))) {
        throw new CopyFailure('mismatch', `offset ${extent.offset} of ${name}`);
      }
      this.tally.written += extent.length;
    });
    this.tally.read += data.length;
    await this.#keepPace();
    return true;
  }

  async #keepPace(): Promise<void> {
    const { bytesPerSecond = Infinity } = this.#options;
    const aheadMs = (this.tally.read / bytesPerSecond) * 1000 - (performance.now() - this.#began);
    if (aheadMs <= 0) return;
    this.tally.pausedMs += aheadMs;
    await sleep(aheadMs);
  }
}

function unlessReplaced(error: unknown): undefined {
  if (['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO'].includes(codeOf(error))) return undefined;
  throw error;
}
