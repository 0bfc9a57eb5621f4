import fs from 'node:fs';
import path from 'node:path';
import { librariesIn } from '../../sandbox/packages/debian.ts';
import { execute } from '../../sandbox/tools.ts';
import { findFile, findProgram } from './debian-files.ts';

const FOLDERS = ['bin', 'dev', 'etc', 'proc', 'root', 'run', 'sys', 'tmp', 'var'];
const ACCOUNTS = {
  passwd: ['root:*:0:0::/root:/bin/sh', 'nobody:*:65534:65534::/:/bin/false'],
  group: ['root:x:0:', 'nobody:x:65534:'],
};

export function copyInto(folder: string, file: string): void {
  fs.mkdirSync(folder, { recursive: true });
  fs.copyFileSync(file, path.join(folder, path.basename(file)));
}

/** The files of a small Linux: busybox, and these programs with their libraries. */
export async function fillRoot(root: string, debian: string, programs: string[], hasShell = true): Promise<void> {
  const at = (place: string): string => path.join(root, place);
  for (const folder of FOLDERS) fs.mkdirSync(at(folder), { recursive: true });
  fs.chmodSync(at('tmp'), 0o1777);
  for (const [name, lines] of Object.entries(ACCOUNTS)) fs.writeFileSync(at(`etc/${name}`), `${lines.join('\n')}\n`);

  if (hasShell) {
    copyInto(at('bin'), findProgram(debian, 'busybox'));
    const applets = (await execute(at('bin/busybox'), ['--list'])).stdout.trim().split('\n');
    for (const applet of applets) if (applet !== 'busybox') fs.symlinkSync('busybox', at(`bin/${applet}`));
  }

  copyInto(at('lib64'), findFile(debian, '{,usr/}lib/x86_64-linux-gnu/ld-linux-x86-64.so.2'));
  for (const file of programs.map((program) => findProgram(debian, program))) {
    copyInto(at(file.includes('/sbin/') ? 'usr/sbin' : 'usr/bin'), file);
    for (const library of await librariesOf(file, debian)) copyInto(at('lib'), library);
  }
}

async function librariesOf(file: string, debian: string): Promise<string[]> {
  const env = { ...process.env, LD_LIBRARY_PATH: librariesIn(debian) };
  // ldd fails on a static program, which needs nothing.
  const { stdout } = await execute('ldd', [file], { env }).catch(() => ({ stdout: '' }));
  return [...stdout.matchAll(/(?<==> )\/.+(?= \(0x)/g)].map(([library]) => library);
}
