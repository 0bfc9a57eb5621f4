// Kills the program at one of its writes, then resumes, rolls back or leaves it to the watchdog, with the watcher looking on.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { until } from '../../../scripts/sandbox/until.ts';
import { describeWorld } from '../../support/autopsy.ts';
import { expectIntact } from '../../support/kinds.ts';
import { runnerRoles } from '../../support/leftovers.ts';
import { detach, ends, killRunner, runnerProxies } from '../../support/runner.ts';
import { AGREED, evictedThrough, paste, succeeds } from '../../support/shorthand.ts';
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

/**
 * Nudges come as often as the timing has it, and so do the deletions of pods that their controller is deleting too. A
 * write that met a conflict is simply sent again.
 */
const isNudge = ({ method, path, body }) =>
  /"(sts-storage\/nudge|volume\.kubernetes\.io\/storage-resizer)"/.test(body) ||
  (method === 'DELETE' && /\/pods\/(db|store)-\d+(\?|$)/.test(path));
const steadyWrites = (writes) => writes.filter((write) => !isNudge(write) && write.status !== 409);

/** A write that isn't known yet to meet a conflict counts, so the last one is always reached. */
const atWrite = (proxy, write) => (request) =>
  request.type === 'write' &&
  !isNudge(request) &&
  steadyWrites(proxy.writes.filter((each) => each !== request)).length >= write - 1;

const closesOperation = ({ type, path, body }) =>
  type === 'write' && /configmaps\/sts-storage-(db|deployment|pvc)\b/.test(path) && body.includes('finishedAt');

/** A run with fewer writes than were counted is killed when it closes its operation. */
const atWriteOf = (scenario: Scenario, proxy, write) => (request) =>
  atWrite(proxy, write)(request) || (scenario.racesController === true && closesOperation(request));

/** The Lease's 15 seconds, and plenty for a machine that makes many runs at once. */
const LONGEST_COMEBACK_MS = 120_000;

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

const workloadOf = ({ workload = 'db' }: Scenario) => workload;

async function expectAtRest(world, scenario: Scenario, oldFiles) {
  if (scenario.renaming) return scenario.renaming(world).expectAtRest();
  await world.ready(workloadOf(scenario));
  await world.expectNothingLeft();
  if (scenario.dropsWrites) expect(fs.statSync(path.join(oldFiles, 'ledger')).size).toBeGreaterThan(0);
  else await expectIntact(world, workloadOf(scenario));
}

/** A rollback stops if it needs a node that the kill left cordoned and empty, since someone may have drained it. */
async function rollBack(world, workload: string, flags: string) {
  const { code, json, output } = await world.run(`rollback ${workload} --confirm ${workload} ${flags} -o json`);
  const cordon = json?.findings.find(({ id }) => id === 'cordon-left');
  if (!cordon || json.failure?.id !== 'no-node') return expect(code, output).toBe(0);
  await world.ready(workload);
  await paste(world, cordon.fix);
  await succeeds(world, `resume ${workload} ${flags}`);
}

async function crash(world, scenario: Scenario, { write, moment, then }: CrashPoint) {
  if (scenario.dropsWrites) world.watcher.waive('writes-kept');
  const command = await scenario.given(world);
  const oldFiles = scenario.dropsWrites && (await world.files('data-db-0'));
  const proxy = await world.proxy();
  const fault = proxy.kill(moment, atWriteOf(scenario, proxy, write));
  const killed = await world.run(command, { via: proxy });
  expect(killed.signal, `the fault never fired:\n${killed.output}`).toBe('SIGKILL');

  const flags = `${flagsAgain.get(world) ?? ''} ${AGREED}`;
  if (then === 'rollback') {
    await rollBack(world, workloadOf(scenario), flags);
    await world.ready(workloadOf(scenario));
    await scenario.undone(world);
  } else {
    const { json } = await succeeds(world, scenario.isRunAgain ? command : `resume ${workloadOf(scenario)}  ${flags}`);
    // It died before it had written anything down, so there is nothing to resume.
    if (json.outcome === 'unchanged' && write <= 2) await succeeds(world, command.replace('--prepare', ''));
    await scenario.done(world);
  }
  await expectAtRest(world, scenario, oldFiles);
  return fault.request;
}

/** What the kill came to, where nobody ran anything after it. */
export interface Comeback {
  /** A replica was held or down, or the StatefulSet missing. */
  wasDown: boolean;
  /** From the kill until all were Ready again. */
  seconds: number;
}

async function isServing(world, { workload = 'db', renaming }: Scenario) {
  if (renaming) return (await renaming(world).serving()) !== undefined;
  const [kind, name] = workload.split('/');
  if (kind === 'pvc') {
    const claim = await world.api.find(world.path('persistentvolumeclaims', name));
    return (
      claim?.status.phase === 'Bound' &&
      !claim.metadata.deletionTimestamp &&
      !claim.metadata.finalizers?.includes('sts-storage/hold')
    );
  }
  const [resource, label] =
    kind === 'deployment'
      ? ['deployments', 'pod-template-hash']
      : ['statefulsets', 'statefulset.kubernetes.io/pod-name'];
  const sets = await world.api.list(world.path(resource));
  const pods = await world.api.list(`${world.path('pods')}?labelSelector=${label}`);
  const serves = ({ metadata, status }) =>
    !metadata.deletionTimestamp &&
    !metadata.finalizers?.includes('sts-storage/hold') &&
    status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  const wanted = sets.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ spec }) => spec.replicas);
  return wanted.length > 0 && pods.length === wanted.reduce((sum, each) => sum + each) && pods.every(serves);
}

/** Nothing is run until every replica serves. If one was down, `resume` then has to finish the operation. */
async function crashUnattended(world, scenario: Scenario, { write, moment }: CrashPoint) {
  if (scenario.dropsWrites) world.watcher.waive('writes-kept');
  const command = await scenario.given(world);
  const oldFiles = scenario.dropsWrites && (await world.files('data-db-0'));
  const proxy = await world.proxy();
  const fault = proxy.kill(moment, atWriteOf(scenario, proxy, write));
  const killed = await world.run(command, { via: proxy, watchdog: true });
  expect(killed.signal, `the fault never fired:\n${killed.output}`).toBe('SIGKILL');

  const killedAt = performance.now();
  const wasDown = !(await isServing(world, scenario));
  while (!(await isServing(world, scenario))) {
    if (performance.now() - killedAt > LONGEST_COMEBACK_MS) throw new Error('The replica did not come back by itself.');
    await sleep(1000);
  }
  const comeback = { wasDown, seconds: Math.round((performance.now() - killedAt) / 1000) };
  if (scenario.renaming) await scenario.renaming(world).expectIntact();
  else if (!scenario.dropsWrites)
    await (scenario.workload ? expectIntact(world, scenario.workload) : world.expectNoWriteLost());
  if (wasDown) {
    await until('the watchdog to remove itself', async () => (await runnerRoles(world)).length === 0, 120);
    const again = scenario.isRunAgain
      ? command
      : `resume ${workloadOf(scenario)}  ${flagsAgain.get(world) ?? ''} ${AGREED}`;
    await succeeds(world, again, { watchdog: false });
    await scenario.done(world);
    await expectAtRest(world, scenario, oldFiles);
  }
  return { request: fault.request, comeback };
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

/** Runs the scenario undisturbed, to count its writes. Unattended, only one that stops a serving replica has points. */
export async function crashPointsOf(stage: Stage, scenario: Scenario, isUnattended = false): Promise<CrashPoint[]> {
  let stopsReplica = true;
  const writes = await inWorld(stage, async (world) => {
    if (scenario.isDetached) return steadyWrites((await runDetached(world, scenario)).writes).length;
    if (scenario.dropsWrites) world.watcher.waive('writes-kept');
    const command = await scenario.given(world);
    const proxy = await world.proxy();
    const served = await isServing(world, scenario);
    const { code, output } = await world.run(command, { via: proxy, watchdog: isUnattended });
    expect(code, output).toBe(0);
    stopsReplica =
      served && (evictedThrough(proxy).length > 0 || (scenario.workload ?? scenario.renaming) !== undefined);
    return steadyWrites(proxy.writes).length;
  });
  expect(writes).toBeGreaterThan(0);
  if (isUnattended && !stopsReplica) return [];
  const endings =
    scenario.isDetached || isUnattended ? ['nothing'] : scenario.undone ? ['resume', 'rollback'] : ['resume'];
  return Array.from({ length: writes }, (_, earlier) => earlier + 1).flatMap((write) =>
    ['before', 'after'].flatMap((moment) => endings.map((then) => ({ write, writes, moment, then }))),
  );
}

/** Rejects if anything was lost or left. Resolves to the request at which the program was killed. */
export async function surviveCrash(
  stage: Stage,
  scenario: Scenario,
  point: CrashPoint,
): Promise<{ request: string; comeback?: Comeback }> {
  const { request, comeback } = await inWorld(stage, async (world) => {
    if (scenario.isDetached) return (await runDetached(world, scenario, point)).faults[0];
    if (point.then === 'nothing') return crashUnattended(world, scenario, point);
    return { request: await crash(world, scenario, point) };
  });
  return { request: `${request.method} ${request.path.split('?')[0].split('/').slice(-2).join('/')}`, comeback };
}
