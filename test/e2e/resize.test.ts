import { describe } from 'vitest';
import { MODIFIED_AT } from '../../scripts/sandbox/storage/parameters.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import {
  AGREED,
  budget,
  capacities,
  ids,
  podUids,
  refused,
  requests,
  succeeds,
  templateOf,
} from '../support/shorthand.ts';

const hasRecovery = !process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29');
const grow = (world, claim, storage) =>
  world.api.patch(world.path('persistentvolumeclaims', claim), { spec: { resources: { requests: { storage } } } });

describe('growing in use', () => {
  test('every claim and the template grow, no pod restarts, and a second run changes nothing', async ({ world }) => {
    await world.statefulSet({ parallel: true });
    const before = await podUids(world);
    const proxy = await world.proxy();

    expect((await succeeds(world, 'resize db --size 128Mi --dry-run', { via: proxy })).json.outcome).toBe('planned');
    const unasked = await world.run('resize db --size 128Mi', { via: proxy });
    expect([unasked.code, proxy.writes]).toEqual([2, []]);

    const { json } = await succeeds(world, `resize sts/db --size 128Mi ${AGREED}`, { via: proxy });
    expect(json.replicas.map(({ downtimeSeconds }) => downtimeSeconds)).toEqual([0, 0, 0]);
    expect(await capacities(world)).toEqual(['128Mi', '128Mi', '128Mi']);
    expect((await templateOf(world)).resources.requests.storage).toBe('128Mi');
    expect(await podUids(world)).toEqual(before);
    expect((await succeeds(world, `resize db --size 131072Ki ${AGREED}`)).json.outcome).toBe('unchanged');
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test('a full disk under crash-looping pods grows, whatever the budget says', async ({ world }) => {
    world.needsSandbox();
    const onStart = '[ -e /data/filler ] || cat /dev/zero >/data/filler';
    await world.statefulSet({ replicas: 2, parallel: true, class: 'limited', size: '4Mi', onStart, wait: false });
    await budget(world, { maxUnavailable: 0 });
    await until(
      'both to crash',
      async () => (await world.pods()).filter((pod) => pod.status.containerStatuses?.[0].restartCount > 0).length === 2,
    );

    await succeeds(world, `resize db --size +100% ${AGREED}`);
    expect(await capacities(world)).toEqual(['8Mi', '8Mi']);
    await world.ready();
  });

  test('a relative size counts from the largest claim; a larger claim is left alone; all larger is a shrink', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    await succeeds(world, `resize db --size +192Mi --replica 1 ${AGREED}`);
    expect((await templateOf(world)).resources.requests.storage).toBe('64Mi');

    const { json } = await succeeds(world, `resize db --size 128Mi --claims-only ${AGREED}`);
    expect(json.findings.find(({ id }) => id === 'shrink').message).toContain('data-db-1 (256Mi)');
    expect(await capacities(world)).toEqual(['128Mi', '256Mi']);
    expect((await templateOf(world)).resources.requests.storage).toBe('64Mi');
    expect((await refused(world, 'resize db --size 128M', 'shrink')).fix).toContain('--allow-shrink');
  });

  test("a disk that the provider rounded up is done without waiting for growth that won't come", async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'capped', size: '700Mi' });
    await succeeds(world, `resize db --size 1Gi ${AGREED}`);
    expect([await requests(world), await capacities(world)]).toEqual([['1Gi'], ['1Gi']]);
  });

  test('leftover claims grow too, and so do those of a StatefulSet scaled to zero', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    await world.scale(1);
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    await world.scale(0);
    await succeeds(world, `resize db --size +64Mi ${AGREED}`);
    await world.scale(2);
    await until('the filesystems to follow', async () => (await capacities(world)).join() === '192Mi,192Mi');
    await world.expectNoWriteLost();
  });

  test('the claims of db-1, which shares labels and a prefix with db, are not touched', async ({ world }) => {
    const labels = { app: 'db' };
    const edit = (manifest) => (manifest.spec.selector.matchLabels = labels);
    await Promise.all([
      world.statefulSet({ replicas: 1 }),
      world.statefulSet({ name: 'db-1', replicas: 1, labels, edit }),
    ]);
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    expect(await requests(world)).toEqual(['128Mi', '64Mi']);
  });
});

describe('storage that needs more', () => {
  for (const statusFormat of ['new', 'old'] as const) {
    describe.skipIf(statusFormat === 'new' && !hasRecovery)(`with the ${statusFormat} status format`, () => {
      test('a filesystem that grows only at a restart needs consent', async ({ world }) => {
        await world.statefulSet({
          replicas: 2,
          parallel: true,
          class: await world.storageClass({ expansion: 'restart', statusFormat }),
        });
        const before = await podUids(world);
        const stopped = await world.run('resize db --size 128Mi --yes --timeout 16s');
        expect([stopped.code, await podUids(world)]).toEqual([1, before]);
        expect(stopped.stderr).toContain('--allow-restart');
        expect(await requests(world)).toEqual(['64Mi', '128Mi']);

        await succeeds(world, 'resume db --allow-restart --yes --settle 0s --timeout 30s');
        expect(await capacities(world)).toEqual(['128Mi', '128Mi']);
        await world.expectNoWriteLost();
        await world.expectNothingLeft();
      });

      test('a disk that grows only detached is asked for only once its replica is held', async ({ world }) => {
        await world.statefulSet({
          replicas: 2,
          parallel: true,
          class: await world.storageClass({ expansion: 'offline', statusFormat }),
        });
        const proxy = await world.proxy();
        await succeeds(world, `resize db --size 128Mi --allow-restart ${AGREED}`, { via: proxy });

        const at = (pattern) => proxy.writes.findIndex(({ path, body }) => pattern.test(`${path} ${body}`));
        expect(at(/persistentvolumeclaims\/data-db-0.*128Mi/)).toBeGreaterThan(at(/db-0\/eviction/));
        expect(await capacities(world)).toEqual(['128Mi', '128Mi']);
        await world.expectNoWriteLost();
        await world.expectNothingLeft();
      });

      test('a size that the provider rejects stops at the first claim', async ({ world }) => {
        await world.statefulSet({
          replicas: 2,
          parallel: true,
          class: await world.storageClass({ maxSize: '1Gi', statusFormat }),
        });
        const { code, stderr } = await world.run(`resize db --size 2Gi ${AGREED}`);
        expect([code, await requests(world)]).toEqual([1, ['64Mi', '2Gi']]);
        expect(stderr).toContain('disks hold at most 1Gi');
        expect((await templateOf(world)).resources.requests.storage).toBe('64Mi');
        if (statusFormat === 'old') return;

        await succeeds(world, `resize db --size 1Gi ${AGREED}`);
        expect(await capacities(world)).toEqual(['1Gi', '1Gi']);
      });
    });
  }

  test('a budget that blocks a needed restart is named, with the way past it', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1, class: 'offline', probe: true });
    await budget(world, { minAvailable: 1 });
    await world.setReady('db-0', false);
    const { code, stderr } = await world.run('resize db --size 128Mi --allow-restart --yes --timeout 10s');
    expect(code).toBe(1);
    expect(stderr).toContain('unhealthyPodEvictionPolicy');
  });

  test("a class that can't expand is refused, and --allow-copy copies", async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'fixed' });
    expect((await refused(world, 'resize db --size 128Mi', 'class-cannot-expand')).fix).toContain('--allow-copy');
    await succeeds(world, `resize db --size 128Mi --allow-copy ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi']);
    await world.expectNoWriteLost();
  });

  test('a class that was deleted is refused', async ({ world }) => {
    const name = await world.storageClass();
    await world.statefulSet({ replicas: 1, class: name });
    await world.api.delete(pathOf('storageclasses', undefined, name));
    expect((await refused(world, 'resize db --size 128Mi', 'class-cannot-expand')).message).toContain(
      'no longer exists',
    );
  });

  test('when no resizer acts, the first claim shows it and the rest is untouched', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 2, parallel: true, class: 'no-resizer' });
    const { code, json } = await world.run('resize db --size 128Mi --yes --timeout 10s -o json');
    expect([code, await requests(world)]).toEqual([1, ['64Mi', '128Mi']]);
    expect(ids(json)).toContain('no-resizer');
    expect((await templateOf(world)).resources.requests.storage).toBe('64Mi');
  });

  test("a provider's cool-down is shown, another size is refused meanwhile, and resume finishes later", async ({
    world,
  }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1, class: 'cooldown' });
    const volume = pathOf('persistentvolumes', undefined, (await world.volume('data-db-0')).metadata.name);
    await world.api.patch(volume, { metadata: { annotations: { [MODIFIED_AT]: new Date().toISOString() } } });

    const { code, stderr } = await world.run('resize db --size +64Mi --yes --timeout 5s');
    expect(code).toBe(1);
    expect(stderr).toMatch(/rpc error/);
    expect((await world.run('resize db --size 1Gi --yes')).code).toBe(4);

    await world.api.patch(volume, { metadata: { annotations: { [MODIFIED_AT]: null } } });
    await succeeds(world, `resume db ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi']);
  });

  test("someone else's resize is waited for if the target is the same, and refused if not", async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1, class: 'restart' });
    await grow(world, 'data-db-0', '128Mi');
    expect((await refused(world, 'resize db --size 256Mi', 'resize-in-progress')).fix).toContain('--size 128Mi');
    const { stderr } = await succeeds(world, `resize db --size 128Mi --allow-restart ${AGREED}`);
    expect(stderr).toContain('data: finish growing to 128Mi');
    expect(await capacities(world)).toEqual(['128Mi']);
  });
});

test('a quota and a LimitRange refuse with their numbers', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const object = (kind, spec) => world.apply({ apiVersion: 'v1', kind, metadata: { name: 'cap' }, spec });
  await object('ResourceQuota', { hard: { 'requests.storage': '200Mi' } });
  await object('LimitRange', { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '1Gi' } }] });
  await until(
    'the quota to be counted',
    async () =>
      (await world.api.get(world.path('resourcequotas', 'cap'))).status.used?.['requests.storage'] === '128Mi',
  );

  expect((await refused(world, 'resize db --size 128Mi', 'quota')).message).toMatch(/200Mi.*128Mi.*128Mi/);
  expect((await refused(world, 'resize db --size 2Gi', 'limit-range')).message).toContain('at most 1Gi');
});
