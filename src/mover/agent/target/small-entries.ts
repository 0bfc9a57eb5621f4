import type { MoverFailure } from '../../spec/report.ts';
import { CopyError, failureOf, shownPath } from '../failure.ts';
import { LARGE_BYTES, type Attributes, type Fingerprint, type SmallEntry } from '../messages.ts';
import type { Digester } from '../system/digests.ts';
import { hasHoles, unwrittenRanges } from '../system/extents.ts';
import { allocate } from '../system/ffi.ts';
import { readAt, readFromDisk, TINY_BYTES, writeAt } from '../system/io.ts';
import { dropFromCache, makeNode, makeSymlink, readSymlink, writeBack, type OpenFile } from '../system/libc.ts';
import { FILE, statOf, SYMLINK } from '../system/stat.ts';
import { createFile, type TargetTree } from './target-tree.ts';

const { bytes: readBack } = allocate(LARGE_BYTES);

interface Context {
  tree: TargetTree;
  digester: Digester;
  /** Sets and verifies an entry's attributes. */
  finish: (file: OpenFile, path: string, attributes: Attributes) => Fingerprint;
}

function hasContent({ digester }: Context, { fd }: OpenFile, entry: SmallEntry, from: 'disk' | 'cache'): boolean {
  const { type, size, content, device } = entry;
  if (type === SYMLINK) return readSymlink(fd) === content;
  if (type !== FILE) return statOf(fd).device.join() === device.join();
  const length = from === 'disk' ? readFromDisk(fd, readBack, 0, size) : readAt(fd, readBack.subarray(0, size), 0);
  return length === size && digester.ofWhole(readBack.subarray(0, size)) === content;
}

/** Opens the entry if the new volume has an equal one. A file with another mtime is quicker to write than to compare. */
function openEqual(context: Context, entry: SmallEntry, files: DisposableStack): OpenFile | undefined {
  const own = context.tree.findOwn(entry.paths, entry.type);
  if (!own || own.stat.mtime[0] !== entry.attributes.mtime[0]) return undefined;
  if (entry.type === FILE && (own.stat.size !== entry.size || !(own.stat.mode & 0o400))) return undefined;
  const file = files.use(context.tree.reopen(own.path, entry.type));
  if (entry.type === FILE && (hasHoles(file.fd, entry.size) || unwrittenRanges(file.fd)?.length)) return undefined;
  return hasContent(context, file, entry, 'disk') ? file : undefined;
}

function create(context: Context, entry: SmallEntry, contents: Buffer, files: DisposableStack): OpenFile {
  const { paths, type, content, device } = entry;
  const [path = ''] = paths;
  const file = files.use(
    context.tree.replace(path, type, (directory, name) => {
      if (type === FILE) return createFile(directory, name);
      return type === SYMLINK ? makeSymlink(directory, name, content) : makeNode(directory, name, type, device);
    }),
  );
  writeAt(file.fd, contents, 0);
  if (!hasContent(context, file, entry, 'cache')) throw new CopyError('mismatch', shownPath(path));
  return file;
}

/** Each entry is written whole, or left alone if it is equal. */
export function putEntries(
  context: Context,
  { entries, isWarm }: { entries: SmallEntry[]; isWarm: boolean },
  payload?: Buffer,
): (Fingerprint | 'needs-contents' | MoverFailure)[] {
  using files = new DisposableStack();
  const written: number[] = [];
  let offset = 0;
  const results = entries.map((entry) => {
    const contents = payload?.subarray(offset, (offset += entry.size));
    const [path = ''] = entry.paths;
    try {
      const equal = contents ? undefined : openEqual(context, entry, files);
      if (!equal && !contents && entry.size > 0) return 'needs-contents';
      const file = equal ?? create(context, entry, contents ?? Buffer.alloc(0), files);
      context.tree.linkAll(entry.paths, file);
      if (contents && entry.size > TINY_BYTES) written.push(file.fd);
      return context.finish(file, path, entry.attributes);
    } catch (error) {
      return failureOf(error, path);
    }
  });
  if (isWarm) {
    for (const fd of written) writeBack(fd, 'start');
    for (const fd of written) writeBack(fd, 'finish');
    for (const fd of written) dropFromCache(fd);
  }
  return results;
}
