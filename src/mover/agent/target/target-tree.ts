import fs from 'node:fs';
import { CopyError, shownPath } from '../failure.ts';
import { LARGE_BYTES, type DirectoryNames, type Rename } from '../messages.ts';
import { makeDirectory, makeHardLink, O_PATH, openAt, rename, setMode, unlink, type OpenFile } from '../system/libc.ts';
import { DIRECTORY, FILE, inodeIn, statAt, type Stat } from '../system/stat.ts';
import { closing, isForeignLostAndFound, joinPath, namesIn, openEntry, Tree } from '../system/tree.ts';
import type { DigestTables } from './digest-tables.ts';

const { O_RDWR, O_CREAT, O_EXCL, O_DIRECTORY } = fs.constants;

/** A mover that isn't root can't change a read-only file or directory, even its own. Its mode is copied again later. */
function makeWritable(directory: number, name: string, { type, mode }: Stat): void {
  const needed = type === DIRECTORY ? 0o700 : 0o600;
  if ((mode & needed) === needed) return;
  using entry = closing(openAt(directory, name, O_PATH), true);
  setMode(entry, mode | needed);
}

export const createFile = (directory: number, name: string): OpenFile & Disposable =>
  closing(openAt(directory, name, O_RDWR | O_CREAT | O_EXCL));

/** Creates and removes names on the new volume, for one request. */
export class TargetTree extends Tree {
  readonly #tables: DigestTables;

  constructor(root: number, tables: DigestTables) {
    super(root);
    this.#tables = tables;
  }

  #missing(path: string): never {
    throw new CopyError('mismatch', `${shownPath(path)}, which something else removed from the new volume`);
  }

  #placeOf(path: string): [directory: number, name: string] {
    return this.parentOf(path) ?? this.#missing(path);
  }

  /** Opens what an earlier request has made. */
  reopen(path: string, type: number, access?: number): OpenFile & Disposable {
    return this.open(path, type, access) ?? this.#missing(path);
  }

  /** Removes whatever has this name, with all that it contains. */
  remove(directory: number, name: string, path: string): void {
    const stat = statAt(directory, name);
    if (!stat) return;
    if (stat.type === DIRECTORY) {
      makeWritable(directory, name, stat);
      using inner = closing(openAt(directory, name, O_DIRECTORY));
      for (const child of namesIn(inner.fd)) this.remove(inner.fd, child, joinPath(path, child));
    }
    if (stat.size >= LARGE_BYTES) this.#tables.forget(path);
    unlink(directory, name, stat.type === DIRECTORY);
  }

  /**
   * Renames a file and keeps its digests, so that it isn't copied again. Does nothing if the file is missing or has hard
   * links, or if the new name exists.
   */
  #renameIfPossible(directory: number, path: string, [from, to]: Rename): void {
    const [fromPath, toPath] = [joinPath(path, from), joinPath(path, to)];
    if ((from + to).includes('/')) throw new CopyError('internal', `${shownPath(toPath)} is not in its directory.`);
    const own = this.findOwn([fromPath], FILE);
    if (!own || this.stat(toPath)) return;
    rename(directory, from, to);
    this.#tables.move(
      { path: fromPath, version: own.stat.version },
      { path: toPath, version: this.stat(toPath)?.version },
    );
  }

  /** Makes the path a directory that we can write to. With `names`, removes everything else from it. */
  ensureDirectory({ path, names, renames = [] }: DirectoryNames): void {
    const [parent, name] = this.#placeOf(path);
    const stat = statAt(parent, name);
    if (stat?.type !== DIRECTORY) {
      this.remove(parent, name, path);
      return makeDirectory(parent, name);
    }
    if (path || stat.uid === process.getuid?.()) makeWritable(parent, name, stat);
    if (names === undefined) return;
    using directory = this.reopen(path, DIRECTORY);
    const present = namesIn(directory.fd);
    const kept = new Set(present.length > 0 ? names.split('/') : []);
    const moving = renames.filter(([from]) => !kept.has(from));
    const renamed = new Set(moving.map(([from]) => from));
    const removeUnwanted = (children: string[]): void => {
      for (const child of children.filter((each) => !kept.has(each))) {
        const [childPath, found] = [joinPath(path, child), statAt(directory.fd, child)];
        if (found && !isForeignLostAndFound(childPath, found)) this.remove(directory.fd, child, childPath);
      }
    };
    // Remove first, since a new name may need space on a full volume.
    removeUnwanted(present.filter((each) => !renamed.has(each)));
    if (moving.length === 0) return;
    for (const each of moving) this.#renameIfPossible(directory.fd, path, each);
    removeUnwanted(namesIn(directory.fd));
  }

  /**
   * One of the paths that has an entry of this type with no name outside these paths. Any other must not be changed in
   * place, because that would change its other names too.
   */
  findOwn(paths: string[], type: number): { path: string; stat: Stat } | undefined {
    const found = paths.flatMap((path) => {
      const stat = this.stat(path);
      return stat?.type === type ? { path, stat } : [];
    });
    const byInode = Map.groupBy(found, ({ stat }) => inodeIn(stat.version));
    return found.find(({ stat }) => stat.links === byInode.get(inodeIn(stat.version))?.length);
  }

  openToWrite({ path, stat }: { path: string; stat: Stat }): OpenFile & Disposable {
    makeWritable(...this.#placeOf(path), stat);
    return this.reopen(path, FILE, O_RDWR);
  }

  /** Puts a new entry in the place of whatever is at the path. `make` returns it if making it also opens it. */
  replace(
    path: string,
    type: number,
    make: (directory: number, name: string) => (OpenFile & Disposable) | void,
  ): OpenFile & Disposable {
    const [parent, name] = this.#placeOf(path);
    this.remove(parent, name, path);
    return make(parent, name) ?? openEntry(parent, name, type) ?? this.#missing(path);
  }

  /** Makes every path a hard link to the open entry, which has at least one of them already. */
  linkAll(paths: string[], { fd }: OpenFile): void {
    if (paths.length === 1) return;
    const inode = inodeIn(statAt(fd, '')?.version ?? '');
    for (const path of paths) {
      const [parent, name] = this.#placeOf(path);
      if (inodeIn(statAt(parent, name)?.version ?? '') === inode) continue;
      this.remove(parent, name, path);
      makeHardLink(parent, name, fd);
    }
  }
}
