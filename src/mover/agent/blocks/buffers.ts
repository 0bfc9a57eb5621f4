import type { FileHandle } from 'node:fs/promises';

/** How much is read at a time. No block is larger. */
export const CHUNK_BYTES = 2 * 2 ** 20;

export const ZEROS = Buffer.alloc(CHUNK_BYTES);

export const isZero = (data: Buffer): boolean => data.equals(ZEROS.subarray(0, data.length));

declare const WebAssembly: {
  Memory: new (size: { initial: number; maximum: number; shared: true }) => { buffer: SharedArrayBuffer };
};
const WASM_PAGE_BYTES = 65_536;

/** A fixed number of chunks, which bounds both the memory and the reads under way. */
export class Buffers {
  readonly #free: Buffer[];
  readonly #waiting: ((buffer: Buffer) => void)[] = [];

  constructor(count: number) {
    // Direct I/O needs memory that starts at a page, and this is the only kind that does.
    const pages = (count * CHUNK_BYTES) / WASM_PAGE_BYTES;
    const { buffer } = new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
    this.#free = Array.from({ length: count }, (_, index) => Buffer.from(buffer, index * CHUNK_BYTES, CHUNK_BYTES));
  }

  async use<T>(work: (buffer: Buffer) => Promise<T>): Promise<T> {
    const buffer = this.#free.pop() ?? (await new Promise<Buffer>((resolve) => this.#waiting.push(resolve)));
    try {
      return await work(buffer);
    } finally {
      const next = this.#waiting.shift();
      if (next) next(buffer);
      else this.#free.push(buffer);
    }
  }
}

/** Shorter than `length` only at the end of the file. */
export async function readAt(handle: FileHandle, buffer: Buffer, offset: number, length: number): Promise<Buffer> {
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await handle.read(buffer, filled, length - filled, offset + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return buffer.subarray(0, filled);
}

export async function writeAt(handle: FileHandle, data: Buffer, offset: number): Promise<void> {
  for (let done = 0; done < data.length;) {
    done += (await handle.write(data, done, data.length - done, offset + done)).bytesWritten;
  }
}
