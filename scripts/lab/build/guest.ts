import fs from 'node:fs';
import path from 'node:path';
import { ensureTool, execute, kubernetesVersion, onPath } from '../../sandbox/tools.ts';
import { ensureBuilt } from './cache.ts';
import { findFile, findProgram, withDebianFiles } from './debian-files.ts';
import { copyInto, fillRoot } from './root-folder.ts';

const PACKAGES = [
  ...['linux-image-amd64', 'containerd', 'runc', 'containernetworking-plugins'],
  ...['util-linux', 'mount', 'e2fsprogs', 'libstdc++6'],
];
const PROGRAMS = [
  ...['containerd', 'containerd-shim-runc-v2', 'ctr', 'runc'],
  ...['mount', 'umount', 'mountpoint', 'losetup', 'blkid', 'mkfs.ext4', 'resize2fs'],
];
const CNI_PLUGINS = ['bridge', 'host-local', 'loopback'];
const KERNEL_MODULES = [
  ...['virtio_pci', 'virtio_blk', 'virtio_net', '9pnet_virtio', '9p'],
  ...['crc32c_generic', 'ext4', 'overlay', 'loop', 'bridge', 'veth'],
  ...['xfs', 'nvme', 'dm-mod'],
];

const BOOT_SCRIPT = `#!/bin/sh -e
modprobe -a ${KERNEL_MODULES.join(' ')}
mount -t devtmpfs dev /dev
mount -t ext4 /dev/vda /root
mount -t 9p -o trans=virtio,msize=512000 share /root/share
exec switch_root /root /bin/sh /share/init.sh
`;

export interface GuestFiles {
  kernel: string;
  initrd: string;
  disk: string;
}

const filesIn = (folder: string): GuestFiles => ({
  kernel: path.join(folder, 'vmlinuz'),
  initrd: path.join(folder, 'initrd'),
  disk: path.join(folder, 'root.img'),
});

/** What every guest boots from. Building it mounts nothing, and runs none of its programs but busybox. */
export async function ensureGuest(): Promise<GuestFiles> {
  // Not installed as a sandbox tool: those are run on this machine to check them, and these must run only in a guest.
  const kubelet = path.join(fs.realpathSync(await ensureTool('kube-apiserver')), '../kubelet');
  if (!fs.existsSync(kubelet)) throw new Error(`The lab needs ${kubelet}, of the same version as the API server.`);
  const built = await ensureBuilt('guest', [kubernetesVersion(), process.version], (folder) =>
    withDebianFiles(PACKAGES, async (debian) => {
      const { kernel, initrd, disk } = filesIn(folder);
      fs.copyFileSync(findFile(debian, 'boot/vmlinuz-*'), kernel);
      await writeInitrd(initrd, debian);
      await writeDisk(disk, debian, [...PROGRAMS, kubelet, process.execPath]);
    }),
  );
  return filesIn(built);
}

async function writeInitrd(initrd: string, debian: string): Promise<void> {
  const [root, busybox] = [path.join(debian, '.initrd'), findProgram(debian, 'busybox')];
  await fillRoot(root, debian, []);
  fs.writeFileSync(path.join(root, 'init'), BOOT_SCRIPT, { mode: 0o755 });

  const modules = findFile(debian, 'lib/modules/*');
  await execute(busybox, ['depmod', '-b', debian, path.basename(modules)]);
  const needs = fs
    .readFileSync(path.join(modules, 'modules.dep'), 'utf8')
    .split('\n')
    .filter((line) => KERNEL_MODULES.some((name) => line.includes(`/${name}.ko:`)));
  for (const file of ['modules.dep', ...needs.flatMap((line) => line.split(/[: ]+/)).filter(Boolean)]) {
    fs.cpSync(path.join(modules, file), path.join(root, path.relative(debian, modules), file));
  }
  await execute('sh', ['-c', '"$0" find . | "$0" cpio -o -H newc >"$1"', busybox, initrd], { cwd: root });
}

async function writeDisk(disk: string, debian: string, programs: string[]): Promise<void> {
  const root = path.join(debian, '.disk');
  await fillRoot(root, debian, programs);
  fs.mkdirSync(path.join(root, 'share'));
  for (const name of CNI_PLUGINS) copyInto(path.join(root, 'opt/cni/bin'), findFile(debian, `usr/lib/cni/${name}`));
  copyInto(path.join(root, 'etc'), findFile(debian, 'etc/mke2fs.conf'));
  await execute(onPath('mkfs.ext4') ?? 'mkfs.ext4', ['-q', '-d', root, disk, '8G']);
}
