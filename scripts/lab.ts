import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { shellWord } from '../src/model/command-line.ts';
import { ROOT } from './build/bundle.ts';
import { CONTROL_PLANE, KUBECONFIG } from './lab/layout.ts';
import { isLabUp, removeLab, startLab } from './lab/lifecycle.ts';
import { MOVER_IMAGE } from './sandbox/layout.ts';
import { Sandbox } from './sandbox/sandbox.ts';
import { sandboxDir } from './sandbox/start.ts';

const USAGE = `Usage: npm run -s lab -- up              boots three real nodes, and prints the line that sets KUBECONFIG and PATH
       npm run lab -- test [ARGS...]     runs the tests tagged real-nodes on them; ARGS go to vitest
       npm run lab -- down`;

async function up(): Promise<void> {
  await startLab();
  const folders = [path.join(ROOT, 'dist'), new Sandbox(sandboxDir(CONTROL_PLANE)).bin].join(path.delimiter);
  const settings = `KUBECONFIG=${shellWord(KUBECONFIG)} STS_STORAGE_MOVER_IMAGE=${MOVER_IMAGE}`;
  console.log(`export ${settings} PATH=${shellWord(folders)}:"$PATH"`);
}

function test(args: string[]): void {
  if (!isLabUp()) throw new Error('The lab is not up. Start it with: npm run lab -- up');
  const settings = {
    STS_TEST_TAG: 'real-nodes',
    STS_TEST_KUBECONFIG: KUBECONFIG,
    STS_STORAGE_MOVER_IMAGE: MOVER_IMAGE,
  };
  const { status } = spawnSync(path.join(ROOT, 'node_modules/.bin/vitest'), ['run', '--project=e2e', ...args], {
    cwd: ROOT,
    env: { ...process.env, ...settings },
    stdio: 'inherit',
  });
  process.exitCode = status ?? 1;
}

const [command, ...args] = process.argv.slice(2);
try {
  if (command === 'test') test(args);
  else if (command === 'up' && args.length === 0) await up();
  else if (command === 'down' && args.length === 0) await removeLab();
  else {
    console.error(USAGE);
    process.exitCode = 2;
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
