import { expect, test } from '../support/fixture.ts';
import { AGREED, podUids, succeeds, volumeNameOf } from '../support/shorthand.ts';

const shapes = async (world) =>
  Object.fromEntries(
    (await world.claims()).map(({ metadata, spec }) => [
      metadata.name,
      `${spec.storageClassName} ${spec.resources.requests.storage}`,
    ]),
  );

const leftOut = ({ json }) => json.findings.filter(({ id }) => id === 'left-out').map(({ message }) => message);

test('a fleet leaves a StorageClass with one restart for each replica, and names what it leaves out', async ({
  world,
}) => {
  const [labels, replicas, ns] = [{ tier: 'db' }, 1, world.namespace];
  await Promise.all([
    world.statefulSet({ name: 'pg', replicas, labels, volumes: { data: {}, wal: {}, logs: { class: 'fixed' } } }),
    world.statefulSet({ name: 'cache', replicas, labels, class: 'fast' }),
  ]);
  const preview = async (flags) =>
    leftOut(await succeeds(world, `migrate -l tier=db --to-class fast ${flags} --dry-run`));
  expect(await preview('')).toEqual([`Left out: ${ns}/pg. It has several volumeClaimTemplates: data, wal, logs.`]);
  expect(await preview('--volume data --volume wal')).toEqual([
    `Left out: ${ns}/cache. It has no volumeClaimTemplate wal.`,
  ]);

  const command = `migrate -l tier=db --from-class standard --to-class fast ${AGREED}`;
  const sized = await succeeds(
    world,
    `migrate pg --to-class fast --volume data --size 96Mi --volume wal --size 32Mi --allow-shrink --dry-run`,
  );
  expect(sized.output).toMatch(/"96Mi"[^]*"32Mi"/);
  expect(leftOut(await succeeds(world, command))).toEqual([
    `Left out: ${ns}/cache. It has no volume of StorageClass standard.`,
  ]);
  await succeeds(world, `resize pg --size data=96Mi --size wal=+64Mi ${AGREED}`);

  expect(await shapes(world)).toEqual({
    'data-pg-0': 'fast 96Mi',
    'wal-pg-0': 'fast 128Mi',
    'logs-pg-0': 'fixed 64Mi',
    'data-cache-0': 'fast 64Mi',
  });
  const { volumeClaimTemplates } = (await world.set('pg')).spec;
  expect(volumeClaimTemplates.map(({ spec }) => spec.storageClassName)).toEqual(['fast', 'fast', 'fixed']);
  expect(world.watcher.starts().filter(({ pod }) => pod === 'pg-0')).toHaveLength(2);
  expect((await succeeds(world, command)).json.outcome).toBe('unchanged');
  await world.expectNoWriteLost();
});

test('a replica that is down gets an empty volume in the same StorageClass', async ({ world }) => {
  world.watcher.waive('writes-kept');
  await world.statefulSet({ parallel: true, probe: true });
  await world.setReady('db-1', false);
  const [uids, old] = [await podUids(world), await volumeNameOf(world, 'data-db-1')];

  await succeeds(
    world,
    `migrate db --replica 1 --to-class standard --strategy rebuild --gate true --confirm db ${AGREED}`,
  );

  await world.ready();
  expect((await podUids(world)).map((uid) => uids.includes(uid))).toEqual([true, false, true]);
  expect(await volumeNameOf(world, 'data-db-1')).not.toBe(old);
  const kept = (await world.volumes()).find(({ metadata }) => metadata.name === old);
  expect(kept.spec.persistentVolumeReclaimPolicy).toBe('Retain');
});
