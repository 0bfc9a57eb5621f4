import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import {
  expectDone,
  expectFinding,
  expectMigrated,
  FINAL_SIGNAL,
  GO,
  moversSeen,
  moverThat,
  remember,
} from '../support/copying.ts';
import { sh } from '../support/file-tree.ts';
import { expect, test, until } from '../support/fixture.ts';
import { AT_EVICTION, AT_OLD_CLAIM_DELETE, atPhase, classes, retire } from '../support/shorthand.ts';

const TO_FAST = `migrate db --to-class fast ${GO}`;
const SHRINK = `migrate db --to-class limited --size 8Mi --allow-shrink ${GO}`;
const fill = (folder: string, mebibytes: number) =>
  fs.writeFileSync(`${folder}/bulk`, randomBytes(mebibytes * 2 ** 20));

test('a mover that is evicted while it copies, and another that dies during the stop, are replaced', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  const old = await world.files('data-db-0');
  fill(old, 40);
  const via = await world.proxy();
  via.pause('before', FINAL_SIGNAL, (request) => world.api.delete(request.path.split('?')[0]));

  const running = world.start(`${TO_FAST} --bwlimit 128Ki`, { via });
  await running.printed(/copying, \d+%.* of 40\.0 MiB/);
  fill(old, 1 / 8);
  const { name } = moversSeen(world, 'source')[0].metadata;
  await world.api.create(`${world.path('pods', name)}/eviction`, {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name },
  });
  const result = await running.result;

  expectDone(result);
  expect(result.stderr).toMatch(/expect \S+ to \S+ of downtime/);
  expect(moversSeen(world, 'source')).toHaveLength(3);
  expect(fs.readFileSync(`${await world.files('data-db-0')}/bulk`).equals(fs.readFileSync(`${old}/bulk`))).toBe(true);
  await expectMigrated(world, 'fast');
});

test('movers that keep dying during the stop put the replica back on its old volume', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);
  const via = await world.proxy();
  const removeMover = ({ path, body }) => {
    const name = JSON.parse(body).metadata.name;
    return world.api.delete(name ? world.path('pods', name) : path.split('?')[0]);
  };
  via.pause('before', FINAL_SIGNAL, removeMover);
  // Each is turned away before any node has it.
  via.reject(({ method, body }) => method === 'POST' && body.includes('"sts-storage/signal":"final '), 409, 100);

  expectFinding(await world.run(TO_FAST, { via }), 1, 'mover-failed');

  await replica.expectOnOldVolume();
});

test('a final pass that ended unwatched is made again: another pod may have written since', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  via.kill('after', FINAL_SIGNAL);
  await world.run(TO_FAST, { via });
  await until('the mover to finish', () => moversSeen(world, 'source')[0].status.phase === 'Succeeded');
  await world.shell('echo mended >/data-db-0/repair', { claims: ['data-db-0'] });

  expectDone(await world.run(`resume db ${GO}`));

  expect(await world.shell('cat /data-db-0/repair', { claims: ['data-db-0'] })).toContain('mended');
  await expectMigrated(world, 'fast');
});

test('but a seal that is half made is finished, if its claims could not be made again', async ({ world }) => {
  await world.statefulSet({ replicas: 1, volumes: { data: {}, wal: {} } });
  await retire(world, 'standard');
  const via = await world.proxy();
  via.kill('after', AT_OLD_CLAIM_DELETE);
  await world.run(`${TO_FAST} --volume data --volume wal --accept no-way-back`, { via });

  expectDone(await world.run(`resume db ${GO}`));

  expect(await classes(world)).toEqual(['fast', 'fast']);
  await world.expectNoWriteLost();
});

test('a final pass whose result was journaled is made again too, if the claim was not sealed yet', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  via.kill('after', atPhase('fencing'));
  await world.run(TO_FAST, { via });
  await world.shell('echo mended >/data-db-0/repair', { claims: ['data-db-0'] });

  expectDone(await world.run(`resume db ${GO}`));

  expect(await world.shell('cat /data-db-0/repair', { claims: ['data-db-0'] })).toContain('mended');
  await expectMigrated(world, 'fast');
});

test('a prepared replica keeps up alone, and is prepared again after it has restarted', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);
  expect((await world.run(`${TO_FAST} --prepare`)).json.outcome).toBe('waiting');
  await replica.expectNeverStopped();
  const preparedAt = Date.now();
  await moverThat(world, 'source', ({ lastPassAt }) => lastPassAt > preparedAt);

  await world.deletePod('db-0');
  await until('the mover to go with its replica', () => moversSeen(world)[0].metadata.deletionTimestamp);
  await world.ready();
  expectDone(await world.run(`resume db ${GO}`));

  expect(moversSeen(world, 'source')).toHaveLength(2);
  await expectMigrated(world, 'fast');
});

test('a shrink stops before the replica does while the data is too large, and goes on once it fits', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  const old = await world.files('data-db-0');
  fill(old, 7.5);
  const replica = await remember(world);

  expectFinding(await world.run(SHRINK), 1, 'wont-fit', /holds 7\.5 MiB.*room for 7\.2 MiB/);
  await replica.expectNeverStopped();

  fill(old, 1);
  sh(old, 'truncate -s 20M sparse');
  expectDone(await world.run(SHRINK));
  expect((await world.claim('data-db-0')).status.capacity.storage).toBe('8Mi');
  await expectMigrated(world, 'limited');
});

test('too few inodes stop the copy before the replica stops', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  sh(await world.files('data-db-0'), 'mkdir many; cd many; seq 600 | xargs touch');
  const replica = await remember(world);

  expectFinding(await world.run(SHRINK.replace('limited', 'few-inodes')), 1, 'wont-fit', /needs 60\d inodes/);

  await replica.expectNeverStopped();
});

test('data that outgrows the new volume at the last moment puts the replica back', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const old = await world.files('data-db-0');
  const replica = await remember(world);
  const via = await world.proxy();
  via.pause('before', AT_EVICTION, () => fill(old, 9));

  expectFinding(await world.run(SHRINK, { via }), 1, 'wont-fit');

  await replica.expectOnOldVolume();
});

test('an image that cannot be pulled is named, and a provisioner that refuses is quoted', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);

  // The kubelet may go on trying for a minute, or half of --timeout.
  const result = await world.run(`${TO_FAST} --mover-image missing.test/x:1 --timeout 12s`);
  expectFinding(result, 1, 'mover-image', /Back-off pulling image.*--mover-image/);
  const unnamed = { env: { STS_STORAGE_MOVER_IMAGE: '' } };
  expectFinding(await world.run(`resume db --dry-run ${GO}`, unnamed), 0, 'journal-image', /missing\.test\/x:1/);
  expect((await world.run(`rollback db --mover-image missing.test/x:1 ${GO}`)).code).toBe(0);
  await world.expectNothingLeft();
  const tooLarge = await world.run(`migrate db --to-class capped --size 5Gi --timeout 10s ${GO}`);

  expect(tooLarge.code, tooLarge.output).toBe(1);
  expect(tooLarge.output).toMatch(/at most 4Gi/);
  await replica.expectNeverStopped();
});

test('a receiver that cannot be reached is named before the replica stops', async ({ world }) => {
  world.needsSandbox();
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1] });
  const replica = await remember(world);
  const via = await world.proxy();
  // Simulated nodes enforce no NetworkPolicy, so the source is sent to an address of its own, where nothing listens.
  via.pause('before', /^POST \S+\/pods\?\S* .*-source"/, async ({ body }) => {
    const pod = JSON.parse(body);
    const [container] = pod.spec.containers;
    const [config, ...others] = container.env;
    container.env = [
      ...others,
      { ...config, value: JSON.stringify({ ...JSON.parse(config.value), receiver: '$(POD_IP)' }) },
    ];
    await world.api.create(world.path('pods'), pod);
  });

  expectFinding(await world.run(`${TO_FAST} --to-node ${b1}`, { via }), 1, 'mover-unreachable', /ECONNREFUSED/);

  await replica.expectNeverStopped();
});

test('what would block the new claim or the mover, or share in the copy, is refused up front', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);
  const refusedWith = async (resource: string, spec: object, id: string, text: RegExp, isLive = (_object) => true) => {
    const path = world.path(resource, 'obstacle');
    await world.api.create(world.path(resource), { metadata: { name: 'obstacle' }, spec });
    await until(`the ${resource} to count`, async () => isLive(await world.api.get(path)));
    expectFinding(await world.run(TO_FAST), 3, id, text);
    await world.api.delete(path);
  };
  const isCounted = ({ status }) => status?.used;

  await refusedWith('resourcequotas', { hard: { 'requests.storage': '100Mi' } }, 'quota', /100 ?Mi/, isCounted);
  await refusedWith('resourcequotas', { hard: { pods: '1' } }, 'admission', /limited: pods=1/, isCounted);
  const selector = { 'app.kubernetes.io/managed-by': 'sts-storage' };
  await refusedWith('services', { selector, ports: [{ port: 80 }] }, 'mover-selected', /Service obstacle/);
  const backup = {
    nodeName: (await world.pod('db-0')).spec.nodeName,
    restartPolicy: 'Never',
    containers: [{ name: 'backup', image: 'lab.test/tools:1', command: ['true'] }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data-db-0' } }],
  };
  await refusedWith('pods', backup, 'claim-shared', /obstacle/, ({ status }) => status.phase === 'Succeeded');

  expect(moversSeen(world)).toEqual([]);
  await replica.expectNeverStopped();
});

test('a quota on limits, which the mover otherwise has none of, is met', async ({ world }) => {
  await world.statefulSet({ replicas: 1, container: { resources: { limits: { memory: '64Mi' } } } });
  await world.api.create(world.path('resourcequotas'), {
    metadata: { name: 'q' },
    spec: { hard: { 'limits.memory': '2Gi' } },
  });
  await until('the quota to count', async () => (await world.api.get(world.path('resourcequotas', 'q'))).status?.used);

  expectDone(await world.run(TO_FAST));

  await expectMigrated(world, 'fast');
});
