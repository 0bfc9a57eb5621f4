// The tasks that copy a large file or a device, slice by slice.
import { CopyError } from '../failure.ts';
import type { Mapping } from '../messages.ts';
import {
  bypassesItsExtents,
  dataRanges,
  hasHoles,
  mapSlices,
  nonZeroPages,
  plainExtents,
  unwrittenRanges,
  wasPreallocatedOnXfs,
  type Extent,
  type SliceFill,
  type SliceMap,
} from '../system/extents.ts';
import { roundUp } from '../system/ffi.ts';
import { readFromDisk, readSparingCache } from '../system/io.ts';
import { bytesIn, intersect, pack, subtract, widen, type Range } from '../system/ranges.ts';
import { FILE, filesystemDeviceIn, inodeIn, statOf, type Stat } from '../system/stat.ts';
import { Tree } from '../system/tree.ts';
import { readEntry, type Item, type ThreadContext, type Traffic, type Verdict } from './thread-context.ts';

/** A large file or a device, as it was when its copy began. */
export interface Opened {
  /** Left out for a block volume. `hidesHoles` is for a filesystem that can't report holes, such as NFSv3. */
  file?: { path: string; inode: string; hidesHoles: boolean };
  size: number;
  source: SliceMap;
  target: SliceMap;
  /** For write tracking: where its data is now, and where it was when it was last copied. */
  extents: Extent[];
  earlier?: Mapping;
}

export interface SliceTask extends Pick<Opened, 'file'> {
  offset: number;
  length: number;
  source?: SliceFill;
  target?: SliceFill;
  /** Blocks that are known to be unchanged, relative to `offset`. */
  skipped?: Range[];
  /** Whether to say where the data was just after it was read. */
  wantsExtents?: boolean;
}

export interface SliceResult extends Traffic {
  /** Relative to the slice's offset. */
  differing: Range[];
  extents?: Extent[];
}

/** The space that the application has preallocated. It may include some that has data. */
export function reservedRangesOf({ source }: ThreadContext, fd: number, { size, allocated }: Stat): Range[] {
  const ranges = unwrittenRanges(fd) ?? (allocated >= size ? [[0, size] satisfies Range] : []);
  return source.filesystem === 'xfs' && !wasPreallocatedOnXfs(fd) ? intersect(ranges, [[0, roundUp(size)]]) : ranges;
}

/** None for a file whose writes the trace of the volume's device may not show. */
function trackedExtents({ source }: ThreadContext, fd: number, { version, size }: Stat): Extent[] {
  const isOnDevice = filesystemDeviceIn(version).join() === filesystemDeviceIn(statOf(source.fd).version).join();
  return isOnDevice && !bypassesItsExtents(fd) ? plainExtents(fd, [0, size]) : [];
}

export function extentsOf(context: ThreadContext, path: string): Extent[] {
  using tree = new Tree(context.source.fd);
  return readEntry(tree, path, FILE, ({ fd }, stat) => trackedExtents(context, fd, stat)) ?? [];
}

/** Undefined if the file is gone. */
export async function openLarge(
  context: ThreadContext,
  { paths, isTracked }: Item & { isTracked: boolean },
): Promise<Opened | undefined> {
  const [path = ''] = paths;
  using tree = new Tree(context.source.fd);
  const found = readEntry(tree, path, FILE, ({ fd }, stat) => {
    const { size, allocated, version } = stat;
    const hidesHoles = allocated < size && !hasHoles(fd, size);
    const extents = isTracked && !hidesHoles ? trackedExtents(context, fd, stat) : [];
    return { file: { path, inode: inodeIn(version), hidesHoles }, size, source: mapSlices(fd, size), extents };
  });
  if (!found) return undefined;
  const { slices, mapping } = await context.ask('openLarge', { paths, size: found.size });
  return { ...found, target: slices, earlier: mapping };
}

/** Fills the buffer, with zeros for holes. Undefined if the file has been replaced, or has become shorter. */
function readSlice(
  context: ThreadContext,
  task: SliceTask,
): { data: Range[]; read: number; extents?: Extent[] } | undefined {
  const { buffer, digester, source } = context;
  const { file, offset, length, skipped = [] } = task;
  const readRanges = (fd: number, ranges: Range[], read: typeof readFromDisk): boolean =>
    ranges.every(([start, end]) => read(fd, buffer.subarray(start), offset + start, end - start) === end - start);
  const whole = subtract([[0, length]], skipped);
  if (!file) {
    // A device's page cache can be older than the application's direct writes.
    if (readRanges(source.fd, whole, readFromDisk)) return { data: whole, read: bytesIn(whole) };
    throw new CopyError('io', `The old volume ends before ${offset + length} bytes.`);
  }
  using tree = new Tree(source.fd);
  return readEntry(tree, file.path, FILE, ({ fd }, { version }) => {
    const data =
      task.source === 'full' ? whole : task.source ? intersect(whole, dataRanges(fd, offset, offset + length)) : [];
    if (inodeIn(version) !== file.inode || !readRanges(fd, data, readSparingCache)) return undefined;
    for (const hole of subtract(widen(data, digester.blockBytes, length), data)) buffer.fill(0, ...hole);
    return {
      data: file.hidesHoles ? nonZeroPages(buffer, data) : data,
      read: bytesIn(data),
      extents: task.wantsExtents ? plainExtents(fd, [offset, offset + length]) : undefined,
    };
  });
}

export async function copySlice(context: ThreadContext, task: SliceTask): Promise<SliceResult | undefined> {
  const found = readSlice(context, task);
  if (!found) return undefined;
  const { buffer, digester } = context;
  const { data, read, extents } = found;
  const { offset, length, target, skipped = [] } = task;
  const withData = widen(data, digester.blockBytes, length);
  const digests = new Uint8Array(digester.positionOf(length));
  digester.ofBlocks(buffer, withData, digests);

  const slice = { path: task.file?.path ?? '', offset, length, data, skipped, digests };
  const blocks = target ? await context.ask('compareSlice', { ...slice, fill: target }) : withData;
  const payload = pack(buffer, intersect(blocks, data));
  if (payload.length > 0) await context.ask('writeSlice', { ...slice, blocks, isWarm: context.state.isWarm }, payload);
  return { read, written: payload.length, differing: blocks, extents };
}

/** ctime never goes back, so a file that still has the listed version had it during every read. */
export async function finishLarge(context: ThreadContext, { paths: [path = ''], version }: Item): Promise<Verdict> {
  using tree = new Tree(context.source.fd);
  const found = readEntry(tree, path, FILE, (file, stat) => ({
    attributes: context.attributesOf(file, path, stat),
    reserved: reservedRangesOf(context, file.fd, stat),
    isAsListed: statOf(file.fd).version === version,
  }));
  if (!found) return 'changed';
  // Data that is being written looks like reserved space for a moment.
  const { attributes, reserved, isAsListed } = found;
  const fingerprint = await context.ask('finishLarge', { path, attributes, reserved: isAsListed ? reserved : [] });
  return isAsListed ? fingerprint : 'changed';
}
