// The disks of the kernel rig's guest, and what an application does to them.
import * as fc from 'fast-check';

const MIB = 2 ** 20;

export const DISKS = [
  { bus: 'virtio', image: 512 * MIB },
  { bus: 'virtio', image: 512 * MIB },
  { bus: 'nvme', image: 512 * MIB },
] as const;

const LVM = "--config 'activation { udev_sync=0 udev_rules=0 } devices { obtain_device_list_from_udev=0 }'";

/** Each makes the old volume's device, and sets $device. */
export const STACKS = {
  disk: 'device=/dev/vdb',
  partition: "printf '2048,32768\\n36864,\\n' | sfdisk -q /dev/vdb; device=/dev/vdb2",
  NVMe: 'device=/dev/nvme0n1',
  LVM: `vgcreate ${LVM} -q pool /dev/vdb; lvcreate ${LVM} -qy -Zn -L 400M -n data pool; device=/dev/mapper/pool-data`,
};

/** Smaller than the device, so that it can grow. */
export const MAKE = { ext4: 'mkfs.ext4 -qF -b 4096 $device 320M', xfs: 'mkfs.xfs -qf -d size=320m $device' };

export const RESET = `umount /source /target /sys/block/vdb/vdb2/start 2>/dev/null || :
  dmsetup --noudevsync remove_all; rm -rf /dev/pool
  for disk in vdb vdc nvme0n1; do blkdiscard -f /dev/$disk 2>/dev/null; blockdev --rereadpt /dev/$disk; done`;

export const FILES = 12;
export const FILE_BYTES = 2 * MIB;

export const fill = (stack: string, filesystem: string, options = 'defaults') => `${STACKS[stack]}; ${MAKE[filesystem]}
  mount -o ${options} $device /source; mkfs.ext4 -qF /dev/vdc; mount /dev/vdc /target
  for n in $(seq 0 ${FILES - 1}); do head -c ${FILE_BYTES} /dev/urandom >/source/f$n; done; sync`;

const KINDS = ['buffered', 'direct', 'mmap', 'punch', 'zero', 'reserve', 'truncate', 'shift', 'reflink'] as const;

const change = fc.record({
  file: fc.noBias(fc.nat(FILES - 1)),
  other: fc.noBias(fc.nat(FILES - 1)),
  page: fc.noBias(fc.nat(FILE_BYTES / 4096 - 40)),
  byte: fc.noBias(fc.integer({ min: 1, max: 255 })),
});

/** Only XFS has reflinks. */
function commandFor(kind: (typeof KINDS)[number], { file, other, page, byte }, filesystem: string): string {
  const [at, tail] = [page * 4096, FILE_BYTES - 131_072];
  const commands = {
    buffered: [`pwrite -q -S ${byte} ${at + 100} 5000`],
    direct: [`pwrite -q -S ${byte} ${at} 8192`],
    mmap: [`mmap -rw ${at} 8192`, `mwrite -S ${byte} ${at + 7} 5000`],
    punch: [`fpunch ${at} 40960`],
    zero: [`fzero ${at} 40960`],
    reserve: [`fpunch ${at} 16384`, `falloc ${at} 16384`],
    truncate: [`truncate ${tail + byte * 300}`, `truncate ${FILE_BYTES}`],
    // These two move data within the file, and write none of it.
    shift: [`fcollapse ${tail} 8192`, `truncate ${FILE_BYTES}`],
    reflink: filesystem === 'xfs' && other !== file ? [`reflink -q /source/f${other} 0 ${at} 65536`] : ['fsync'],
  }[kind];
  return `xfs_io ${kind === 'direct' ? '-d' : ''} ${commands.map((each) => `-c '${each}'`).join(' ')} /source/f${file}`;
}

/** Scripts, each of which makes every kind of change once. */
export async function randomChanges(seed: number, filesystem: string, scripts: number): Promise<string[]> {
  const all = await fc.sample(fc.array(change, { minLength: KINDS.length, maxLength: KINDS.length }), {
    seed,
    numRuns: scripts,
  });
  return all.map((changes) => KINDS.map((kind, index) => commandFor(kind, changes[index], filesystem)).join('\n'));
}

/** Moves a fragmented file's data, grows the filesystem, and discards what is free. */
export const MAINTAIN = {
  ext4: 'e4defrag /source/f0 >/dev/null; resize2fs $(findmnt -no SOURCE /source) >/dev/null 2>&1; fstrim /source',
  xfs: 'xfs_fsr /source/f0; xfs_growfs /source >/dev/null; fstrim /source',
};

/** Gives a file many extents. */
export const FRAGMENT = `for at in 0 256k 512k 768k; do xfs_io -c "fpunch $at 64k" /source/f0; done; sync
  head -c 1M /dev/urandom >/source/filler; sync
  for at in 768k 512k 256k 0; do xfs_io -d -c "pwrite -q -S 9 $at 64k" /source/f0; done`;

export const DIFFERENCES = 'rsync -aHAXnic --delete --numeric-ids --modify-window=-1 /source/ /target';
