import fs from 'node:fs';
import path from 'node:path';
import { launchOf, removeSandbox, RUN_HOME } from './sandbox/sandbox.ts';
import { sandboxDir, startSandbox } from './sandbox/start.ts';

const USAGE = `Usage: npm run -s sandbox -- up [NAME]     prints the line that sets KUBECONFIG and PATH
       npm run -s sandbox -- down [NAME]   default: the one in KUBECONFIG, or the only one
       npm run -s sandbox -- list`;

const quoted = (word: string): string => (/^[\w/.:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** The sandboxes that `up` started. Those of a test run are left out, since that run removes them. */
function leftRunning(): string[] {
  const names = fs.existsSync(RUN_HOME) ? fs.readdirSync(RUN_HOME) : [];
  const launched = names.filter((name) => fs.existsSync(path.join(RUN_HOME, name, 'launch.json')));
  return launched.filter((name) => launchOf(sandboxDir(name)).lifetime === 'until-down');
}

async function up(name?: string): Promise<void> {
  const sandbox = await startSandbox({ name, lifetime: 'until-down' });
  const folders = [path.resolve(import.meta.dirname, '../dist'), sandbox.bin].join(path.delimiter);
  console.log(`export KUBECONFIG=${quoted(sandbox.kubeconfig)} PATH=${quoted(folders)}:"$PATH"`);
}

async function down(given?: string): Promise<void> {
  const names = given ? [given] : leftRunning();
  const inUse = names.find((name) => process.env.KUBECONFIG === path.join(sandboxDir(name), 'kubeconfig'));
  if (!inUse && names.length > 1) throw new Error(`Several sandboxes are up. Name one: ${names.join(', ')}.`);
  const name = inUse ?? names[0];
  if (!name) return console.error('No sandbox is up.');
  if (!fs.existsSync(sandboxDir(name))) throw new Error(`There is no sandbox named ${name}.`);
  await removeSandbox(sandboxDir(name));
}

const [command, name, ...extra] = process.argv.slice(2);
try {
  if (command === 'up' && extra.length === 0) await up(name);
  else if (command === 'down' && extra.length === 0) await down(name);
  else if (command === 'list' && !name) leftRunning().forEach((each) => console.log(each));
  else {
    console.error(USAGE);
    process.exitCode = 2;
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
