import { expect } from 'vitest';
import { until } from '../../scripts/sandbox/until.ts';
import { readMoverReport, type MoverReport } from '../../src/mover/spec/report.ts';
import type { Result } from './program.ts';
import type { World } from './world.ts';

export const GO = '--yes --settle 0 -o json';
export const FINAL_SIGNAL = /^PATCH .*"sts-storage\/signal":"final /;

export function expectDone(result: Result) {
  expect(result.json?.outcome, result.output).toBe('done');
}

export function expectFinding(result: Result, code: number, id: string, text?: RegExp) {
  expect(result.code, result.output).toBe(code);
  const { findings, failure } = result.json;
  expect(
    [...findings, failure].map((finding) => finding?.id),
    result.output,
  ).toContain(id);
  if (text) expect(JSON.stringify(result.json)).toMatch(text);
}

/** Every mover that there has been, as it last was. A keeper or a steering pod counts only if it is asked for. */
export function moversSeen(world: World, role?: string) {
  const pods = world.watcher.changes.flatMap((change) => (change.resource === 'pods' && change.object) || []);
  const movers = pods.filter(({ metadata: { namespace, labels } }) => {
    const own = labels?.['sts-storage/role'];
    return namespace === world.namespace && own && (role ? own === role : own !== 'keeper' && own !== 'steering');
  });
  return [...new Map(movers.map((pod) => [pod.metadata.uid, pod])).values()];
}

/** Waits for a running mover whose latest report passes the test. */
export function moverThat(world: World, role: string, matches: (report: MoverReport) => unknown) {
  return until(`a ${role} to report`, async () => {
    for (const pod of moversSeen(world, role).filter(({ status }) => status?.phase === 'Running')) {
      const report = readMoverReport(
        await world.api.text(`${world.path('pods', pod.metadata.name)}/log`).catch(() => ''),
      );
      if (report && matches(report)) return pod;
    }
    return undefined;
  });
}

/** Remembers a replica, to show later what a failure left as it was. */
export async function remember(world: World, pod = 'db-0') {
  const [before, volume] = [await world.pod(pod), await world.volume(`data-${pod}`)];
  const expectOnOldVolume = async () => {
    await world.ready();
    expect((await world.volume(`data-${pod}`)).metadata.name).toBe(volume.metadata.name);
    await world.expectNoWriteLost();
  };
  const expectNeverStopped = async () => {
    expect((await world.pod(pod)).metadata.uid).toBe(before.metadata.uid);
    await expectOnOldVolume();
  };
  return { volume, expectOnOldVolume, expectNeverStopped };
}

export async function expectMigrated(world: World, storageClass: string, name = 'db') {
  for (const { spec, status } of await world.claims()) {
    expect([spec.storageClassName, status?.phase]).toEqual([storageClass, 'Bound']);
  }
  await world.ready(name);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
}
