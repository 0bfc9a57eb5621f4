// What the new volume is like, and how much room it has.
import { randomUUID } from 'node:crypto';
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

/** Creates a file for a moment. An EFS access point, or a share that squashes root, gives every file the same owner. */
export function tryFile(root: number): { forcedOwner?: string; foldsNames?: boolean } {
  const trial = `.sts-storage-${randomUUID()}`;
  const latin1 = (name: string): string => Buffer.from(name).toString('latin1');
  // If we can't write here at all, the first real file reports that with its name.
  const name = latin1(`${trial}-\u00e9`);
  const fd = openAt(root, name, fs.constants.O_CREAT | fs.constants.O_EXCL, [ERRNO.EACCES, ERRNO.ENOSPC, ERRNO.EDQUOT]);
  if (fd < 0) return {};
  let wanted = process.getuid?.() || 1;
  try {
    if (process.getuid?.() === 0) setOwner(fd, wanted, wanted);
  } catch (error) {
    // Any other error is from a user namespace that has no such user.
    if (errnoOf(error) !== ERRNO.EPERM) wanted = 0;
  }
  const { uid, gid } = statOf(fd);
  const foldsNames = [`${trial.toUpperCase()}-\u00e9`, `${trial}-e\u0301`].some((other) => statAt(root, latin1(other)));
  fs.closeSync(fd);
  unlink(root, name, false);
  return { forcedOwner: uid === wanted ? undefined : `${uid}:${gid}`, foldsNames };
}
