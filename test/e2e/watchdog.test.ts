import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { expect, onSandbox, pathOf, test, until } from '../support/fixture.ts';
import { runnerRoles } from '../support/leftovers.ts';
import { expectRunnerGone } from '../support/runner.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  capacities,
  classes,
  ids,
  podUids,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

/** Resolves to the watchdog's ClusterRole, as it was at the kill. */
async function killedAt(world, match, command = MIGRATE) {
  const via = await world.proxy();
  via.kill('after', match);
  const { signal, output } = await world.run(command, { via, watchdog: true });
  expect(signal, output).toBe('SIGKILL');
  const [role] = await runnerRoles(world);
  expect(role, output).toBeDefined();
  return role;
}

/** Waits until db-0 is another pod than `stopped`, and is Ready. */
async function comesBack(world, stopped) {
  const present = () => world.watcher.pods.get(`${world.namespace}/db-0`)?.metadata.uid ?? stopped;
  await until('the replica to be replaced', () => present() !== stopped, onSandbox ? 120 : 600);
  await world.ready();
}

const watchdogGone = (world) =>
  until('the watchdog to remove itself', async () => (await runnerRoles(world)).length === 0, 180);

describe('the watchdog', () => {
  test(
    'undoes a PVC swap that a kill cut short, removes itself, and leaves the rest to resume',
    { tags: 'real-nodes' },
    async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      const [old, [stopped]] = [await volumeNameOf(world, 'data-db-0'), await podUids(world)];

      const role = await killedAt(world, AT_NEW_CLAIM_CREATE, MIGRATE);
      const volumes = (await world.volumes()).map(({ metadata }) => metadata.name);
      await comesBack(world, stopped);

      expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
      await world.expectNoWriteLost();
      const changing = role.rules.filter(({ verbs }) => verbs.some((verb) => !['get', 'list'].includes(verb)));
      expect(changing.filter(({ resourceNames }) => !resourceNames?.length)).toEqual([]);
      expect(changing.find(({ resources }) => resources[0] === 'persistentvolumes').resourceNames.sort()).toEqual(
        volumes.sort(),
      );
      await watchdogGone(world);
      await expectRunnerGone(world, { namespace: role.metadata.name });
      expect((await world.run('history db')).stdout).toMatch(/watchdog/);

      await succeeds(world, `resume db ${AGREED}`);
      expect(await classes(world)).toEqual(['fast']);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    },
  );

  test('takes over from a machine that is asleep, in a restricted namespace whose quota has no room for it', async ({
    world,
  }) => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await world.api.patch(pathOf('namespaces', undefined, world.namespace), { metadata: { labels } });
    await world.statefulSet({ replicas: 1, user: 1000, class: 'offline' });
    await world.apply({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'full' },
      spec: { hard: { pods: '1' } },
    });
    await until(
      'the quota to be counted',
      async () => (await world.api.get(world.path('resourcequotas', 'full'))).status?.used,
    );
    const [stopped] = await podUids(world);
    const via = await world.proxy();
    via.pause('after', AT_EVICTION, () => sleeper.signal('SIGSTOP'));
    const sleeper = world.start(`resize db --size 128Mi --allow-restart ${AGREED}`, { via });

    await comesBack(world, stopped);
    sleeper.signal('SIGCONT');

    const { code, stderr } = await sleeper.result;
    expect([code, stderr]).toEqual([4, expect.stringContaining('the other process is the watchdog')]);
    await succeeds(world, `resume db ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi']);
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test('does not act on a journal that someone has edited', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await killedAt(world, AT_EVICTION);
    const path = world.path('configmaps', 'sts-storage-db');
    const { data } = await world.api.get(path);
    const edited = await world.api.patch(path, { data: { 'journal.json': `${data['journal.json']} ` } });

    await watchdogGone(world);

    expect((await world.api.get(path)).metadata.resourceVersion).toBe(edited.metadata.resourceVersion);
    expect((await world.pod('db-0')).metadata.finalizers).toEqual(['sts-storage/hold']);
  });

  test('is missing for a user who may not create it, or whose image is not there: that is said, and the run goes on', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1, class: 'offline' });
    const resize = 'resize db --size 128Mi --allow-restart';
    expect(ids((await succeeds(world, `${resize} --dry-run`)).json)).not.toContain('no-watchdog');
    const { json: plan } = await succeeds(world, `${resize} --dry-run`, { watchdog: false });
    expect(plan.findings.find(({ id }) => id === 'no-watchdog').fix).toContain('sts-storage-detach');

    const { json } = await succeeds(world, `${resize} --runner-image missing.test/node:1 ${AGREED}`);

    expect(json.findings.find(({ id }) => id === 'no-watchdog').message).toMatch(/ErrImagePull|ImagePullBackOff/);
    expect(await capacities(world)).toEqual(['128Mi']);
    await world.expectNothingLeft();
  });
});

describe('a run on this machine', () => {
  test('goes on, and keeps its lock, when each write takes longer than a renewal is trusted', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const via = await world.proxy();
    let before = Infinity;
    via.pause('after', AT_EVICTION, () => {
      before = via.writes.length;
      via.delay(7200, ({ type }) => type === 'write' || type === 'renewal');
    });
    const running = world.start(MIGRATE, { via });

    const slowRenewals = () =>
      via.requests
        .slice(via.requests.indexOf(via.writes[before - 1]))
        .filter(({ type, status }) => type === 'renewal' && status);
    await until('three slow renewals', () => before < Infinity && slowRenewals().length >= 3, 180);
    const sent = via.writes.length;
    await until('another write', () => via.writes.length > sent, 60);
    via.disarm();

    const { code, output } = await running.result;
    expect(code, output).toBe(0);
    await world.expectNoWriteLost();
  });

  test('keeps trying to bring the replica back, through SIGTERM and one Ctrl-C after it', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const via = await world.proxy();
    const isOldClaim = /^POST \S+\/persistentvolumeclaims\b(?=.*"name":"data-db-0")(?=.*"storageClassName":"standard")/;
    via.pause('after', AT_NEW_CLAIM_CREATE, () => running.signal('SIGTERM'));
    via.pause('before', isOldClaim, () => running.signal('SIGINT'));
    via.reject(isOldClaim, 422, 3);
    const running = world.start(MIGRATE, { via, watchdog: false });

    const { code, stderr } = await running.result;

    expect([code, stderr]).toEqual([130, expect.stringContaining('Stopped by SIGTERM')]);
    expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
    await world.ready();
    await world.expectNoWriteLost();
  });

  test('is not suspended by Ctrl-Z under a pipe until the replica is back', async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'offline' });
    const [stopped] = await podUids(world);
    const via = await world.proxy();
    via.pause('after', AT_EVICTION, () => running.signal('SIGTSTP'));
    const running = world.start(`resize db --size 128Mi --allow-restart ${AGREED}`, { via, watchdog: false });

    await comesBack(world, stopped);

    for (; !running.hasEnded; await sleep(200)) running.signal('SIGCONT');
    expect((await running.result).code).toBe(0);
  });

  test('restarts members that are all down without waiting for one that needs the others', async ({ world }) => {
    // A quorum of two: neither is Ready until both have restarted.
    const pod = { readinessGates: [{ conditionType: 'test/quorum' }] };
    await world.statefulSet({ replicas: 2, class: 'offline', parallel: true, pod, wait: false });
    const running = async () =>
      (await world.pods()).filter(({ status }) => status.phase === 'Running').map(({ metadata }) => metadata.uid);
    await until('both members to run', async () => (await running()).length === 2);
    const before = await running();

    const resize = world.start(`resize db --size 128Mi --allow-restart ${AGREED} -o json`);
    await until(
      'both to restart',
      async () => (await running()).filter((uid) => !before.includes(uid)).length === 2,
      180,
    );
    for (const name of ['db-0', 'db-1']) {
      const patch = { status: { conditions: [{ type: 'test/quorum', status: 'True' }] } };
      const { code, output } = await world.exec([
        'kubectl',
        'patch',
        'pod',
        name,
        '--subresource=status',
        '-p',
        JSON.stringify(patch),
      ]);
      expect(code, output).toBe(0);
    }

    const { code, json, output } = await resize.result;
    expect(code, output).toBe(0);
    expect(JSON.stringify(json.findings)).not.toMatch(/still isn't|undefined/);
  });
});
