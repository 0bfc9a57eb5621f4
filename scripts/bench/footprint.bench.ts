// The mover's memory and scratch space, for a huge volume and for many files, and how its time grows with their number.
// STS_BENCH_SPARSE_GIB (default 1024) and STS_BENCH_MANY_FILES (default 2000000) set the sizes.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { blockBytesFor } from '../../src/mover/spec/block-size.ts';
import { execute } from '../sandbox/tools.ts';
import { FRESH_MS, Rig, type RiggedMover } from './copy-rig.ts';
import { ratio, secondsOf, type Figure } from './figure.ts';

const HUGE_BYTES = Number(process.env.STS_BENCH_SPARSE_GIB ?? 1024) * 2 ** 30;
const MANY_FILES = Number(process.env.STS_BENCH_MANY_FILES ?? 2_000_000);

/** What the mover's digests and its open listings take. The listings have no name, so du doesn't find them. */
function scratchBytes(rig: Rig, pid: number): number {
  const folder = path.join(rig.dir, 'source-0/scratch/digests');
  const open = fs.readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  const listings = open.filter((fd) => fs.readlinkSync(fd).includes('/listing'));
  const files = [...listings, ...fs.readdirSync(folder).map((name) => path.join(folder, name))];
  return files.reduce((sum, file) => sum + fs.statSync(file).blocks * 512, 0);
}

/** The peaks, in MB, until the mover has caught up. The kernel records the peak of its memory. */
async function peaks(rig: Rig, mover: RiggedMover): Promise<{ memory: number; scratch: number }> {
  let [scratch, isOver] = [0, false];
  const pid = await mover.pid;
  const ending = mover.reported(({ caughtUp }) => caughtUp).finally(() => (isOver = true));
  for (; !isOver; await sleep(100)) {
    try {
      scratch = Math.max(scratch, scratchBytes(rig, pid) / 1e6);
    } catch {
      // A file was closed between two calls.
    }
  }
  await ending;
  const peakKib = Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  return { memory: (peakKib * 1024) / 1e6, scratch };
}

async function hugeFile(): Promise<Figure[]> {
  const rig = new Rig({ config: { blockBytes: blockBytesFor(HUGE_BYTES) } });
  try {
    // Every slice has data, so the mover has as many to keep track of as for a full volume.
    const descriptor = fs.openSync(path.join(rig.source, 'huge'), 'w');
    for (let at = 0; at < HUGE_BYTES; at += 4 * 2 ** 20) fs.writeSync(descriptor, 'x', at);
    fs.closeSync(descriptor);
    await execute('sh', ['-ec', 'head -c 1G /dev/urandom 1<>huge'], { cwd: rig.source });
    await sleep(FRESH_MS);
    const { memory, scratch } = await peaks(rig, await rig.start());
    const [file, from] = [
      `a file of ${HUGE_BYTES / 2 ** 30} GiB`,
      'its first GiB, and a page in every 4 MiB, hold data',
    ];
    return [
      { measure: `The mover's memory for ${file}`, value: memory, unit: 'MB', from },
      { measure: 'Its scratch space', value: scratch, unit: 'MB', from },
    ];
  } finally {
    await rig.close();
  }
}

/** The time is that of the first warm pass and the final pass together. */
async function manyFiles(count: number): Promise<Record<'memory' | 'scratch' | 'seconds', number>> {
  const rig = new Rig();
  try {
    for (let index = 0; index < count; index++) {
      const folder = path.join(rig.source, `a-folder-with-a-usual-name-${Math.floor(index / 1000)}`);
      if (index % 1000 === 0) fs.mkdirSync(folder);
      fs.closeSync(fs.openSync(path.join(folder, `${String(index).padStart(20, '0')}.log`), 'w'));
    }
    await Promise.all([execute('sync'), sleep(FRESH_MS)]);
    let found = { memory: NaN, scratch: NaN };
    const seconds = await secondsOf(async () => {
      const mover = await rig.start();
      found = await peaks(rig, mover);
      await rig.finish(mover);
    });
    return { ...found, seconds };
  } finally {
    await rig.close();
  }
}

async function manyFilesFigures(): Promise<Figure[]> {
  const [few, many] = [await manyFiles(MANY_FILES / 10), await manyFiles(MANY_FILES)];
  const [count, tenth] = [MANY_FILES, MANY_FILES / 10].map((each) => each.toLocaleString('en'));
  const from = `${count} empty files, with paths of 57 bytes`;
  return [
    { measure: `The mover's memory for ${count} files`, value: many.memory, unit: 'MB', from },
    { measure: 'Its scratch space for each million', value: (many.scratch * 1e6) / MANY_FILES, unit: 'MB', from },
    ratio(`Time for ${count} files ÷ for ${tenth}`, many.seconds, few.seconds),
  ];
}

export const run = async (): Promise<Figure[]> => [
  ...(MANY_FILES > 0 ? await manyFilesFigures() : []),
  ...(HUGE_BYTES > 0 ? await hugeFile() : []),
];
