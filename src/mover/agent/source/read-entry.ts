import { CopyError, shownPath } from '../failure.ts';
import type { Attributes } from '../messages.ts';
import { hasXattrsOnExt4, unwrittenRanges, wasPreallocatedOnXfs } from '../system/extents.ts';
import { roundUp } from '../system/ffi.ts';
import { getXattr, listXattrs, seek, type OpenFile } from '../system/libc.ts';
import { intersect, type Range } from '../system/ranges.ts';
import type { Filesystem, Stat } from '../system/stat.ts';
import { isCopied, NFS4_ACL, saysMoreThanMode } from '../xattr-names.ts';

export interface ReadOptions {
  filesystem?: Filesystem;
  keepsOwners: boolean;
  mayLoseXattrs: boolean;
}

export function attributesOf(file: OpenFile, path: string, stat: Stat, options: ReadOptions): Attributes {
  const names = listXattrs(file);
  // Only CAP_SYS_ADMIN can list or read trusted.* attributes.
  const mayHideSome = names.length === 0 && options.filesystem === 'ext4' && !file.isPathOnly;
  if (mayHideSome && !options.mayLoseXattrs && hasXattrsOnExt4(file.fd)) {
    throw new CopyError(
      'attributes',
      `${shownPath(path)} has trusted.* extended attributes, which a mover can't read.`,
    );
  }
  const xattrs = names.filter(isCopied).flatMap((name): [string, string][] => {
    const value = getXattr(file.fd, name);
    return value === undefined || (name === NFS4_ACL && !saysMoreThanMode(value)) ? [] : [[name, value]];
  });
  return { mode: stat.mode, owner: options.keepsOwners ? [stat.uid, stat.gid] : undefined, mtime: stat.mtime, xattrs };
}

export const hasHoles = (fd: number, { size }: Stat): boolean => size > 0 && seek(fd, 0, 'hole') < size;

/** The space that the application has preallocated, and that reads as zeros or lies past the end of the file. */
export function reservedRangesOf(fd: number, stat: Stat, { filesystem }: ReadOptions): Range[] {
  const [end, isHoley] = [roundUp(stat.size), hasHoles(fd, stat)];
  if (!isHoley && stat.allocated <= end) return [];
  const limit = filesystem === 'xfs' && !wasPreallocatedOnXfs(fd) ? end : Infinity;
  return intersect(unwrittenRanges(fd), [[isHoley ? seek(fd, 0, 'hole') : end, limit]]);
}
