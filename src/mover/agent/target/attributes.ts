import { CopyError, ERRNO, readable, shownPath } from '../failure.ts';
import type { Attributes } from '../messages.ts';
import {
  getXattr,
  listXattrs,
  removeXattr,
  setMode,
  setMtime,
  setOwner,
  setXattr,
  type OpenFile,
} from '../system/libc.ts';
import { statOf, SYMLINK, type Stat } from '../system/stat.ts';
import { isAcl, isRemovable, NFS4_ACL, saysMoreThanMode } from '../xattr-names.ts';

/** How a filesystem refuses an extended attribute. ext4 says ENOSPC if they don't fit in one block. */
const REFUSALS = [ERRNO.ENOTSUP, ERRNO.EPERM, ERRNO.EACCES, ERRNO.EINVAL, ERRNO.E2BIG, ERRNO.ERANGE, ERRNO.ENOSPC];

const hasOwner = ({ uid, gid }: Stat, { owner }: Attributes): boolean =>
  !owner || (uid === owner[0] && gid === owner[1]);

const hasMode = ({ type, mode }: Stat, wanted: Attributes): boolean => type === SYMLINK || mode === wanted.mode;

/**
 * Gives an entry its owner, extended attributes, mode and mtime, and reads them back. The order matters: a new owner
 * clears setuid bits and capabilities, and a new mode changes ACLs.
 */
export function setAttributes(file: OpenFile, path: string, wanted: Attributes, mayLoseXattrs: boolean): Stat {
  const { fd } = file;
  const before = statOf(fd);
  const isOwned = hasOwner(before, wanted);
  if (wanted.owner && !isOwned) setOwner(fd, ...wanted.owner);

  const differing = (): Attributes['xattrs'] => wanted.xattrs.filter(([name, value]) => getXattr(fd, name) !== value);
  const present = listXattrs(file);
  const extra = present.filter((name) => isRemovable(name) && !wanted.xattrs.some(([kept]) => kept === name));
  const ordinary = differing().filter(([name]) => !isAcl(name));
  const changesXattrs = extra.length + ordinary.length > 0;
  // A mover that isn't root needs write permission for these.
  if (changesXattrs && before.type !== SYMLINK) setMode(file, before.mode | 0o200);
  for (const name of extra) removeXattr(fd, name);
  for (const [name, value] of ordinary) setXattr(fd, name, value, REFUSALS);

  if (before.type !== SYMLINK && (changesXattrs || !isOwned || !hasMode(before, wanted))) setMode(file, wanted.mode);
  for (const [name, value] of differing()) if (isAcl(name)) setXattr(fd, name, value, REFUSALS);
  const grantsMore = (): boolean =>
    wanted.plainAcl !== undefined && present.includes(NFS4_ACL) && saysMoreThanMode(getXattr(fd, NFS4_ACL) ?? '');
  if (grantsMore()) setXattr(fd, NFS4_ACL, wanted.plainAcl ?? '', REFUSALS);
  if (before.mtime.join() !== wanted.mtime.join()) setMtime(file, wanted.mtime);

  const [lost] = mayLoseXattrs ? [] : differing();
  if (lost) throw new CopyError('attributes', `${shownPath(path)} has the extended attribute ${readable(lost[0])}.`);
  if (grantsMore()) throw new CopyError('mismatch', `the ACL of ${shownPath(path)}`);
  const after = statOf(fd);
  // Some filesystems keep only whole seconds.
  if (!hasOwner(after, wanted) || !hasMode(after, wanted) || after.mtime[0] !== wanted.mtime[0]) {
    throw new CopyError('mismatch', `the owner, mode or mtime of ${shownPath(path)}`);
  }
  return after;
}
