import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { unpackFromDebian } from '../../sandbox/packages/debian.ts';

/** Unpacks busybox and these packages, with all that they depend on, for as long as `use` takes. */
export async function withDebianFiles(packages: string[], use: (debian: string) => Promise<void>): Promise<void> {
  const debian = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-lab-debian-'));
  try {
    await unpackFromDebian(['busybox-static', ...packages], debian, os.devNull);
    await use(debian);
  } finally {
    fs.rmSync(debian, { recursive: true });
  }
}

export function findFile(debian: string, pattern: string): string {
  const [file] = fs.globSync(pattern, { cwd: debian });
  if (!file) throw new Error(`The packages have no ${pattern}. The lab is made for those of Debian 12.`);
  return path.join(debian, file);
}

/** `program` is a name in the packages, or the absolute path of a file on this machine. */
export const findProgram = (debian: string, program: string): string =>
  path.isAbsolute(program) ? program : findFile(debian, `{,usr/}{bin,sbin}/${program}`);
