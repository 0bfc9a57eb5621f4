// What is done to a large file before and after its slices are copied.
import fs from 'node:fs';
import { LARGE_BYTES, type TargetRequests } from '../messages.ts';
import type { Digester } from '../system/digests.ts';
import { holesIn, mapSlices, unwrittenRanges } from '../system/extents.ts';
import { roundUp } from '../system/ffi.ts';
import { fallocate } from '../system/libc.ts';
import { intersect, type Range } from '../system/ranges.ts';
import { FILE, statOf, withoutCtime } from '../system/stat.ts';
import type { DigestTables } from './digest-tables.ts';
import { createFile, type TargetTree } from './target-tree.ts';

export function openLarge(
  { tree, tables, digester }: { tree: TargetTree; tables: DigestTables; digester: Digester },
  { paths, size }: { paths: string[]; size: number },
): ReturnType<TargetRequests['openLarge']> {
  const [path = '', ...others] = paths;
  const own = tree.findOwn(paths, FILE);
  const hasTable = size >= LARGE_BYTES;
  for (const other of hasTable ? others : paths) tables.forget(other);
  // The last block's digest depends on its length.
  const common = Math.min(size, own?.stat.size ?? 0);
  const kept = own?.stat.size === size ? size : common - (common % digester.blockBytes);
  const mapping = hasTable ? tables.open(path, own?.stat.version, digester.positionOf(kept)) : undefined;

  using file = own ? tree.openToWrite(own) : tree.replace(path, FILE, createFile);
  const { fd } = file;
  tree.linkAll(paths, file);
  // Truncate even if the size is the same: that frees the space that is reserved past the end.
  fs.ftruncateSync(fd, size);
  if (hasTable) tables.setVersion(path, withoutCtime(statOf(fd).version));
  if (!own) return { slices: { used: [], full: [] } };
  // The source may have freed reserved space. What it still has is reserved again at the end.
  for (const hole of (unwrittenRanges(fd) ?? []).flatMap((range) => holesIn(fd, range)))
    fallocate(fd, 'punch', ...hole);
  return { slices: mapSlices(fd, size), mapping };
}

/** Allocates the holes within these ranges. False if the filesystem can't. */
export function reserve(fd: number, ranges: Range[]): boolean {
  const { size } = statOf(fd);
  const holes = ranges.flatMap((range) => holesIn(fd, range));
  return (
    intersect(holes, [[0, size]]).every((hole) => fallocate(fd, 'reserve', ...hole)) &&
    intersect(holes, [[roundUp(size), Infinity]]).every((hole) => fallocate(fd, 'reserve-past-end', ...hole))
  );
}
