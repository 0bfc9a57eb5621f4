import fs from 'node:fs';
import path from 'node:path';
import { ensureMoverNode } from '../../sandbox/mover-image.ts';
import { execute, onPath } from '../../sandbox/tools.ts';
import { ensureBuilt } from '../build/cache.ts';
import { findProgram, withDebianFiles } from '../build/debian-files.ts';

const PACKAGES = [
  ...['coreutils', 'dash', 'diffutils', 'util-linux', 'mount', 'fdisk', 'e2fsprogs', 'xfsprogs', 'lvm2', 'rsync'],
  ...['libstdc++6', 'libatomic1', 'postgresql-15', 'openssh-client', 'openssh-server'],
];

const USERS = ['root:x:0:0::/root:/bin/sh', 'sshd:*:22:22::/:/bin/false', 'postgres:*:999:999::/:/bin/sh'];

/** The rig's root disk, and the same files as a folder. Building it mounts nothing, and runs only busybox. */
export async function ensureRigDisk(): Promise<{ disk: string; files: string }> {
  const node = (await ensureMoverNode()).file;
  const built = await ensureBuilt('rig', [node, fs.readFileSync(import.meta.filename, 'utf8')], (folder) =>
    withDebianFiles(PACKAGES, async (debian) => {
      const at = (place: string): string => path.join(debian, place);
      for (const name of 'dev proc sys run/sshd tmp root share busybox'.split(' '))
        fs.mkdirSync(at(name), { recursive: true });
      for (const applet of (await execute(findProgram(debian, 'busybox'), ['--list'])).stdout.trim().split('\n')) {
        fs.symlinkSync('/bin/busybox', at(`busybox/${applet}`));
      }
      fs.copyFileSync(node, at('usr/bin/node'));
      fs.writeFileSync(at('etc/passwd'), `${USERS.join('\n')}\n`);
      fs.chmodSync(debian, 0o755);
      fs.chmodSync(at('tmp'), 0o1777);
      await execute(onPath('mkfs.ext4') ?? 'mkfs.ext4', ['-q', '-d', debian, path.join(folder, 'root.img'), '3G']);
      await execute('cp', ['-a', debian, path.join(folder, 'files')]);
    }),
  );
  return { disk: path.join(built, 'root.img'), files: path.join(built, 'files') };
}
