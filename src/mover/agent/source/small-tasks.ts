// The tasks that copy directories and whole entries.
import { LARGE_BYTES, type SmallEntry } from '../messages.ts';
import { hasHoles, nonZeroPages } from '../system/extents.ts';
import { roundUp } from '../system/ffi.ts';
import { readSparingCache } from '../system/io.ts';
import { readSymlink, type OpenFile } from '../system/libc.ts';
import { bytesIn, pack, type Range } from '../system/ranges.ts';
import { DIRECTORY, FILE, statOf, SYMLINK, type Stat } from '../system/stat.ts';
import { Tree } from '../system/tree.ts';
import { reservedRangesOf } from './large-tasks.ts';
import { readEntry, type Item, type ThreadContext, type Traffic, type Verdict } from './thread-context.ts';

/** A file's contents go into `room`. */
function readSmall(
  context: ThreadContext,
  file: OpenFile,
  stat: Stat,
  paths: string[],
  room: Buffer,
): SmallEntry | 'by-blocks' | 'changed' {
  const { type, device, allocated } = stat;
  const size = type === FILE ? stat.size : 0;
  let content = type === SYMLINK ? readSymlink(file.fd) : '';
  if (type === FILE) {
    if (size >= LARGE_BYTES || roundUp(size) > room.length || hasHoles(file.fd, size)) return 'by-blocks';
    const reserved = allocated > roundUp(size) ? reservedRangesOf(context, file.fd, stat) : [];
    if (reserved.some(([, end]) => end > roundUp(size))) return 'by-blocks';
    if (readSparingCache(file.fd, room, 0, size) < size) return 'changed';
    // Detects a sparse file on a filesystem that can't report holes.
    if (allocated < size && bytesIn(nonZeroPages(room, [[0, size]])) < size) return 'by-blocks';
    content = context.digester.ofWhole(room.subarray(0, size));
  }
  return { paths, type, size, content, device, attributes: context.attributesOf(file, paths[0] ?? '', stat) };
}

export async function copySmall(context: ThreadContext, items: Item[]): Promise<Traffic & { verdicts: Verdict[] }> {
  const { buffer } = context;
  const verdicts = items.map((): Verdict => 'changed');
  const found: { index: number; entry: SmallEntry; range: Range; isAsListed: boolean }[] = [];
  using tree = new Tree(context.source.fd);
  let offset = 0;
  for (const [index, { paths, type, version }] of items.entries()) {
    readEntry(tree, paths[0] ?? '', type, (file, stat) => {
      const entry = readSmall(context, file, stat, paths, buffer.subarray(offset));
      if (typeof entry === 'string') return void (verdicts[index] = entry);
      found.push({
        index,
        entry,
        range: [offset, offset + entry.size],
        isAsListed: statOf(file.fd).version === version,
      });
      offset += roundUp(entry.size);
    });
  }

  /** Returns the entries whose contents must still be sent. */
  async function put(some: typeof found, payload?: Buffer): Promise<typeof found> {
    const request = { entries: some.map(({ entry }) => entry), isWarm: context.state.isWarm };
    const results = await context.ask('putEntries', request, payload);
    return some.filter(({ index, isAsListed }, position) => {
      const result = results[position] ?? 'needs-contents';
      if (result !== 'needs-contents') verdicts[index] = typeof result === 'number' && !isAsListed ? 'changed' : result;
      return result === 'needs-contents';
    });
  }
  const rangesOf = (some: typeof found): Range[] => some.map(({ range }) => range);
  const differing = await put(found);
  if (differing.length > 0) await put(differing, pack(buffer, rangesOf(differing)));
  return { verdicts, read: bytesIn(rangesOf(found)), written: bytesIn(rangesOf(differing)) };
}

export async function finishDirectories(context: ThreadContext, items: Item[]): Promise<Verdict[]> {
  using tree = new Tree(context.source.fd);
  const found = items.map(({ paths: [path = ''], version }) =>
    readEntry(tree, path, DIRECTORY, (file, stat) => ({
      path,
      attributes: context.attributesOf(file, path, stat),
      isAsListed: statOf(file.fd).version === version,
    })),
  );
  const present = found.filter((directory) => directory !== undefined);
  const results = (await context.ask('finishDirectories', present)).values();
  return found.map((directory) => {
    const result = directory && results.next().value;
    return result === undefined || (typeof result === 'number' && !directory?.isAsListed) ? 'changed' : result;
  });
}
