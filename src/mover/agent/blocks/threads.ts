import { availableParallelism } from 'node:os';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { Digester } from './digests.ts';

/** One thread digests about 4 GiB a second, and a local disk can be faster than that. */
const MOST_THREADS = 4;

/** A cipher's memory is freed only by a full garbage collection, and a small heap makes those frequent. */
const HEAP = { maxOldGenerationSizeMb: 12 };

interface Thread {
  worker: Worker;
  /** In the order in which it will answer. */
  waiting: ((digests: Uint8Array) => void)[];
}

/** Makes digests beside the main thread. The data must be in shared memory. */
export class DigestThreads {
  readonly #threads: Thread[];

  constructor(key: Buffer, blockBytes: number) {
    this.#threads = Array.from({ length: Math.min(MOST_THREADS, availableParallelism()) }, () => {
      const thread: Thread = {
        worker: new Worker(process.argv[1] ?? '', { workerData: { key, blockBytes }, resourceLimits: HEAP }),
        waiting: [],
      };
      thread.worker.on('message', (digests: Uint8Array) => thread.waiting.shift()?.(digests));
      return thread;
    });
  }

  async of(data: Buffer): Promise<Buffer> {
    const { worker, waiting } = this.#threads.reduce((a, b) => (b.waiting.length < a.waiting.length ? b : a));
    worker.postMessage(data);
    return Buffer.from(await new Promise<Uint8Array>((resolve) => waiting.push(resolve)));
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }
}

/** The entry point of a digest thread. */
export function answerWithDigests(): void {
  const { key, blockBytes } = workerData as { key: Uint8Array; blockBytes: number };
  const digester = new Digester(Buffer.from(key), blockBytes);
  parentPort?.on('message', ({ buffer, byteOffset, length }: Uint8Array) =>
    // Send a copy, because posting a small Buffer would clone the whole pool that it is part of.
    parentPort?.postMessage(Uint8Array.from(digester.of(Buffer.from(buffer, byteOffset, length)))),
  );
}
