// The mover's memory and scratch space, for a huge file and for many files.
// STS_BENCH_SPARSE_GIB (default 1024) and STS_BENCH_MANY_FILES (default 500000) set the sizes.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { blockBytesFor } from '../../src/mover/spec/block-size.ts';
import { execute } from '../sandbox/tools.ts';
import { Rig, type RiggedMover } from './copy-rig.ts';
import type { Figure } from './figure.ts';

const HUGE_BYTES = Number(process.env.STS_BENCH_SPARSE_GIB ?? 1024) * 2 ** 30;
const MANY_FILES = Number(process.env.STS_BENCH_MANY_FILES ?? 500_000);

function residentBytes(pid: number | string): number {
  try {
    const own = Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024;
    const children = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    return children.reduce((sum, child) => sum + residentBytes(child), own);
  } catch {
    // The process has just exited.
    return 0;
  }
}

/** The peaks, in MB, of all the mover's processes together and of its scratch folder, until it has caught up. */
async function peaks(rig: Rig, mover: RiggedMover): Promise<{ memory: number; scratch: number }> {
  let [memory, scratch, isOver] = [0, 0, false];
  const ending = mover.reported(({ caughtUp, phase }) => caughtUp || phase === 'done').finally(() => (isOver = true));
  while (!isOver) {
    const du = await execute('du', ['-sk', path.join(rig.dir, 'source-0/work')]).catch(() => ({ stdout: '0' }));
    memory = Math.max(memory, residentBytes(await mover.pid) / 1e6);
    scratch = Math.max(scratch, (parseInt(du.stdout) * 1024) / 1e6);
    await sleep(200);
  }
  await ending;
  return { memory, scratch };
}

async function hugeFile(): Promise<Figure[]> {
  const rig = new Rig({ env: { BLOCK_BYTES: String(blockBytesFor(HUGE_BYTES)) } });
  try {
    await execute('sh', ['-ec', `head -c 1G /dev/urandom >huge; truncate -s ${HUGE_BYTES} huge`], { cwd: rig.source });
    rig.signal('final the-hold changed');
    const { memory, scratch } = await peaks(rig, await rig.start());
    const [file, from] = [`a file of ${HUGE_BYTES / 2 ** 30} GiB`, 'all but 1 GiB of it holes'];
    return [
      { measure: `The mover's memory for ${file}`, value: memory, unit: 'MB', from },
      { measure: 'Its scratch space', value: scratch, unit: 'MB', from },
    ];
  } finally {
    await rig.close();
  }
}

async function manyFiles(): Promise<Figure[]> {
  const rig = new Rig();
  try {
    for (let index = 0; index < MANY_FILES; index++) {
      const folder = path.join(rig.source, `a-folder-with-a-usual-name-${Math.floor(index / 1000)}`);
      if (index % 1000 === 0) fs.mkdirSync(folder);
      fs.writeFileSync(path.join(folder, `${String(index).padStart(20, '0')}.log`), '');
    }
    const { memory, scratch } = await peaks(rig, await rig.start());
    const [times, from] = [1e6 / MANY_FILES, `${MANY_FILES.toLocaleString('en')} files, with paths of 57 bytes`];
    return [
      { measure: "The mover's memory for a million files", value: memory * times, unit: 'MB', from },
      { measure: 'Its scratch space', value: scratch * times, unit: 'MB', from },
    ];
  } finally {
    await rig.close();
  }
}

export const run = async (): Promise<Figure[]> => [...(await manyFiles()), ...(await hugeFile())];
