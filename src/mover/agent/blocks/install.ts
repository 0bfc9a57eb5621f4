import fs from 'node:fs';
import path from 'node:path';

/** Copies this Node.js, its libraries and their loader, so that `folder/bin/node` runs in any image. */
export function installNode(folder: string): void {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const libraries = sharedObjects.filter((file) => path.isAbsolute(file) && file !== process.execPath);
  const [lib, bin] = [path.join(folder, 'lib'), path.join(folder, 'bin')];
  const copyOf = (file: string): string => path.join(lib, path.basename(file));
  for (const each of [lib, bin]) fs.mkdirSync(each, { recursive: true });
  for (const file of [process.execPath, ...libraries]) fs.copyFileSync(file, copyOf(file));
  const loader = libraries.find((file) => path.basename(file).startsWith('ld-'));
  const command = [...(loader ? [copyOf(loader), '--library-path', lib] : []), copyOf(process.execPath)];
  fs.writeFileSync(path.join(bin, 'node'), `#!/bin/sh\nexec ${command.join(' ')} "$@"\n`, { mode: 0o755 });
}
