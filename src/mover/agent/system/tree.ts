import fs from 'node:fs';
import { CopyError, ERRNO, shownPath } from '../failure.ts';
import { O_PATH, openAt, procPath, type OpenFile } from './libc.ts';
import { DIRECTORY, FILE, statAt, type Stat } from './stat.ts';

const { O_RDONLY, O_DIRECTORY, O_NONBLOCK } = fs.constants;

/** What opening a path can fail with after the application has removed or replaced it. */
const REPLACED = [ERRNO.ENOENT, ERRNO.ENOTDIR, ERRNO.ELOOP, ERRNO.ENXIO, ERRNO.ESTALE];

export const joinPath = (directory: string, name: string): string => (directory ? `${directory}/${name}` : name);

export const namesIn = (directory: number): string[] => fs.readdirSync(procPath(directory), 'latin1');

export const closing = (fd: number, isPathOnly = false): OpenFile & Disposable => ({
  fd,
  isPathOnly,
  [Symbol.dispose]: () => fs.closeSync(fd),
});

/** Opens what should be of that type. Anything but a file or directory is opened with O_PATH, which has no effect on it. */
export function openEntry(
  directory: number,
  name: string,
  type: number,
  access = O_RDONLY,
): (OpenFile & Disposable) | undefined {
  const flags = type === FILE ? access | O_NONBLOCK : type === DIRECTORY ? O_DIRECTORY : O_PATH;
  const fd = openAt(directory, name, flags, REPLACED);
  return fd < 0 ? undefined : closing(fd, flags === O_PATH);
}

/**
 * Resolves paths within a volume one name at a time, and never through a symlink. The application controls the tree, and
 * could otherwise lead a root process out of it. The root directory's path is empty.
 */
export class Tree {
  readonly #root: number;
  /** The open directories on the way to the last path. */
  readonly #open: { name: string; fd: number }[] = [];

  constructor(root: number) {
    this.#root = root;
  }

  /** The directory that contains a path, which stays open until the next call. Undefined if it is gone. */
  parentOf(path: string): [directory: number, name: string] | undefined {
    if (!path) return [this.#root, '.'];
    const names = path.split('/');
    if (names.some((name) => name === '' || name === '.' || name === '..' || name.includes('\0'))) {
      throw new CopyError('internal', `${shownPath(path)} is not a path within the volume.`);
    }
    const last = names.pop() ?? '';
    const differing = this.#open.findIndex(({ name }, depth) => name !== names[depth]);
    if (differing >= 0) this.#closeFrom(differing);
    let fd = this.#open.at(-1)?.fd ?? this.#root;
    for (const name of names.slice(this.#open.length)) {
      fd = openAt(fd, name, O_PATH | O_DIRECTORY, REPLACED);
      if (fd < 0) return undefined;
      this.#open.push({ name, fd });
    }
    return [fd, last];
  }

  stat(path: string): Stat | undefined {
    const place = this.parentOf(path);
    return place && statAt(...place);
  }

  open(path: string, type: number, access?: number): (OpenFile & Disposable) | undefined {
    const place = this.parentOf(path);
    return place && openEntry(...place, type, access);
  }

  #closeFrom(depth: number): void {
    for (const { fd } of this.#open.splice(depth)) fs.closeSync(fd);
  }

  [Symbol.dispose](): void {
    this.#closeFrom(0);
  }
}

export const LOST_AND_FOUND = 'lost+found';

/** Root's lost+found belongs to the filesystem, and a mover that isn't root can neither empty it nor make another. */
export const isForeignLostAndFound = (path: string, { type, uid }: Stat): boolean =>
  path === LOST_AND_FOUND && type === DIRECTORY && uid === 0 && process.getuid?.() !== 0;

/** The names in a directory, or none if we may not read it. */
export function readableNamesIn(directory: number, name: string): string[] {
  const fd = openAt(directory, name, O_DIRECTORY, [ERRNO.EACCES]);
  if (fd < 0) return [];
  using opened = closing(fd);
  return namesIn(opened.fd);
}
