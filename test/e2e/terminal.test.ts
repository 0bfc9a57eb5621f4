import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { openTerminal } from '../../scripts/picture/terminal.ts';
import { expect, test, until } from '../support/fixture.ts';

const MIGRATE = 'migrate db --to-class fast --settle 0s';
const QUESTION = /\[y\/N\]$/;

async function shellIn({ world, onTestFinished }, env = {}) {
  const terminal = await openTerminal(80, 24, world.env({ env }));
  onTestFinished(terminal.close);
  let runs = 0;
  return {
    ...terminal,
    start: (command: string) => terminal.type(`kubectl sts-storage ${command}; echo "exit ${++runs}: $?"`),
    async exitCode() {
      const exit = new RegExp(`exit ${runs}: (\\d+)`);
      return Number(exit.exec(await terminal.waitFor(exit))?.[1]);
    },
  };
}

const classesOf = async (world) => (await world.claims()).map(({ spec }) => spec.storageClassName);

/** Its pod goes on shutting down until the returned function is called, so that a test can act meanwhile. */
async function slowToStop(world) {
  const onStop = 'until [ -e /data/go ]; do sleep 0.5; done';
  await world.statefulSet({ replicas: 1, onStop, pod: { terminationGracePeriodSeconds: 300 } });
  const files = await world.files('data-db-0');
  return () => writeFileSync(join(files, 'go'), '');
}

describe('in a terminal', () => {
  test('"no", Ctrl-C and Ctrl-D at the question change nothing', async ({ world, onTestFinished }) => {
    await world.statefulSet({ replicas: 1 });
    const terminal = await shellIn({ world, onTestFinished }, { NO_COLOR: '1' });
    for (const [keys, code] of [
      [['n', 'Enter'], 2],
      [['Enter'], 2],
      [['C-d'], 2],
      [['C-c'], 130],
    ]) {
      await terminal.start(MIGRATE);
      const window = (await terminal.waitFor(QUESTION)).split('\n').slice(-23).join('\n');
      expect(window).toMatch(/Context [^]*Namespace [^]*Change +data: standard → fast[^]*Downtime /);
      await terminal.press(...keys);
      expect(await terminal.exitCode(), keys.join()).toBe(code);
    }
    expect(await classesOf(world)).toEqual(['standard']);
    expect(await world.api.list(world.path('configmaps'))).not.toContainEqual(
      expect.objectContaining({ metadata: expect.objectContaining({ name: expect.stringContaining('sts-storage') }) }),
    );
    expect(await terminal.painted()).not.toContain('\x1b');
  });

  test('a migration is shown live, and its cleanup needs the name typed', async ({ world, onTestFinished }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(MIGRATE);
    await terminal.waitFor(QUESTION);
    await terminal.type('y');
    await terminal.waitFor(/Ctrl-C stops safely/);
    expect(await terminal.exitCode()).toBe(0);
    const text = await terminal.text();
    expect(text).toMatch(/^\d\d:\d\d:\d\d ✔ db-1 back in [^]*^\d\d:\d\d:\d\d ✔ db-0 back in /m);
    expect(text.match(/^ {2}✔ db-\d .* ●{6} +done, read .* of .*B +!?[\d.ms]+ +≤[\d.ms]+$/gm)).toHaveLength(2);
    expect(text).toMatch(/✔ Done: migrate [^]*Kept +2 old volumes[^]*kubectl sts-storage cleanup db/);
    expect(await terminal.painted()).toContain('\x1b[32m✔');
    expect(await terminal.variable('cursor_flag')).toBe('1');

    world.watcher.waive('volumes-kept');
    for (const [answer, code, volumes] of [
      ['y', 2, 4],
      ['db', 0, 2],
    ]) {
      await terminal.start('cleanup db --yes');
      await terminal.waitFor(/Type db to go on:$/);
      await terminal.type(answer);
      expect(await terminal.exitCode()).toBe(code);
      await until(`${volumes} volumes`, async () => (await world.volumes()).length === volumes);
    }
    await world.expectNoWriteLost();
  });

  test('a pause lets the stopped replica come back, and stops no other', async ({ world, onTestFinished }) => {
    const onStop = 'until [ -e /data/go ] || [ $HOSTNAME = db-0 ]; do sleep 0.5; done';
    await world.statefulSet({ replicas: 2, parallel: true, onStop, pod: { terminationGracePeriodSeconds: 300 } });
    const [files, { metadata }] = [await world.files('data-db-1'), await world.pod('db-0')];
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --yes`);
    await terminal.waitFor(/for the pod to shut down/);
    await terminal.press('p');
    await terminal.waitFor(/pausing once db-1 is back/);
    writeFileSync(join(files, 'go'), '');
    await terminal.waitFor(/✔ db-1 .* done[^]*for the pause to end[^]*2 of 2 serving · paused/);
    const { uid, deletionTimestamp, finalizers } = (await world.pod('db-0')).metadata;
    expect([uid, deletionTimestamp, finalizers]).toEqual([metadata.uid, undefined, undefined]);

    await terminal.press('Up', 'Enter');
    await terminal.waitFor(/Volumes +data-db-1 +standard → fast[^]*Mover +data-db-1 +done[^]*back in/);
    const watcher = await shellIn({ world, onTestFinished });
    await watcher.start('status db --watch');
    await watcher.waitFor(/✔ db-1 .* ●{6} +done[^]*db-0 .* ●○{5} +prepared[^]*leaves it running/);

    await terminal.press('p');
    expect([await terminal.exitCode(), await watcher.exitCode()]).toEqual([0, 0]);
    await world.expectNoWriteLost();
  });

  test("a gate's words are shown as the gate's", async ({ world, onTestFinished }) => {
    await world.statefulSet({ replicas: 1 });
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --yes --gate 'echo behind; false'`);
    await terminal.waitFor(/^ +gate: exit 1: behind$/m);
    await terminal.press('C-c');
    expect(await terminal.exitCode()).toBe(130);
  });

  test('a resize that turns out to need restarts asks for them', async ({ world, onTestFinished }) => {
    await world.statefulSet({ replicas: 1, class: 'offline' });
    const [{ metadata }] = await world.pods();
    const terminal = await shellIn({ world, onTestFinished });
    for (const [command, answer, code, size] of [
      ['resize db --size 128Mi', 'n', 1, '64Mi'],
      ['resume db', 'y', 0, '128Mi'],
    ]) {
      expect((await world.pod('db-0')).metadata.uid).toBe(metadata.uid);
      await terminal.start(`${command} --yes --settle 0s`);
      await terminal.waitFor(/one\s+at\s+a\s+time\?\s+\[y\/N\]$/);
      await terminal.type(answer);
      expect(await terminal.exitCode()).toBe(code);
      expect((await world.claim('data-db-0')).status.capacity.storage).toBe(size);
    }
    await world.expectNoWriteLost();
  });

  test('Ctrl-C while a replica is down brings it back, in view', async ({ world, onTestFinished }) => {
    const letItStop = await slowToStop(world);
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --yes`);
    await terminal.waitFor(/waiting \w+ for the pod to shut down/);
    await terminal.resize(64, 20);
    await terminal.press('C-c');
    await terminal.waitFor(/stopping safely/);
    letItStop();
    expect(await terminal.exitCode()).toBe(130);
    expect(await terminal.text()).toMatch(/Interrupted: [^]*Data [^]*kubectl sts-storage resume db/);
    expect(await terminal.variable('cursor_flag')).toBe('1');
    expect((await world.claim('data-db-0')).spec.storageClassName).toBe('standard');
    await world.expectNoWriteLost();
  });

  test('closing the terminal brings the replica back', async ({ world, onTestFinished }) => {
    const letItStop = await slowToStop(world);
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --yes`);
    await terminal.waitFor(/for the pod to shut down/);
    await terminal.close();
    letItStop();
    const ending = async () => (await world.run('history db -o json')).json.entries[0].failure;
    expect((await until('the run to end', ending)).id).toBe('interrupted');
    await world.ready();
    expect((await world.claim('data-db-0')).spec.storageClassName).toBe('standard');
  });

  test('a detached run is watched live, and Ctrl-C ends only the watching', async ({ world, onTestFinished }) => {
    const letItStop = await slowToStop(world);
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --detach`);
    await terminal.waitFor(QUESTION);
    await terminal.type('y');
    expect(await terminal.exitCode()).toBe(0);
    await terminal.start('status db --watch');
    await terminal.waitFor(/waiting \w+ for the pod to shut down/);
    await terminal.press('C-c');
    expect(await terminal.exitCode()).toBe(130);
    letItStop();
    await terminal.start('status db --watch');
    expect(await terminal.exitCode()).toBe(0);
    expect(await classesOf(world)).toEqual(['fast']);
  });

  test('a second Ctrl-C quits at once, and says how to go on', async ({ world, onTestFinished }) => {
    const letItStop = await slowToStop(world);
    const terminal = await shellIn({ world, onTestFinished });
    await terminal.start(`${MIGRATE} --yes`);
    await terminal.waitFor(/for the pod to shut down/);
    await terminal.press('C-c');
    await terminal.waitFor(/Ctrl-C again/);
    await sleep(1000);
    await terminal.press('C-c');
    expect(await terminal.exitCode()).toBe(130);
    letItStop();
    expect(await terminal.text()).toMatch(/second Ctrl-C[^]*kubectl sts-storage resume db/);
    expect(await terminal.variable('cursor_flag')).toBe('1');
    await terminal.type('stty -a');
    expect(await terminal.waitFor(/echoe/)).toMatch(/\secho\s/);
  });

  test("escapes in the cluster's words reach the screen as nothing", async ({ world, onTestFinished }) => {
    await world.statefulSet({ replicas: 1 });
    const message = 'before\x1b]0;title\x07\x1b[2J\x1b[8m after';
    const terminal = await shellIn({ world, onTestFinished });
    const className = await world.storageClass({}, { provisioner: 'absent.test', volumeBindingMode: 'Immediate' });
    await terminal.start(`migrate db --to-class ${className} --yes`);
    const staging = await until('the new claim', async () =>
      (await world.claims()).find(({ spec }) => spec.storageClassName === className),
    );
    const { name, namespace, uid } = staging.metadata;
    await world.api.create(world.path('events'), {
      metadata: { generateName: 'provisioning-' },
      involvedObject: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid },
      type: 'Warning',
      reason: 'ProvisioningFailed',
      lastTimestamp: new Date().toISOString(),
      message,
    });
    expect(await terminal.waitFor(/cluster: .*before after/)).toContain('Plan: migrate');
    expect(await terminal.variable('pane_title')).not.toBe('title');
    await terminal.press('C-c');
    expect(await terminal.exitCode()).toBe(130);
  });
});
