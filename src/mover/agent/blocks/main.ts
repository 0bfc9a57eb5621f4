// The helper that copies block by block. It runs in a mover, in the scratch space, and ../scripts/helper.sh calls it.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { inParallel } from '../../../model/concurrency.ts';
import { Copier, READS_AT_ONCE } from './copier.ts';
import { Digester } from './digests.ts';
import { CopyFailure, copyFailureOf } from './failure.ts';
import { installNode } from './install.ts';
import { LocalTarget, tablesIn } from './local-target.ts';
import { PROTOCOL_VERSION, type Target } from './protocol.ts';
import { sealTables } from './table.ts';
import { answerWithDigests, DigestThreads } from './threads.ts';
import { connectTarget, serve } from './wire.ts';
import { readWorkList, type WorkItem } from './work-list.ts';

const SCRATCH = 'blocks';
const OLDEST_NODE = 22;
const PROGRESS_MS = 500;
const WORTH_THREADS_BYTES = 32 * 2 ** 20;
const { SOURCE = '', TARGET = '', WORK = '', BLOCK_BYTES, LIMIT_KIB, LINKS = 1, QUICK } = process.env;
const [command = '', subject = '', ...link] = process.argv.slice(2);

function fail(error: unknown): never {
  const { reason, message } = copyFailureOf(error);
  fs.writeFileSync('helper-failure', `${reason} ${message}\n`, 'latin1');
  console.error(message);
  process.exit(1);
}

/** `link` is the command that starts the receiver's helper, if the new volume isn't mounted here. */
function reachTarget(index: number): { target: Target; end(): void } {
  // The first receiver helper waits for those of an earlier pass to end. The others must not wait for the first.
  const [program, ...args] = link.map((word) =>
    word.replace('{link}', String(index + 1)).replace('{helper}', index === 0 ? 'helper' : 'another-helper'),
  );
  if (!program) return { target: new LocalTarget(TARGET, SCRATCH), end: () => undefined };
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const broke = (): never => fail(new CopyFailure('transfer', 'The connection to the receiver broke.'));
  child.on('exit', (code) => (code === 0 && child.stdin.writableEnded) || broke());
  child.stdin.on('error', broke);
  return { target: connectTarget(child.stdout, child.stdin), end: () => void child.stdin.end() };
}

async function copy(bytes: number, work: (copier: Copier) => Promise<unknown>): Promise<void> {
  const blockBytes = Number(BLOCK_BYTES);
  const greeting = { version: PROTOCOL_VERSION, blockBytes };
  const first = reachTarget(0);
  const key = await first.target.greet(greeting);
  const digester = new Digester(key, blockBytes);
  const others = Array.from({ length: link.length > 0 ? Number(LINKS) - 1 : 0 }, (_, index) => reachTarget(index + 1));
  await Promise.all(others.map(({ target }) => target.greet(greeting)));
  const targets = [first, ...others].map(({ target }) => target);
  const bytesPerSecond = Number(LIMIT_KIB) * 1024 || undefined;
  const threads = bytes > WORTH_THREADS_BYTES && !bytesPerSecond ? new DigestThreads(key, blockBytes) : undefined;
  const copier = new Copier({ source: SOURCE, targets, digester, threads, bytesPerSecond, isQuick: QUICK === 'yes' });
  const { tally } = copier;
  const began = performance.now();
  // In the same format as rsync's progress.
  setInterval(() => fs.writeFileSync('meter.blocks', `${tally.read} %\n`), PROGRESS_MS).unref();
  await work(copier);
  const spentMs = Math.max(1, Math.round(performance.now() - began - tally.pausedMs));
  fs.writeFileSync('tally', `${tally.read} ${tally.written} ${spentMs}\n`);
  for (const { end } of [first, ...others]) end();
  await threads?.close();
}

/** Prints the lines of the work list whose files the target now has. */
async function copyFiles(copier: Copier, items: WorkItem[]): Promise<void> {
  const copied = await inParallel(items, READS_AT_ONCE / 4, (item) => copier.copyFile(item));
  const lines = items.flatMap(({ lines }, index) => (copied[index] ? lines : []));
  fs.writeFileSync(process.stdout.fd, lines.map((line) => `${line}\n`).join(''), 'latin1');
}

const COMMANDS: Record<string, () => unknown> = {
  check: () => process.exit(parseInt(process.versions.node) >= OLDEST_NODE ? 0 : 1),
  install: () => installNode(WORK),
  files() {
    const items = readWorkList(subject);
    const bytes = items.reduce((sum, { size }) => sum + size, 0);
    return copy(bytes, (copier) => copyFiles(copier, items));
  },
  device: () => copy(Number(subject), (copier) => copier.copyDevice(Number(subject))),
  serve: () => serve(new LocalTarget(TARGET, SCRATCH), process.stdin, process.stdout),
  seal: () => sealTables(tablesIn(SCRATCH)),
};

if (isMainThread) {
  process.on('uncaughtException', fail);
  void COMMANDS[command]?.();
} else {
  answerWithDigests();
}
