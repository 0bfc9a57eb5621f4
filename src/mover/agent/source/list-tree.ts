import { setImmediate as yieldToTimers } from 'node:timers/promises';
import { atPath, CopyError, errorFrom, failureOf, shownPath } from '../failure.ts';
import { LARGE_BYTES } from '../messages.ts';
import { dataBytesOf, DIRECTORY, FILE, inodeIn, statAt, statOf, type Stat } from '../system/stat.ts';
import { isForeignLostAndFound, joinPath, namesIn, openEntry, readableNamesIn } from '../system/tree.ts';
import { usageOf } from '../target/survey.ts';
import { BUSY, CLEAN, FRESH, Listing, PRUNED, type ListedEntry } from './listing-file.ts';

/** ctime is coarse, and is set when a write begins. */
const FRESH_MS = 2000;
/** A database writes some of its files only at checkpoints, so a large file that changed this recently counts as busy. */
const LATELY_MS = 600_000;
/** As many as the longest path that Linux resolves can have. */
const DEEPEST = 2048;
const ENTRIES_BETWEEN_PAUSES = 512;

export interface TreeTotals {
  entries: number;
  /** The entries that aren't directories. */
  dataFiles: number;
  bytes: number;
  largeBytes: number;
  largeFiles: number;
  linkedNames: number;
  largestDirectory: number;
  usage: { bytes: number; inodes: number };
  /** The bytes that large files have gained since the last listing. */
  growth: number;
  /** A path that was removed or replaced while it was being listed. */
  vanished?: string;
}

interface ListOptions {
  root: number;
  scratch: string;
  previous?: Listing;
  /** Throws for an entry that can't be copied. */
  check: (stat: Stat, directory: string, name?: string) => void;
  checkNames?: (names: string[], directory: string) => void;
  signal: AbortSignal;
}

/** Sorts paths as a depth-first walk visits them. */
const walkOrder = (path: string): string => path.replaceAll('/', '\0');

/** Reads the previous listing in step with the walk. */
class PreviousEntries {
  readonly #entries?: Iterator<ListedEntry, undefined>;
  #next?: ListedEntry;
  #isInDirectory = false;
  /** Whether an entry in the previous listing of the current directory is gone. */
  hasRemovedEntries = false;
  /** The names of the large files that are gone from it, by inode. */
  readonly removedLargeFiles = new Map<string, string>();

  constructor(listing?: Listing) {
    this.#entries = listing?.entries();
    this.#take();
  }

  #take(): ListedEntry | undefined {
    const taken = this.#next;
    this.#next = this.#entries?.next().value;
    return taken;
  }

  enter(path: string): ListedEntry | undefined {
    while (this.#next && (!this.#next.isHeading || walkOrder(this.#next.name) < walkOrder(path))) this.#take();
    this.#isInDirectory = this.#next?.name === path;
    this.hasRemovedEntries = false;
    this.removedLargeFiles.clear();
    return this.#isInDirectory ? this.#take() : undefined;
  }

  /** Without a name, skips to the end of the directory. */
  find(name?: string): ListedEntry | undefined {
    while (this.#isInDirectory && this.#next && !this.#next.isHeading) {
      if (this.#next.name === name) return this.#take();
      if (name !== undefined && this.#next.name > name) break;
      this.hasRemovedEntries = true;
      if (this.#next.isLarge) this.removedLargeFiles.set(inodeIn(this.#next.version), this.#next.name);
      this.#take();
    }
    return undefined;
  }
}

/** A file is copied with all its hard links, so if one of them isn't clean, none is. */
export function spreadToHardLinks(listing: Listing, inodes: Set<string>): void {
  if (inodes.size === 0) return;
  let directory = 0;
  for (const { number, isHeading, isLinked, version } of listing.entries()) {
    if (isHeading) directory = number;
    if (!isLinked || !inodes.has(inodeIn(version))) continue;
    listing.unmark(number, CLEAN);
    listing.unmark(directory, CLEAN);
  }
}

/** Lists the old volume. An entry stays clean if it was clean in the previous listing, and has the same version. */
export async function listTree(options: ListOptions): Promise<{ listing: Listing; totals: TreeTotals }> {
  const { previous, check, signal } = options;
  const listing = new Listing(options.scratch);
  const before = new PreviousEntries(previous);
  const changedInodes = new Set<string>();
  /** The names of the large files that are new in the current directory, by inode. */
  const addedLargeFiles = new Map<string, string>();
  const began = Date.now();
  const totals: TreeTotals = {
    ...{ entries: 0, dataFiles: 0, bytes: 0, largeBytes: 0, largeFiles: 0, linkedNames: 0, largestDirectory: 0 },
    ...{ usage: { bytes: 0, inodes: 0 }, growth: 0 },
  };

  function add(name: string, stat: Stat, old: ListedEntry | undefined): number {
    const { type, version, ctimeMs } = stat;
    const [isHeading, bytes] = [type === DIRECTORY, dataBytesOf(stat)];
    const [isLinked, isLarge] = [!isHeading && stat.links > 1, type === FILE && stat.size >= LARGE_BYTES];
    const [was, isSame] = [old ? (previous?.stateOf(old.number) ?? 0) : 0, old?.version === version];
    const isBusy = type === FILE && (previous ? old && !isSame : isLarge && ctimeMs > began - LATELY_MS);
    const state = (was & (isSame ? CLEAN | PRUNED | BUSY : BUSY)) | (isBusy ? BUSY : 0);
    if (isLinked && !(state & CLEAN)) changedInodes.add(inodeIn(version));

    const usage = usageOf(stat);
    totals.usage.bytes += usage.bytes;
    totals.usage.inodes += usage.inodes;
    totals.entries++;
    totals.bytes += bytes;
    if (!isHeading) totals.dataFiles++;
    if (isLinked) totals.linkedNames++;
    if (isLarge) {
      totals.largeFiles++;
      totals.largeBytes += bytes;
      totals.growth += Math.max(0, bytes - (old?.bytes ?? 0));
    }
    const entry = { name, isHeading, type, isLinked, isLarge, bytes, version };
    const number = listing.add(entry, state | (ctimeMs > began - FRESH_MS ? FRESH : 0));
    if (old) listing.fingerprints[number] = previous?.fingerprints[old.number] ?? 0;
    return number;
  }

  /** Returns false for a subdirectory. */
  function addName(fd: number, path: string, name: string, heading: number): boolean {
    const stat = statAt(fd, name);
    if (!stat) totals.vanished = joinPath(path, name);
    if (!stat || (!path && isForeignLostAndFound(name, stat) && readableNamesIn(fd, name).length === 0)) return true;
    const old = before.find(name);
    if (stat.type === DIRECTORY) {
      const { type, version } = stat;
      listing.add({ name, isHeading: false, type, isLinked: false, isLarge: false, bytes: 0, version }, 0);
      return false;
    }
    check(stat, path, name);
    if (previous && !old && stat.size >= LARGE_BYTES) addedLargeFiles.set(inodeIn(stat.version), name);
    // Replacing an entry changes its directory's mtime on the new volume.
    if (!listing.has(add(name, stat, old?.type === DIRECTORY ? undefined : old), CLEAN)) listing.unmark(heading, CLEAN);
    return true;
  }

  /** A reused inode number looks like a rename. That is safe, because the file is still compared block by block. */
  function noteRenames(path: string): void {
    const renames = [...(previous?.renames.get(path) ?? [])];
    for (const [inode, to] of addedLargeFiles) {
      const from = before.removedLargeFiles.get(inode);
      if (from !== undefined) renames.push([from, to]);
    }
    addedLargeFiles.clear();
    if (renames.length > 0) listing.renames.set(path, renames);
  }

  async function addDirectory(fd: number, path: string, depth: number, parent?: number): Promise<void> {
    if (depth > DEEPEST)
      throw new CopyError('listing', `More than ${DEEPEST} directories are nested in ${shownPath(path)}`);
    const stat = atPath(path, () => statOf(fd));
    const names = atPath(path, () => namesIn(fd)).sort();
    check(stat, path);
    options.checkNames?.(names, path);
    const heading = add(path, stat, before.enter(path));
    totals.largestDirectory = Math.max(totals.largestDirectory, names.length);

    const subdirectories: string[] = [];
    for (const name of names) {
      try {
        if (!addName(fd, path, name, heading)) subdirectories.push(name);
      } catch (error) {
        throw errorFrom(failureOf(error, joinPath(path, name)));
      }
      if (listing.count % ENTRIES_BETWEEN_PAUSES === 0) await yieldToTimers(undefined, { signal });
    }
    names.length = 0;
    before.find();
    noteRenames(path);
    if (before.hasRemovedEntries) listing.unmark(heading, CLEAN | PRUNED);
    if (parent !== undefined && !listing.has(heading, PRUNED)) listing.unmark(parent, CLEAN);

    for (const name of subdirectories) {
      const inner = joinPath(path, name);
      using directory = atPath(inner, () => openEntry(fd, name, DIRECTORY));
      if (directory) await addDirectory(directory.fd, inner, depth + 1, heading);
      else totals.vanished = inner;
      if (listing.count % ENTRIES_BETWEEN_PAUSES === 0) await yieldToTimers(undefined, { signal });
    }
  }

  try {
    await addDirectory(options.root, '', 0);
    spreadToHardLinks(listing, changedInodes);
    return { listing, totals };
  } catch (error) {
    listing.close();
    throw error;
  }
}
