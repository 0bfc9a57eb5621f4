// Kills the program at one of its writes, then resumes or rolls back, with the watcher looking on.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { describeWorld } from '../../support/autopsy.ts';
import { detach, ends, killRunner, runnerProxies } from '../../support/runner.ts';
import { AGREED, succeeds } from '../../support/shorthand.ts';
import type { Stage } from '../../support/stage.ts';
import { World } from '../../support/world.ts';
import { flagsAgain, type Scenario } from './scenarios.ts';

export interface CrashPoint {
  /** Counts from 1. */
  write: number;
  /** How many the command makes if it is left alone. */
  writes: number;
  moment: 'before' | 'after';
  then: 'resume' | 'rollback' | 'nothing';
}

export const describePoint = ({ write, writes, moment, then }: CrashPoint) =>
  `killed ${moment} write ${write} of ${writes}, then ${then}`;

/** Nudges come as often as the timing has it, and a write that met a conflict is simply sent again. */
const isNudge = ({ body }) => /"(sts-storage\/nudge|volume\.kubernetes\.io\/storage-resizer)"/.test(body);
const steadyWrites = (writes) => writes.filter((write) => !isNudge(write) && write.status !== 409);

/** A write that isn't known yet to meet a conflict counts, so the last one is always reached. */
const atWrite = (proxy, write) => (request) =>
  request.type === 'write' &&
  !isNudge(request) &&
  steadyWrites(proxy.writes.filter((each) => each !== request)).length >= write - 1;

async function inWorld(stage: Stage, story) {
  const world = await World.open(stage);
  try {
    const outcome = await story(world);
    await world.verify();
    return outcome;
  } catch (error) {
    console.error(await describeWorld(world));
    throw error;
  } finally {
    await world.close();
  }
}

async function expectAtRest(world, scenario: Scenario, oldFiles) {
  await world.ready();
  await world.expectNothingLeft();
  if (scenario.dropsWrites) expect(fs.statSync(path.join(oldFiles, 'ledger')).size).toBeGreaterThan(0);
  else await world.expectNoWriteLost();
}

async function crash(world, scenario: Scenario, { write, moment, then }: CrashPoint) {
  if (scenario.dropsWrites) world.watcher.waive('writes-kept');
  const command = await scenario.given(world);
  const oldFiles = scenario.dropsWrites && (await world.files('data-db-0'));
  const proxy = await world.proxy();
  const fault = proxy.kill(moment, atWrite(proxy, write));
  const killed = await world.run(command, { via: proxy });
  expect(killed.signal, `the fault never fired:\n${killed.output}`).toBe('SIGKILL');

  const flags = `${flagsAgain.get(world) ?? ''} ${AGREED}`;
  if (then === 'rollback') {
    await succeeds(world, `rollback db ${flags}`);
    await world.ready();
    await scenario.undone(world);
  } else {
    const { json } = await succeeds(world, scenario.isRunAgain ? command : `resume db ${flags}`);
    // It died before it had written anything down, so there is nothing to resume.
    if (json.outcome === 'unchanged' && write <= 2) await succeeds(world, command.replace('--prepare', ''));
    await scenario.done(world);
  }
  await expectAtRest(world, scenario, oldFiles);
  return fault.request;
}

/** Nobody does anything after the command. Resolves to the runner's proxy. */
async function runDetached(world, scenario: Scenario, point?: CrashPoint) {
  const command = await scenario.given(world);
  const { via, runner } = await runnerProxies(world);
  // Its last write removes it, however many came before.
  const isDue = (request) =>
    atWrite(runner, point.write)(request) || (request.method === 'DELETE' && /clusterroles/.test(request.path));
  if (point) killRunner(world, runner, point.moment, isDue);
  await detach(world, command, { via });
  await ends(world, 0);
  await scenario.done(world);
  await expectAtRest(world, scenario, undefined);
  return runner;
}

/** Runs the scenario undisturbed, to count its writes. */
export async function crashPointsOf(stage: Stage, scenario: Scenario): Promise<CrashPoint[]> {
  const writes = await inWorld(stage, async (world) => {
    if (scenario.isDetached) return steadyWrites((await runDetached(world, scenario)).writes).length;
    if (scenario.dropsWrites) world.watcher.waive('writes-kept');
    const command = await scenario.given(world);
    const proxy = await world.proxy();
    const { code, output } = await world.run(command, { via: proxy });
    expect(code, output).toBe(0);
    return steadyWrites(proxy.writes).length;
  });
  expect(writes).toBeGreaterThan(0);
  const endings = scenario.isDetached ? ['nothing'] : scenario.undone ? ['resume', 'rollback'] : ['resume'];
  return Array.from({ length: writes }, (_, earlier) => earlier + 1).flatMap((write) =>
    ['before', 'after'].flatMap((moment) => endings.map((then) => ({ write, writes, moment, then }))),
  );
}

/** Rejects if anything was lost or left. Resolves to the request at which the program was killed. */
export async function surviveCrash(stage: Stage, scenario: Scenario, point: CrashPoint): Promise<string> {
  const { method, path: url } = await inWorld(stage, async (world) =>
    scenario.isDetached ? (await runDetached(world, scenario, point)).faults[0].request : crash(world, scenario, point),
  );
  return `${method} ${url.split('?')[0].split('/').slice(-2).join('/')}`;
}
