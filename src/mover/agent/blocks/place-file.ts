import fs, { type BigIntStats } from 'node:fs';

// Makes just enough of the tree for a large file. rsync follows, and gives all of it its owners and modes.

export const pathIn = (root: string, name: string): Buffer => Buffer.from(root + name.slice(1), 'latin1');

const parentOf = (name: string): string => name.slice(0, name.lastIndexOf('/'));

const statOf = (file: Buffer): BigIntStats | undefined => fs.lstatSync(file, { bigint: true, throwIfNoEntry: false });

/** A mover that isn't root can't write to a read-only file or directory, even its own. */
function makeWritable(file: Buffer): void {
  try {
    fs.accessSync(file, fs.constants.W_OK);
  } catch {
    const { mode, uid } = fs.statSync(file);
    if (uid === process.getuid?.()) fs.chmodSync(file, mode | 0o200);
  }
}

/** False if something else is in the way. A symbolic link is never followed. */
function ensureDirectory(root: string, name: string): boolean {
  if (name === '.') return true;
  if (!ensureDirectory(root, parentOf(name))) return false;
  const found = statOf(pathIn(root, name));
  if (found) return found.isDirectory();
  makeWritable(pathIn(root, parentOf(name)));
  fs.mkdirSync(pathIn(root, name), 0o700);
  return true;
}

/** Makes `names` the only hard links to one regular file. Undefined if something else is at one of those paths. */
export function placeFile(root: string, names: string[]): { isNew: boolean } | undefined {
  if (!names.every((name) => ensureDirectory(root, parentOf(name)))) return undefined;
  const entries = names.map((name) => ({ name, file: pathIn(root, name), found: statOf(pathIn(root, name)) }));
  const [first] = entries;
  if (!first || entries.some(({ found }) => found && !found.isFile())) return undefined;

  const namesOf = (inode: bigint): bigint => BigInt(entries.filter(({ found }) => found?.ino === inode).length);
  const kept = entries.find(({ found }) => found && found.nlink === namesOf(found.ino));
  const others = entries.filter(({ found }) => !kept || found?.ino !== kept.found?.ino);
  for (const { name, file, found } of others) {
    makeWritable(pathIn(root, parentOf(name)));
    if (found) fs.unlinkSync(file);
    if (!kept && name === first.name) fs.writeFileSync(file, '', { flag: 'wx', mode: 0o600 });
    else fs.linkSync((kept ?? first).file, file);
  }
  makeWritable(first.file);
  return { isNew: !kept };
}
