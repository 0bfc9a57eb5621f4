// The mover's scripts beside plain rsync, on the same data.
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
async function timeMover(tree: Tree, link: 'local' | 'ssh'): Promise<Times> {
  const rig = new Rig({ source: tree.root, link });
  try {
    await settle();
    const mover = await rig.prepared();
    const [began = NaN, copied = NaN] = ['listing', 'verifying'].map(
      (name) => mover.reports.find(({ phase }) => phase === name)?.at,
    );
    tree.change();
    await execute('sync');
    const finalPass = await secondsOf(() => rig.finish(mover));
    const differences = await execute(await ensureTool('rsync'), ['-aniHc', '--delete', `${tree.root}/`, rig.target]);
    if (differences.stdout) throw new Error(`The copy differs:\n${differences.stdout}`);
    return { firstCopy: (copied - began) / 1000, finalPass };
  } finally {
    await rig.close();
  }
}

async function timeRsync(tree: Tree): Promise<Record<'cold' | 'metadata' | 'checksum', number>> {
  const target = `${tree.root}-copy`;
  const program = await ensureTool('rsync');
  const rsync = async (...flags: string[]): Promise<number> => {
    await execute('sync');
    return secondsOf(() => execute(program, ['-a', ...flags, `${tree.root}/`, target]));
  };
  const cold = await rsync();
  tree.change();
  const metadata = await rsync('--delete');
  tree.change();
  const checksum = await rsync('--delete', '--checksum');
  await execute('rm', ['-rf', target]);
  return { cold, metadata, checksum };
}

async function withTree<T>(make: (root: string) => Tree, use: (tree: Tree) => Promise<T>): Promise<T> {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-bench-'));
  try {
    return await use(make(path.join(dir, 'tree')));
  } finally {
    await execute('rm', ['-rf', dir]);
  }
}

export async function run(): Promise<Figure[]> {
  const both = async (tree: Tree): Promise<Times & Awaited<ReturnType<typeof timeRsync>>> => ({
    ...(await timeRsync(tree)),
    ...(await timeMover(tree, 'local')),
  });
  const mixed = await withTree(
    (root) => mixedTree(root, BYTES),
    async (tree) => ({ ...(await both(tree)), ssh: await timeMover(tree, 'ssh') }),
  );
  const tenth = await withTree(
    (root) => mixedTree(root, BYTES / 10),
    (tree) => timeMover(tree, 'local'),
  );
  const small = await withTree(smallTree, both);
  const size = `${BYTES / 2 ** 30} GiB`;
  const many = `${SMALL_FILES.toLocaleString('en')} small files`;
  return [
    ratio(`${size}: final pass ÷ a cold \`rsync -a\``, mixed.finalPass, mixed.cold),
    ratio(`${size}: final pass ÷ a final \`rsync --checksum\``, mixed.finalPass, mixed.checksum),
    ratio(`${size}: final pass ÷ the same with a tenth of the bytes`, mixed.finalPass, tenth.finalPass),
    ratio(`${size}: first warm copy, without its checksum ÷ \`rsync -a\``, mixed.firstCopy, mixed.cold),
    ratio(`${size}: final pass over SSH on loopback ÷ a cold local \`rsync -a\``, mixed.ssh.finalPass, mixed.cold),
    ratio(`${many}: final pass ÷ a cold \`rsync -a\``, small.finalPass, small.cold),
    ratio(`${many}: final pass ÷ a plain metadata pass`, small.finalPass, small.metadata),
    ratio(`${many}: first warm copy, without its checksum ÷ \`rsync -a\``, small.firstCopy, small.cold),
  ];
}
