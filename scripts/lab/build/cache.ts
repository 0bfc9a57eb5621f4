import fs from 'node:fs';
import path from 'node:path';
import { digest, ensureInstalled } from '../../sandbox/tools.ts';

/** A folder in .sandbox/tools, which is built again when `inputs` or the code beside this file change. */
export function ensureBuilt(name: string, inputs: unknown, build: (folder: string) => Promise<void>): Promise<string> {
  const code = fs
    .readdirSync(import.meta.dirname)
    .map((file) => fs.readFileSync(path.join(import.meta.dirname, file), 'utf8'));
  return ensureInstalled(`lab-${name}-${digest(JSON.stringify([inputs, code]))}`, async (folder) => {
    console.error(`Building the lab's ${name}`);
    fs.mkdirSync(folder);
    // The files keep their modes in a guest, where other users need them.
    process.umask(0o022);
    await build(folder);
  });
}
