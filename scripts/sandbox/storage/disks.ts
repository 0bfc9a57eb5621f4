import fs from 'node:fs';
import path from 'node:path';
import type { Volume } from '../../../src/model/objects.ts';
import { bytesOf } from '../../../src/model/quantity.ts';
import { ConfigError } from '../node/environment.ts';
import { execute } from '../tools.ts';
import { DriverError } from './driver-error.ts';
import { locationOf, snapshotAt, type Backing } from './location.ts';
import { parametersOf } from './parameters.ts';

const hasOwnFilesystem = (volume: Volume): boolean =>
  parametersOf(volume).limits === 'real' && volume.spec.volumeMode !== 'Block';

function limitsOf(volume: Volume): string {
  const size = bytesOf(volume.spec.capacity?.storage);
  return `size=${size},nr_inodes=${size / BigInt(parametersOf(volume).bytesPerInode ?? 4096)}`;
}

function makeHostPath(place: string, { path: named, type }: NonNullable<Backing['hostPath']>): void {
  const found = fs.statSync(place, { throwIfNoEntry: false });
  const wanted = type?.startsWith('File') ? 'file' : 'directory';
  const fits = found ? !type || found.isFile() === (wanted === 'file') : !type || type.endsWith('OrCreate');
  if (!fits) throw new ConfigError(`hostPath type check failed: ${named} is not a ${wanted}`);
  if (found) return;
  fs.mkdirSync(wanted === 'file' ? path.dirname(place) : place, { recursive: true });
  if (wanted === 'file') fs.writeFileSync(place, '');
}

/** The first few entries of a volume's top folder, or for a device, whether it starts with anything but zeros. */
export function contentsOf(place: string): string[] {
  try {
    if (fs.statSync(place).isDirectory())
      return fs
        .readdirSync(place)
        .filter((name) => name !== 'lost+found')
        .slice(0, 5);
    const [start, descriptor] = [Buffer.alloc(4096), fs.openSync(place, 'r')];
    fs.readSync(descriptor, start);
    fs.closeSync(descriptor);
    return start.some(Boolean) ? ['data'] : [];
  } catch {
    // An application that isn't root may make its volume unreadable to us.
    return [];
  }
}

/** The data behind volumes: a directory for each filesystem, and a sparse file for each block device. */
export class Disks {
  readonly #folder: string;
  /** The UID of the pod that has each volume mounted, for volumes that allow only one. */
  readonly #soleUsers = new Map<string, string>();

  constructor(folder: string) {
    fs.mkdirSync(folder);
    this.#folder = fs.realpathSync(folder);
  }

  /** Always inside the sandbox's folder, whatever path a volume names and whatever links pods have left on the way. */
  pathOf(backing: Backing, node?: string): string {
    let place = this.#folder;
    for (const part of locationOf(backing, node).split(path.sep)) {
      place = path.join(place, part);
      if (fs.lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) {
        throw new ConfigError(`the sandbox follows no symbolic link in a volume's path, and ${part} is one`);
      }
    }
    return place;
  }

  /** Makes a share's or a node's folder, if it is missing. */
  ensureFolder(backing: Backing, node?: string): void {
    const place = this.pathOf(backing, node);
    if (backing.hostPath) return makeHostPath(place, backing.hostPath);
    if (fs.mkdirSync(place, { recursive: true })) fs.chmodSync(place, 0o777);
  }

  async ensure(volume: Volume, node?: string): Promise<void> {
    if (volume.spec.nfs ?? volume.spec.hostPath) return this.ensureFolder(volume.spec, node);
    const disk = this.pathOf(volume.spec, node);
    if (fs.existsSync(disk)) return;
    fs.mkdirSync(path.dirname(disk), { recursive: true });
    if (volume.spec.volumeMode === 'Block') {
      fs.writeFileSync(disk, '', { mode: 0o660 });
      return this.grow(volume, node);
    }
    fs.mkdirSync(disk);
    if (hasOwnFilesystem(volume)) {
      await execute('mount', ['-n', '-t', 'tmpfs', '-o', `mode=755,${limitsOf(volume)}`, 'disk', disk]);
    }
    fs.mkdirSync(path.join(disk, 'lost+found'), { mode: 0o700 });
  }

  /** The driver's part in mounting a volume for a pod. */
  async publish(volume: Volume, node: string, podUid: string): Promise<void> {
    const { name } = volume.metadata;
    const { secondMount, rootMode } = parametersOf(volume);
    const user = this.#soleUsers.get(name) ?? podUid;
    if (user !== podUid) {
      const target = `/var/lib/kubelet/pods/${user}/volumes/kubernetes.io~csi/${name}/mount`;
      const { message } = new DriverError('Internal', `verifyMount: device already mounted at [${target}]`);
      throw new ConfigError(`MountVolume.SetUp failed for volume "${name}" : ${message}`);
    }
    if (secondMount === 'refused') this.#soleUsers.set(name, podUid);
    await this.ensure(volume, node);
    if (rootMode) fs.chmodSync(this.pathOf(volume.spec, node), rootMode);
  }

  unpublish(podUid: string): void {
    for (const [name, user] of this.#soleUsers) if (user === podUid) this.#soleUsers.delete(name);
  }

  /** Makes the volume's capacity usable by pods. */
  async grow(volume: Volume, node?: string): Promise<void> {
    const disk = this.pathOf(volume.spec, node);
    if (volume.spec.volumeMode === 'Block') fs.truncateSync(disk, Number(bytesOf(volume.spec.capacity?.storage)));
    if (!hasOwnFilesystem(volume)) return;
    await execute('mount', ['-n', '--options-mode', 'ignore', '-o', `remount,${limitsOf(volume)}`, disk]);
  }

  async clone(source: Backing, target: Volume): Promise<void> {
    await execute('cp', ['-aT', this.pathOf(source), this.pathOf(target.spec)]);
    if (target.spec.volumeMode === 'Block') await this.grow(target);
  }

  async snapshot(source: Volume, handle: string): Promise<void> {
    await this.forget(handle);
    await execute('cp', ['-aT', this.pathOf(source.spec), this.pathOf(snapshotAt(handle))]);
  }

  async forget(handle: string): Promise<void> {
    await execute('rm', ['-rf', this.pathOf(snapshotAt(handle))]);
  }

  /** Deleting an NFS directory also deletes any other volumes inside it. False if it was already deleted. */
  async destroy(volume: Volume): Promise<boolean> {
    const disk = this.pathOf(volume.spec);
    if (!fs.existsSync(disk)) return false;
    if (hasOwnFilesystem(volume)) await execute('umount', ['-n', '--lazy', disk]);
    await execute('rm', ['-rf', disk]);
    return true;
  }
}
