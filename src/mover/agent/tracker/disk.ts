// What sysfs says about the device of a volume.
import fs from 'node:fs';
import path from 'node:path';
import { Untrackable, type TraceRequest } from './messages.ts';

export const SECTOR_BYTES = 512;

export interface Disk {
  /** The whole disk's number, as trace events have it. */
  number: number;
  /** The sectors of the disk that the volume has. */
  start: number;
  sectors: number;
  statFile: string;
  /** One request may discard several ranges, and its event names only the first. A filesystem discards no data that it needs. */
  hidesDiscards: boolean;
}

export type Counters = Record<'written' | 'discarded', number>;

const textOf = (...parts: string[]): string | undefined => {
  const file = path.join(...parts);
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8').trim() : undefined;
};

/** Throws unless every write to the volume completes as a request to one disk, at a sector that we can work out. */
export function diskOf({ device, filesystem }: TraceRequest): Disk {
  const link = `/sys/dev/block/${device.map(Number).join(':')}`;
  if (!fs.existsSync(link)) throw new Untrackable("the container doesn't see its device in /sys");
  const volume = fs.realpathSync(link);
  const disk = textOf(volume, 'partition') ? path.dirname(volume) : volume;
  const name = path.basename(volume);
  if (fs.existsSync(path.join(disk, 'dm')))
    throw new Untrackable(`${name} is a device-mapper device, as with LVM or LUKS`);
  const isPlain = fs.existsSync(path.join(disk, 'mq')) && ['none', undefined].includes(textOf(disk, 'queue/zoned'));
  if (!isPlain || textOf(disk, 'queue/dax') === '1') throw new Untrackable(`${name} is not a plain disk or partition`);
  if (textOf(disk, 'queue/iostats') !== '1') throw new Untrackable(`the kernel doesn't count the writes to ${name}`);
  const options = filesystem === 'ext4' ? textOf('/proc/fs/ext4', name, 'options') : '';
  if (options === undefined) throw new Untrackable(`the mount options of ${name} can't be read`);
  if (/^data=journal$/m.test(options)) throw new Untrackable(`${name} is mounted with data=journal`);
  const [major = NaN, minor = NaN] = (textOf(disk, 'dev') ?? '').split(':').map(Number);
  return {
    number: major * 2 ** 20 + minor,
    start: Number(textOf(volume, 'start') ?? 0),
    sectors: Number(textOf(volume, 'size')),
    statFile: path.join(disk, 'stat'),
    hidesDiscards: !filesystem && Number(textOf(disk, 'queue/max_discard_segments')) > 1,
  };
}

/** In sectors. */
export function countersOf({ statFile }: Disk): Counters {
  const fields = fs.readFileSync(statFile, 'utf8').trim().split(/\s+/).map(Number);
  return { written: fields[6] ?? NaN, discarded: fields[13] ?? NaN };
}
