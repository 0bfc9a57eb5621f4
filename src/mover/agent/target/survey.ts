// What the new volume is like, and how much room it has.
import fs from 'node:fs';
import { ERRNO, errnoOf } from '../failure.ts';
import { roundUp } from '../system/ffi.ts';
import { openAt, setOwner, unlink } from '../system/libc.ts';
import { DIRECTORY, statAt, statOf, type Stat } from '../system/stat.ts';
import { closing, isForeignLostAndFound, namesIn } from '../system/tree.ts';

/** What an entry takes on a filesystem with blocks of 4 KiB. Its hard links share that. */
export function usageOf({ type, size, allocated, links }: Stat): { bytes: number; inodes: number } {
  const inodes = type === DIRECTORY ? 1 : 1 / Math.max(1, links);
  return { bytes: roundUp(Math.min(size, allocated)) * inodes, inodes };
}

/** Visits everything below a directory that we may change. */
export function walk(directory: number, visit: (stat: Stat) => void, isRoot = true): void {
  for (const name of namesIn(directory)) {
    const stat = statAt(directory, name);
    if (!stat || (isRoot && isForeignLostAndFound(name, stat))) continue;
    visit(stat);
    if (stat.type !== DIRECTORY) continue;
    using inner = closing(openAt(directory, name, fs.constants.O_DIRECTORY));
    walk(inner.fd, visit, false);
  }
}

const TRIAL = '.sts-storage-trial';

/** The UID:GID that every file gets, whichever we give it, as on an EFS access point or a share that squashes root. */
export function forcedOwnerOn(root: number): string | undefined {
  // If we can't write here at all, the first real file reports that with its name.
  const fd = openAt(root, TRIAL, fs.constants.O_CREAT, [ERRNO.EACCES, ERRNO.ENOSPC, ERRNO.EDQUOT]);
  if (fd < 0) return undefined;
  let wanted = process.getuid?.() || 1;
  try {
    if (process.getuid?.() === 0) setOwner(fd, wanted, wanted);
  } catch (error) {
    // Any other error is from a user namespace that has no such user.
    if (errnoOf(error) !== ERRNO.EPERM) wanted = 0;
  }
  const { uid, gid } = statOf(fd);
  fs.closeSync(fd);
  unlink(root, TRIAL, false);
  return uid === wanted ? undefined : `${uid}:${gid}`;
}
