// The mover beside plain rsync, on the same data.
// STS_BENCH_GIB (default 8) and STS_BENCH_SMALL_FILES (default 200000) set the sizes, and TMPDIR the disk.
import { randomFillSync } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureTool, execute } from '../sandbox/tools.ts';
import { FRESH_MS, Rig } from './copy-rig.ts';
import { ratio, secondsOf, type Figure } from './figure.ts';

const BYTES = Number(process.env.STS_BENCH_GIB ?? 8) * 2 ** 30;
const SMALL_FILES = Number(process.env.STS_BENCH_SMALL_FILES ?? 200_000);

interface Tree {
  root: string;
  /** Rewrites 1% of the full tree's bytes. */
  change(): void;
}

interface Times {
  firstCopy: number;
  finalPass: number;
}

const noise = randomFillSync(Buffer.alloc(2 ** 24));

function write(file: string, bytes: number): void {
  const descriptor = fs.openSync(file, 'w');
  for (let left = Math.round(bytes); left > 0;) {
    left -= fs.writeSync(descriptor, noise, Math.floor(Math.random() * 2 ** 23), Math.min(left, 2 ** 23));
  }
  fs.closeSync(descriptor);
}

function plant(root: string, still: number[], busy: number[], folders: number): Tree {
  const fileOf = (name: string, index: number): string =>
    path.join(root, `folder-${index % folders}`, `${name}-${index}`);
  for (let index = 0; index < folders; index++) fs.mkdirSync(path.dirname(fileOf('', index)), { recursive: true });
  still.forEach((bytes, index) => write(fileOf('still', index), bytes));
  const change = (): void => busy.forEach((bytes, index) => write(fileOf('busy', index), bytes));
  change();
  return { root, change };
}

const share = (bytes: number, files: number): number[] => Array.from({ length: files }, () => bytes / files);

/** 5,000 files: a few large, some middling and many small. */
function mixedTree(root: string, bytes: number): Tree {
  const still = bytes - BYTES / 100;
  const sizes = [...share(still * 0.6, 30), ...share(still * 0.35, 450), ...share(still * 0.05, 4500)];
  return plant(root, sizes, share(BYTES / 100, 20), 50);
}

const smallTree = (root: string): Tree =>
  plant(root, share(SMALL_FILES * 0.99 * 4096, SMALL_FILES * 0.99), share(SMALL_FILES * 40.96, SMALL_FILES / 100), 400);

async function settle(): Promise<void> {
  await execute('sync');
  await sleep(FRESH_MS);
}

/** The final pass is timed from the signal to the result, and includes flushing the new volume. */
async function timeMover(tree: Tree, link: 'local' | 'tls', changes = true): Promise<Times> {
  const rig = new Rig({ source: tree.root, link });
  try {
    await settle();
    const mover = await rig.prepared();
    // The first pass ends with a flush, and then lists the source again.
    const copying = mover.reports.findIndex(({ phase }) => phase === 'copying');
    const [began = NaN, copied = NaN] = [0, copying].map(
      (from) => mover.reports.slice(from).find(({ phase }) => phase === 'listing')?.at,
    );
    if (changes) tree.change();
    await execute('sync');
    const finalPass = await secondsOf(() => rig.finish(mover));
    const differences = await execute(await ensureTool('rsync'), ['-aniHc', '--delete', `${tree.root}/`, rig.target]);
    if (differences.stdout) throw new Error(`The copy differs:\n${differences.stdout}`);
    return { firstCopy: (copied - began) / 1000, finalPass };
  } finally {
    await rig.close();
  }
}

/** Each includes a flush, as the mover's passes do. */
async function timeRsync(tree: Tree): Promise<Record<'cold' | 'unchanged', number>> {
  const target = `${tree.root}-copy`;
  const program = await ensureTool('rsync');
  const rsync = async (...flags: string[]): Promise<number> => {
    await execute('sync');
    return secondsOf(() =>
      execute(program, ['-a', ...flags, `${tree.root}/`, target]).then(() => execute('sync', ['-f', target])),
    );
  };
  const times = { cold: await rsync(), unchanged: await rsync('--delete') };
  await execute('rm', ['-rf', target]);
  return times;
}

async function withTree<T>(make: (root: string) => Tree, use: (tree: Tree) => Promise<T>): Promise<T> {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-bench-'));
  try {
    return await use(make(path.join(dir, 'tree')));
  } finally {
    await execute('rm', ['-rf', dir]);
  }
}

async function mixedFigures(tree: Tree): Promise<Figure[]> {
  const [{ cold }, local, tls] = [await timeRsync(tree), await timeMover(tree, 'local'), await timeMover(tree, 'tls')];
  const size = `${BYTES / 2 ** 30} GiB`;
  return [
    ratio(`${size}: first copy ÷ \`rsync -a\``, local.firstCopy, cold),
    ratio(`${size}: the same over TLS on loopback`, tls.firstCopy, cold),
    ratio(`${size}: final pass after 1% has changed ÷ \`rsync -a\``, local.finalPass, cold),
  ];
}

async function smallFigures(tree: Tree): Promise<Figure[]> {
  const [{ cold, unchanged }, ours] = [await timeRsync(tree), await timeMover(tree, 'local', false)];
  const many = `${SMALL_FILES.toLocaleString('en')} small files`;
  return [
    ratio(`${many}: first copy ÷ \`rsync -a\``, ours.firstCopy, cold),
    ratio(`${many}: final pass with none changed ÷ \`rsync -a --delete\``, ours.finalPass, unchanged),
  ];
}

export const run = async (): Promise<Figure[]> => [
  ...(BYTES > 0 ? await withTree((root) => mixedTree(root, BYTES), mixedFigures) : []),
  ...(SMALL_FILES > 0 ? await withTree(smallTree, smallFigures) : []),
];
