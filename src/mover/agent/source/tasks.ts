// The work of a source's threads. Each task reads from the old volume, and has the new one made equal.
import fs from 'node:fs';
import { parentPort } from 'node:worker_threads';
import type { MoverFailure } from '../../spec/report.ts';
import { atPath, CopyError, failureOf } from '../failure.ts';
import { remoteTarget } from '../link/client.ts';
import type { Answer } from '../link/tls.ts';
import {
  LARGE_BYTES,
  type Method,
  type Request,
  type SmallEntry,
  type TargetLink,
  type TargetRequests,
} from '../messages.ts';
import { Digester } from '../system/digests.ts';
import { dataRanges, mapSlices, nonZeroPages, SLICE_BYTES, type SliceFill } from '../system/extents.ts';
import { allocate, roundUp } from '../system/ffi.ts';
import { readFromDisk, readSparingCache } from '../system/io.ts';
import { readSymlink, syncFilesystem, type OpenFile } from '../system/libc.ts';
import { bytesIn, intersect, pack, subtract, widen, type Range } from '../system/ranges.ts';
import { DIRECTORY, FILE, filesystemOf, inodeIn, statOf, SYMLINK, type Stat } from '../system/stat.ts';
import { Tree } from '../system/tree.ts';
import { localTarget } from '../target/target.ts';
import type { ThreadData } from '../threads.ts';
import { attributesOf, hasHoles, reservedRangesOf, type ReadOptions } from './read-entry.ts';

/** What every task of one pass is told. */
export interface PassState {
  session: number;
  isWarm: boolean;
  keepsOwners: boolean;
}

/** An entry as it was listed, with all its hard links. */
export interface Item {
  paths: string[];
  type: number;
  version: string;
}

/**
 * - `same`: the new volume has the version that was listed.
 * - `changed`: the source has changed since it was listed.
 * - `by-blocks`: it has holes or preallocated space, or has grown, and must be copied as a large file.
 */
export type Verdict = 'same' | 'changed' | 'by-blocks' | MoverFailure;

export interface SliceTask {
  /** Left out for a block volume. */
  file?: { path: string; inode: string; hidesHoles: boolean };
  offset: number;
  length: number;
  source?: SliceFill;
  target?: SliceFill;
}

export interface Traffic {
  read: number;
  written: number;
}

const { bytes: buffer } = allocate(SLICE_BYTES);

/** A filesystem that can't report holes, such as NFSv3, still shows that a file takes less than its size. */
const mayHideHoles = (fd: number, stat: Stat): boolean => stat.allocated < stat.size && !hasHoles(fd, stat);

export class Tasks {
  state: PassState = { session: 0, isWarm: false, keepsOwners: true };
  readonly #data: ThreadData;
  readonly #link: TargetLink;
  readonly #digester: Digester;
  #opened?: { fd: number; filesystem: ReadOptions['filesystem'] };

  constructor(data: ThreadData) {
    this.#data = data;
    this.#link = data.config.receiver ? remoteTarget(data) : localTarget(data);
    this.#digester = new Digester(data.digestKey, data.config.blockBytes);
  }

  /** A probe has no old volume, so it is opened on first use. */
  get #source(): { fd: number; filesystem: ReadOptions['filesystem'] } {
    const { source } = this.#data.config.paths;
    return (this.#opened ??= { fd: fs.openSync(source, 'r'), filesystem: filesystemOf(source) });
  }

  get #readOptions(): ReadOptions {
    const mayLoseXattrs = this.#data.config.accepts.attributes;
    return { filesystem: this.#source.filesystem, keepsOwners: this.state.keepsOwners, mayLoseXattrs };
  }

  async #ask<M extends Method>(
    method: M,
    argument: Request<M>['argument'],
    payload?: Buffer,
  ): Promise<ReturnType<TargetRequests[M]>> {
    return this.#link({ session: this.state.session, method, argument }, payload);
  }

  /** Reads an entry through one descriptor. Undefined if its path no longer has an entry of that type. */
  #read<T>(tree: Tree, path: string, type: number, read: (file: OpenFile, stat: Stat) => T): T | undefined {
    return atPath(path, () => {
      using file = tree.open(path, type);
      const stat = file && statOf(file.fd);
      return file && stat?.type === type ? read(file, stat) : undefined;
    });
  }

  ask({ method, argument }: Omit<Request, 'session'>): Promise<unknown> {
    return this.#ask(method, argument);
  }

  flushSource(): void {
    syncFilesystem(this.#source.fd);
  }

  #readSmall(file: OpenFile, stat: Stat, { paths }: Item, offset: number): SmallEntry | 'by-blocks' | 'changed' {
    const { type, device } = stat;
    const size = type === FILE ? stat.size : 0;
    let content = type === SYMLINK ? readSymlink(file.fd) : '';
    if (type === FILE) {
      if (size >= LARGE_BYTES || offset + roundUp(size) > buffer.length) return 'by-blocks';
      if (hasHoles(file.fd, stat) || reservedRangesOf(file.fd, stat, this.#readOptions).length > 0) return 'by-blocks';
      if (readSparingCache(file.fd, buffer.subarray(offset), 0, size) < size) return 'changed';
      const bytes = buffer.subarray(offset, offset + size);
      if (stat.allocated < size && bytesIn(nonZeroPages(bytes, [[0, size]])) < size) return 'by-blocks';
      content = this.#digester.ofWhole(bytes);
    }
    return {
      paths,
      type,
      size,
      content,
      device,
      attributes: attributesOf(file, paths[0] ?? '', stat, this.#readOptions),
    };
  }

  async copySmall(items: Item[]): Promise<Traffic & { verdicts: Verdict[] }> {
    const verdicts = items.map((): Verdict => 'changed');
    const found: { index: number; entry: SmallEntry; range: Range; isAsListed: boolean }[] = [];
    {
      using tree = new Tree(this.#source.fd);
      let offset = 0;
      for (const [index, item] of items.entries()) {
        this.#read(tree, item.paths[0] ?? '', item.type, (file, stat) => {
          const entry = this.#readSmall(file, stat, item, offset);
          if (typeof entry === 'string') return void (verdicts[index] = entry);
          const isAsListed = stat.version === item.version && statOf(file.fd).version === item.version;
          found.push({ index, entry, range: [offset, offset + entry.size], isAsListed });
          offset += roundUp(entry.size);
        });
      }
    }
    const put = async (some: typeof found, payload?: Buffer): Promise<typeof found> => {
      const request = { entries: some.map(({ entry }) => entry), isWarm: this.state.isWarm };
      const results = await this.#ask('putEntries', request, payload);
      return some.filter(({ index, isAsListed }, position) => {
        const result = results[position] ?? 'needs-contents';
        if (result !== 'needs-contents') verdicts[index] = result === 'same' && !isAsListed ? 'changed' : result;
        return result === 'needs-contents';
      });
    };
    const rangesOf = (some: typeof found): Range[] => some.map(({ range }) => range);
    const differing = await put(found);
    if (differing.length > 0) await put(differing, pack(buffer, rangesOf(differing)));
    return { verdicts, read: bytesIn(rangesOf(found)), written: bytesIn(rangesOf(differing)) };
  }

  /** Returns the slices in which either volume has data, or undefined if the file is gone. */
  async openLarge({ paths }: Item): Promise<{ inode: string; slices: SliceTask[] } | undefined> {
    const [path = ''] = paths;
    using tree = new Tree(this.#source.fd);
    const found = this.#read(tree, path, FILE, ({ fd }, stat) => ({
      size: stat.size,
      file: { path, inode: inodeIn(stat.version), hidesHoles: mayHideHoles(fd, stat) },
      source: mapSlices(fd, stat.size),
    }));
    if (!found) return undefined;
    const { size, file, source } = found;
    const target = await this.#ask('openLarge', { paths, size });
    const offsets = [...new Set([...source.keys(), ...target.keys()])].sort((a, b) => a - b);
    const slices = offsets.map((offset) => ({
      ...{ file, offset, length: Math.min(SLICE_BYTES, size - offset) },
      ...{ source: source.get(offset), target: target.get(offset) },
    }));
    return { inode: file.inode, slices };
  }

  /** Fills the buffer, with zeros for holes. Undefined if the file has been replaced, or has become shorter. */
  #readSlice({ file, offset, length, source }: SliceTask): { data: Range[]; read: number } | undefined {
    const whole: Range[] = [[0, length]];
    if (!file) {
      // A device's page cache can be older than the application's direct writes.
      if (readFromDisk(this.#source.fd, buffer, offset, length) === length) return { data: whole, read: length };
      throw new CopyError('io', `The old volume ends before ${offset + length} bytes.`);
    }
    using tree = new Tree(this.#source.fd);
    return this.#read(tree, file.path, FILE, ({ fd }, { version }) => {
      if (inodeIn(version) !== file.inode) return undefined;
      const data = source === 'full' ? whole : source ? dataRanges(fd, offset, offset + length) : [];
      for (const [start, end] of data) {
        if (readSparingCache(fd, buffer.subarray(start), offset + start, end - start) < end - start) return undefined;
      }
      for (const hole of subtract(widen(data, this.#digester.blockBytes, length), data)) buffer.fill(0, ...hole);
      return { data: file.hidesHoles ? nonZeroPages(buffer, data) : data, read: bytesIn(data) };
    });
  }

  async copySlice(task: SliceTask): Promise<Traffic | undefined> {
    const found = this.#readSlice(task);
    if (!found) return undefined;
    const { data, read } = found;
    const { offset, length, target } = task;
    const withData = widen(data, this.#digester.blockBytes, length);
    const digests = new Uint8Array(this.#digester.positionOf(length));
    this.#digester.ofBlocks(buffer, withData, digests);

    const slice = { path: task.file?.path ?? '', offset, length, data, digests };
    const blocks = target ? await this.#ask('compareSlice', { ...slice, fill: target }) : withData;
    const payload = pack(buffer, intersect(blocks, data));
    if (payload.length > 0) await this.#ask('writeSlice', { ...slice, blocks, isWarm: this.state.isWarm }, payload);
    return { read, written: payload.length };
  }

  /** ctime never goes back, so a file that still has the listed version had it during every read. */
  async finishLarge({ paths: [path = ''], version }: Item): Promise<Verdict> {
    using tree = new Tree(this.#source.fd);
    const found = this.#read(tree, path, FILE, (file, stat) => ({
      attributes: attributesOf(file, path, stat, this.#readOptions),
      reserved: reservedRangesOf(file.fd, stat, this.#readOptions),
      isAsListed: statOf(file.fd).version === version,
    }));
    if (found) await this.#ask('finishLarge', { path, attributes: found.attributes, reserved: found.reserved });
    return found?.isAsListed ? 'same' : 'changed';
  }

  async finishDirectories(items: Item[]): Promise<Verdict[]> {
    using tree = new Tree(this.#source.fd);
    const found = items.map(({ paths: [path = ''], version }) =>
      this.#read(tree, path, DIRECTORY, (file, stat) => ({
        path,
        attributes: attributesOf(file, path, stat, this.#readOptions),
        isAsListed: statOf(file.fd).version === version,
      })),
    );
    const present = found.filter((directory) => directory !== undefined);
    const results = (await this.#ask('finishDirectories', present)).values();
    return found.map((directory) => {
      const result = directory && results.next().value;
      return !result || (result === 'same' && !directory.isAsListed) ? 'changed' : result;
    });
  }
}

export type TaskName = Exclude<keyof Tasks, 'state'>;

export interface TaskMessage {
  name: TaskName;
  argument: never;
  state: PassState;
}

/** The main thread sends the next task only after the answer to the last one. */
export function serveTasks(data: ThreadData): void {
  let tasks: Tasks | undefined;
  async function answer({ name, argument, state }: TaskMessage): Promise<Answer> {
    try {
      tasks ??= new Tasks(data);
      tasks.state = state;
      return { value: await tasks[name](argument) };
    } catch (error) {
      return { failure: failureOf(error) };
    }
  }
  parentPort?.on('message', (task: TaskMessage) => void answer(task).then((result) => parentPort?.postMessage(result)));
}
