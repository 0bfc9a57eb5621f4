// Says what the new volume holds, before any mover may write to it.
import fs from 'node:fs';
import type { AgentConfig } from '../spec/agent-config.ts';
import type { MoverReport } from '../spec/report.ts';
import { atPath, readable } from './failure.ts';
import { allocate, PAGE_BYTES } from './system/ffi.ts';
import { readFromDisk } from './system/io.ts';
import { seek } from './system/libc.ts';
import { DIRECTORY, statAt } from './system/stat.ts';
import { closing, isForeignLostAndFound, LOST_AND_FOUND, namesIn, openEntry, readableNamesIn } from './system/tree.ts';

type Found = NonNullable<MoverReport['found']>;

const NOTHING: Found = { kind: 'nothing', description: '' };
const NAMES_SHOWN = 5;

/** A new filesystem has an empty lost+found, so what counts is whatever is in it. */
export function lostAndFoundNames(root: number): string[] | undefined {
  const stat = statAt(root, LOST_AND_FOUND);
  if (stat?.type !== DIRECTORY) return undefined;
  if (isForeignLostAndFound(LOST_AND_FOUND, stat)) return readableNamesIn(root, LOST_AND_FOUND);
  using directory = openEntry(root, LOST_AND_FOUND, DIRECTORY);
  return directory && namesIn(directory.fd);
}

function inspectFiles(root: number): Found {
  const inner = lostAndFoundNames(root)?.map((name) => `${LOST_AND_FOUND}/${name}`);
  const names = namesIn(root).flatMap((name) => (name === LOST_AND_FOUND && inner ? inner : name));
  if (names.length === 0) return NOTHING;
  const shown = [...names.slice(0, NAMES_SHOWN).map(readable), ...(names.length > NAMES_SHOWN ? ['and more'] : [])];
  return { kind: 'contents', description: shown.join(', ') };
}

const SIGNATURES: [offset: number, bytes: string, description: string][] = [
  [1080, '\x53\xef', 'an ext filesystem'],
  [0, 'XFSB', 'an XFS filesystem'],
  [65_600, '_BHRfS_M', 'a btrfs filesystem'],
  [0, 'LUKS\xba\xbe', 'a LUKS header'],
  [512, 'LABELONE', 'an LVM label'],
  [512, 'EFI PART', 'a partition table'],
  [510, '\x55\xaa', 'a partition table or boot sector'],
  [4096, '\xfc\x4e\x2b\xa9', 'a RAID superblock'],
  [4086, 'SWAPSPACE2', 'swap space'],
  [0, 'bluestore', 'a Ceph OSD'],
  [32, 'ORCLDISK', 'an Oracle ASM disk'],
];

const MIB = 2 ** 20;

/** A new disk reads as zeros, or if it is encrypted as noise, in which one byte of 256 is zero. */
function isBlank(bytes: Buffer): boolean {
  const zeros = bytes.reduce((count, byte) => count + Number(byte === 0), 0);
  return zeros === bytes.length || (zeros > bytes.length / 300 && zeros < bytes.length / 220);
}

function inspectDevice(fd: number): Found {
  const read = (offset: number): Buffer => {
    const { bytes } = allocate(MIB + PAGE_BYTES);
    return bytes.subarray(0, readFromDisk(fd, bytes, offset - (offset % PAGE_BYTES), MIB + (offset % PAGE_BYTES)));
  };
  const [first, last] = [read(0), read(Math.max(0, seek(fd, 0, 'end') - MIB))];
  const signature = SIGNATURES.find(([at, bytes]) => first.toString('latin1', at, at + bytes.length) === bytes);
  if (signature) return { kind: 'contents', description: signature[2] };
  if (!isBlank(first)) return { kind: 'data', description: 'data in its first MiB' };
  return isBlank(last) ? NOTHING : { kind: 'data', description: 'data in its last MiB' };
}

export const inspect = ({ paths, isBlock }: AgentConfig): Found =>
  atPath('', () => {
    using volume = closing(fs.openSync(paths.target, 'r'));
    return isBlock ? inspectDevice(volume.fd) : inspectFiles(volume.fd);
  });
