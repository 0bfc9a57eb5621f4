// A user who knows nothing but what the program prints.
import { expect } from 'vitest';
import { until } from '../../../scripts/sandbox/until.ts';
import type { Result } from '../../support/program.ts';
import type { World } from '../../support/world.ts';
import type { Dice } from './dice.ts';

const MOST_COMMANDS = 8;
const WAY_OUT = /^kubectl sts-storage ((?:resume|rollback|abandon|relocate) .*)$/gm;
const UNSETTLED = /^(operation-|journal-|statefulset-gone$)|-left$/;

const commandsIn = (texts: (string | undefined)[]) =>
  [...texts.join('\n').matchAll(WAY_OUT)].map(([, command]) => command);

async function troubles(world: World, workload: string) {
  const findings = await until('status to see that nobody is at work', async () => {
    const { json } = await world.run(`status ${workload} -o json`);
    return !json.findings.some(({ id }) => id === 'operation-running') && json.findings;
  });
  return findings.filter(({ id }) => UNSETTLED.test(id));
}

/** A refusal may name the flag that gets past it. */
async function run(world: World, command: string) {
  const line = `${command} --yes -o json${command.startsWith('relocate') ? ' --settle 0s' : ''}`;
  const result = await world.run(line);
  const flags = result.code === 3 ? result.stderr.match(/--accept [\w-]+/g) : undefined;
  return flags ? world.run([line, ...flags].join(' ')) : result;
}

/** Runs commands that the program printed, chosen at random, until `status` finds nothing open or left behind. */
export async function followAdvice(
  world: World,
  dice: Dice,
  tell: (line: string) => void,
  first: Result,
  workload: string,
) {
  let last = first;
  const failed = new Set<string>();
  for (let given = 0; ; given++) {
    const open = await troubles(world, workload);
    if (open.length === 0) return;
    expect(given, `The advice leads nowhere: ${JSON.stringify(open)}`).toBeLessThan(MOST_COMMANDS);
    const latest = commandsIn([last.json?.failure?.fix, ...(last.json?.next ?? []).map(({ command }) => command)]);
    const advice = latest.length > 0 ? latest : commandsIn(open.map(({ fix }) => fix));
    expect(advice, `No way out is printed for ${JSON.stringify(open)}`).not.toEqual([]);
    const untried = advice.filter((command) => !failed.has(command));
    const command = dice.pick(untried.length > 0 ? untried : advice);
    last = await run(world, command);
    tell(`as advised, ${command}: ${last.json.failure?.id ?? last.json.outcome}`);
    expect(['unexpected', 'usage'], last.output).not.toContain(last.json.failure?.id);
    if (last.code !== 0) failed.add(command);
  }
}
