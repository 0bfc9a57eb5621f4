import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { locationOf } from '../../sandbox/storage/location.ts';
import { DRIVER } from '../../sandbox/layout.ts';

// The messages of csi.proto.
interface DiskAtPath {
  disk: string;
  path: string;
}
interface Staging {
  disk: string;
  stagingPath: string;
  access: { filesystem?: { type?: string } };
}
type Publishing = Staging & { path: string; readOnly?: boolean };
interface Expansion {
  disk: string;
  wanted?: { bytes: number };
}

const UNITS = { bytes: 1, inodes: 2 };

const run = (program: string, ...args: string[]): string => execFileSync(program, args, { encoding: 'utf8' }).trim();
const isMounted = (place: string): boolean => spawnSync('mountpoint', ['-q', place]).status === 0;
const fileOf = (disk: string): string =>
  path.join('/share/disks', locationOf({ csi: { driver: DRIVER, volumeHandle: disk } }));
const deviceOf = (disk: string): string =>
  run('losetup', '--list', '--noheadings', '--output', 'NAME', '--associated', fileOf(disk));
const filesystemOn = (device: string): string =>
  spawnSync('blkid', ['-p', '-o', 'value', '-s', 'TYPE', device], { encoding: 'utf8' }).stdout.trim();

export function stage({ disk, stagingPath, access: { filesystem } }: Staging): void {
  const device = deviceOf(disk) || run('losetup', '--find', '--show', fileOf(disk));
  if (!filesystem || isMounted(stagingPath)) return;
  if (!filesystemOn(device)) run(`mkfs.${filesystem.type ?? 'ext4'}`, '-q', device);
  run('mount', device, stagingPath);
}

export function unstage({ disk, path: place }: DiskAtPath): void {
  if (isMounted(place)) run('umount', place);
  const device = fs.existsSync(fileOf(disk)) && deviceOf(disk);
  if (device) run('losetup', '--detach', device);
}

export function publish({ disk, stagingPath, path: place, access: { filesystem }, readOnly }: Publishing): void {
  if (isMounted(place)) return;
  if (filesystem) fs.mkdirSync(place, { recursive: true });
  else fs.writeFileSync(place, '');
  run('mount', '-o', readOnly ? 'bind,ro' : 'bind', filesystem ? stagingPath : deviceOf(disk), place);
}

export function unpublish({ path: place }: DiskAtPath): void {
  if (isMounted(place)) run('umount', place);
  if (!fs.existsSync(place)) return;
  if (fs.statSync(place).isDirectory()) fs.rmdirSync(place);
  else fs.unlinkSync(place);
}

export function measure({ path: place }: DiskAtPath): object {
  const { bsize, blocks, bavail, bfree, files, ffree } = fs.statfsSync(place);
  return {
    usages: [
      { unit: UNITS.bytes, total: blocks * bsize, available: bavail * bsize, used: (blocks - bfree) * bsize },
      { unit: UNITS.inodes, total: files, available: ffree, used: files - ffree },
    ],
  };
}

export function expand({ disk, wanted }: Expansion): object {
  const bytes = fs.statSync(fileOf(disk)).size;
  if (bytes < (wanted?.bytes ?? 0)) throw new Error(`${disk} has only ${bytes} bytes so far`);
  const device = deviceOf(disk);
  run('losetup', '--set-capacity', device);
  if (filesystemOn(device) === 'ext4') run('resize2fs', device);
  return { bytes };
}
