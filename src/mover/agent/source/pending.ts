// Copies the entries of a listing that aren't clean, and marks each as clean once its copy is verified.
import type { Amount } from '../../spec/report.ts';
import { LARGE_BYTES } from '../messages.ts';
import { DIRECTORY, inodeIn } from '../system/stat.ts';
import { joinPath } from '../system/tree.ts';
import { BlockCopy } from './block-copy.ts';
import { spreadToHardLinks } from './list-tree.ts';
import { CLEAN, FRESH, PRUNED, type ListedEntry, type Listing } from './listing-file.ts';
import type { Pass } from './pass.ts';
import type { Item, Verdict } from './thread-context.ts';
import type { WriteTracking } from './tracking.ts';

/** A batch of small files must fit in a thread's buffer, where each starts at a page. */
const BATCH = { entries: 256, bytes: 2 * 2 ** 20 };

interface PendingItem extends Item {
  /** The listing's entries to mark clean once this item is verified. */
  numbers: number[];
  bytes: number;
  isLarge: boolean;
}

const itemOf = ({ number, type, version, bytes, isLarge }: ListedEntry, path: string): PendingItem => ({
  ...{ paths: [path], numbers: [number] },
  ...{ type, version, bytes, isLarge },
});

/** A directory's name in its parent only says that it exists. Its heading has its state. */
const isOnlyName = ({ type, isHeading }: ListedEntry): boolean => type === DIRECTORY && !isHeading;

export function amountOf(listing: Listing, counts: (number: number) => boolean): Amount {
  const amount = { bytes: 0, files: 0, large: 0 };
  for (const entry of listing.entries(counts)) {
    if (isOnlyName(entry) || !counts(entry.number)) continue;
    amount.files++;
    amount.bytes += entry.bytes;
    if (entry.isLarge) amount.large += entry.bytes;
  }
  return { files: amount.files, bytes: Math.round(amount.bytes), large: Math.round(amount.large) };
}

function* batchesOf<T>(items: Iterable<T>, bytesOf: (item: T) => number): Generator<T[]> {
  let [batch, bytes]: [T[], number] = [[], 0];
  for (const item of items) {
    batch.push(item);
    bytes += bytesOf(item);
    if (batch.length < BATCH.entries && bytes < BATCH.bytes) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** An entry is no longer clean if something else has changed its copy. */
export async function checkCopies(listing: Listing, pass: Pass, isRootLeft: boolean): Promise<void> {
  function* cleanEntries(): Generator<{ entry: ListedEntry; path: string; directory: number }> {
    let [directory, directoryPath] = [0, ''];
    for (const entry of listing.entries((number) => listing.has(number, CLEAN))) {
      const path = entry.isHeading ? entry.name : joinPath(directoryPath, entry.name);
      if (entry.isHeading) [directory, directoryPath] = [entry.number, path];
      if (listing.has(entry.number, CLEAN) && (path || !isRootLeft)) yield { entry, path, directory };
    }
  }
  const linked = new Set<string>();
  try {
    await pass.forEach(
      batchesOf(cleanEntries(), () => 0),
      async (batch) => {
        const found = await pass.streams.ask(
          'fingerprints',
          batch.map(({ path }) => path),
        );
        for (const [index, { entry, directory }] of batch.entries()) {
          if (found[index] === listing.fingerprints[entry.number]) continue;
          for (const number of [entry.number, directory]) listing.unmark(number, CLEAN | PRUNED);
          if (entry.isLinked) linked.add(inodeIn(entry.version));
        }
      },
    );
  } finally {
    spreadToHardLinks(listing, linked);
  }
}

export class PendingWork {
  /** A path that has changed since it was listed. */
  changed?: string;
  readonly #listing: Listing;
  readonly #pass: Pass;
  readonly #tracking: WriteTracking;
  /** Files that were listed as small, and turn out to need a copy by blocks. */
  readonly #byBlocks: PendingItem[] = [];

  constructor(listing: Listing, pass: Pass, tracking: WriteTracking) {
    this.#tracking = tracking;
    this.#listing = listing;
    this.#pass = pass;
  }

  #record(item: PendingItem, verdict: Verdict | undefined): void {
    if (verdict === 'by-blocks') this.#byBlocks.push({ ...item, bytes: 0 });
    else if (typeof verdict === 'object') this.#pass.note(verdict);
    else if (typeof verdict !== 'number') this.changed ??= item.paths[0];
    if (typeof verdict !== 'number') return;
    const { isWarm } = this.#pass.streams.state;
    for (const number of item.numbers) {
      this.#listing.fingerprints[number] = verdict;
      if (!isWarm || !this.#listing.has(number, FRESH)) this.#listing.mark(number, CLEAN);
    }
  }

  /** Large or small ones. A file with hard links comes last, with all its names. */
  *#files(isLarge: boolean): Generator<PendingItem> {
    const linked = new Map<string, PendingItem>();
    let directory = '';
    for (const entry of this.#listing.entries((number) => !this.#listing.has(number, CLEAN))) {
      if (entry.isHeading) directory = entry.name;
      if (entry.type === DIRECTORY || entry.isLarge !== isLarge) continue;
      const path = joinPath(directory, entry.name);
      const first = entry.isLinked && linked.get(inodeIn(entry.version));
      if (!entry.isLinked) yield itemOf(entry, path);
      else if (!first) linked.set(inodeIn(entry.version), itemOf(entry, path));
      else {
        first.paths.push(path);
        first.bytes += entry.bytes;
        // A file that changed between the listing of two of its names won't verify as both.
        if (entry.version === first.version) first.numbers.push(entry.number);
        else this.changed ??= path;
      }
    }
    yield* linked.values();
  }

  *#directoriesToMake(): Generator<{ number: number; path: string; names?: string }> {
    const listing = this.#listing;
    let current: { number: number; path: string; names?: string[] } | undefined;
    for (const entry of listing.entries(() => current?.names !== undefined)) {
      if (!entry.isHeading) {
        current?.names?.push(entry.name);
        continue;
      }
      if (current) yield { ...current, names: current.names?.join('/') };
      const { number, name: path } = entry;
      current = listing.has(number, CLEAN | PRUNED) ? undefined : { number, path };
      if (current && !listing.has(number, PRUNED)) current.names = [];
    }
    if (current) yield { ...current, names: current.names?.join('/') };
  }

  /** Also removes what the source no longer has. One batch at a time, since parents must come first. */
  async makeDirectories(): Promise<void> {
    for (const batch of batchesOf(this.#directoriesToMake(), ({ names = '' }) => names.length)) {
      this.#pass.signal.throwIfAborted();
      for (const { number } of batch) this.#listing.unmark(number, CLEAN);
      const { renames } = this.#listing;
      await this.#pass.streams.ask(
        'makeDirectories',
        batch.map(({ path, names }) => ({ path, names, renames: renames.get(path) })),
      );
      for (const { number, path } of batch) {
        this.#listing.mark(number, PRUNED);
        renames.delete(path);
      }
    }
  }

  async copySmall(): Promise<void> {
    const pass = this.#pass;
    await pass.forEach(
      batchesOf(this.#files(false), ({ bytes }) => bytes),
      async (batch) => {
        const startedAt = performance.now();
        const result = await pass.streams.run('copySmall', batch, pass.signal);
        for (const [index, item] of batch.entries()) this.#record(item, result.verdicts[index]);
        await pass.count(
          result,
          batch.reduce((sum, { bytes }) => sum + bytes, 0),
          startedAt,
        );
      },
    );
    await this.#copyByBlocks(this.#byBlocks.values());
  }

  copyLarge(): Promise<void> {
    return this.#copyByBlocks(this.#files(true));
  }

  #copyByBlocks(items: IterableIterator<PendingItem>): Promise<void> {
    return this.#pass.forEach(items, async (item) => this.#record(item, await this.#copyFile(item)));
  }

  async #copyFile(item: PendingItem): Promise<Verdict | undefined> {
    const pass = this.#pass;
    const { streams, signal } = pass;
    const isTracked = item.isLarge && this.#tracking.isTracing;
    const opened = await pass.attempt(streams.run('openLarge', { ...item, isTracked }, signal));
    if (!opened?.file) return 'changed';
    const { path, inode } = opened.file;
    const blocks = new BlockCopy(opened, pass, this.#tracking);
    const keepsMapping = isTracked && streams.state.isWarm && opened.size >= LARGE_BYTES;
    // The final pass may cut this copy short, and must still be able to skip these.
    if (keepsMapping && this.#tracking.skips) await streams.ask('keepMapping', { path, mapping: blocks.skipped });
    const isWhole = await blocks.run(item.bytes);
    if (keepsMapping) await streams.ask('keepMapping', { path, mapping: blocks.copied });
    const verdict = await pass.attempt(streams.run('finishLarge', item, signal));
    return isWhole && inode === inodeIn(item.version) ? verdict : 'changed';
  }

  /** Comes last, because any other work changes the mtime of a directory. */
  async finishDirectories(leavesRoot: boolean): Promise<void> {
    if (leavesRoot) this.#listing.mark(0, CLEAN);
    const items = this.#listing
      .entries(() => false)
      .filter(({ number }) => !this.#listing.has(number, CLEAN))
      .map((entry) => itemOf(entry, entry.name));
    await this.#pass.forEach(
      batchesOf(items, () => 0),
      async (batch) => {
        const verdicts = await this.#pass.streams.run('finishDirectories', batch, this.#pass.signal);
        for (const [index, item] of batch.entries()) this.#record(item, verdicts[index]);
      },
    );
  }
}
