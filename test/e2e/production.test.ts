import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { expect, test, until } from '../support/fixture.ts';
import {
  AGREED,
  budget,
  capacities,
  classes,
  evictedThrough,
  ids,
  podUids,
  refused,
  requests,
  succeeds,
  templateOf,
  paste,
} from '../support/shorthand.ts';

const PREPARE = `migrate db --to-class fast --prepare ${AGREED}`;

describe('a change window', () => {
  test(
    'copies are prepared, keep up with no plugin running, and a second process cuts over',
    { tags: 'real-nodes' },
    async ({ world }) => {
      await world.statefulSet({ replicas: 2, parallel: true });
      const before = await podUids(world);
      const { json } = await succeeds(world, PREPARE);
      expect([json.outcome, json.replicas.map(({ state }) => state), await podUids(world)]).toEqual([
        'waiting',
        ['prepared', 'prepared'],
        before,
      ]);
      expect(ids((await succeeds(world, 'status db')).json)).toContain('operation-prepared');
      if (world.sandbox) {
        const staging = (await world.claims()).find(
          ({ metadata }) => metadata.labels?.['sts-storage/role'] === 'staging',
        );
        const ledger = path.join(await world.files(staging.metadata.name), 'ledger');
        const { size } = fs.statSync(ledger);
        await until('the copy to grow by itself', () => fs.statSync(ledger, { throwIfNoEntry: false })?.size > size);
      }

      for (const limit of ['--deadline 2020-01-01T00:00:00Z', '--max-downtime 100ms']) {
        const deferred = await succeeds(world, `resume db ${limit} ${AGREED}`);
        expect([deferred.json.outcome, await podUids(world)]).toEqual(['waiting', before]);
      }
      await world.deletePod('db-0');
      await until('db-0 to restart', async () => !(await podUids(world)).includes(before[0]));
      await world.ready();

      expect((await succeeds(world, `resume db --deadline 2h --max-downtime 1h ${AGREED}`)).json.outcome).toBe('done');
      expect(await classes(world)).toEqual(['fast', 'fast']);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    },
  );

  test(
    "a prepared migration doesn't block an emergency resize, and its cutover doesn't undo one",
    { tags: 'real-nodes' },
    async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      await succeeds(world, PREPARE);
      const volumes = (await world.volumes()).map(({ metadata }) => metadata.name);
      expect((await world.run(`migrate db --to-class fixed ${AGREED}`)).code).toBe(4);
      await succeeds(world, `resize db --size 256Mi ${AGREED}`);
      await succeeds(world, `resume db ${AGREED}`);

      expect([await classes(world), await capacities(world)]).toEqual([['fast'], ['256Mi']]);
      expect(await templateOf(world)).toMatchObject({
        storageClassName: 'fast',
        resources: { requests: { storage: '256Mi' } },
      });
      expect(
        (await world.volumes()).map(({ metadata }) => metadata.name),
        'the prepared copy was grown, not made again',
      ).toEqual(volumes);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    },
  );

  test('nor does it when the disk grows only detached, or after a cutover has failed', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1, class: 'offline' });
    await succeeds(world, PREPARE);
    expect((await world.run('resume db --gate false --timeout 5s --yes')).code).toBe(1);

    await succeeds(world, 'resize db --size 256Mi --allow-restart --yes --settle 0s --timeout 1m');
    await succeeds(world, `resume db --gate true ${AGREED}`);

    expect([await classes(world), await capacities(world)]).toEqual([['fast'], ['256Mi']]);
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test.for(['before', 'after'])(
    'a resize killed just %s it deletes a prepared mover is resumed, and so is the preparation',
    async (moment, { world }) => {
      world.needsSandbox();
      await world.statefulSet({ replicas: 1, class: 'offline' });
      await succeeds(world, PREPARE);
      const via = await world.proxy();
      via.kill(moment, /^DELETE \S+\/pods\/(?!db-0)/);
      await world.run(`resize db --size 256Mi --allow-restart ${AGREED}`, { via });

      await succeeds(world, `resume db ${AGREED}`);
      await world.ready();
      const { spec, status } = await world.claim('data-db-0');
      expect([spec.storageClassName, status.capacity.storage]).toEqual(['offline', '256Mi']);
      await succeeds(world, `resume db ${AGREED}`);

      expect([await classes(world), await capacities(world)]).toEqual([['fast'], ['256Mi']]);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    },
  );

  test('rollback keeps a prepared copy whose original has been deleted', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    await succeeds(world, PREPARE);
    world.watcher.waive('volumes-kept');
    await world.api.delete(world.path('statefulsets', 'db'));
    await world.api.delete(world.path('persistentvolumeclaims', 'data-db-0'));
    await until('the old disk to go', async () => (await world.volumes()).length === 1);

    expect(ids((await succeeds(world, `rollback db ${AGREED}`)).json)).toContain('copy-kept');

    await until('the copy to be released', async () => (await world.volumes())[0].status.phase === 'Released');
    const [copy] = await world.volumes();
    expect(copy.spec.persistentVolumeReclaimPolicy).toBe('Retain');
    expect(fs.statSync(path.join(await world.files(copy), 'ledger')).size).toBeGreaterThan(0);
    await world.expectNothingLeft();

    const { code, stderr } = await world.run('cleanup db --yes --confirm db');
    expect([code, stderr]).toEqual([2, expect.stringContaining('sts-storage status db')]);
    const { findings } = (await succeeds(world, 'status db')).json;
    await paste(world, findings.find(({ id }) => id === 'kept-volumes').fix);
    await until('the disk to be deleted', async () => (await world.volumes()).length === 0);
  });

  const KEEPING = {
    retains: /^PATCH \S+\/persistentvolumes\/.*"Retain"/,
    labels: /^PATCH \S+\/persistentvolumes\/.*kept-at/,
    unstages: /^DELETE \S+\/persistentvolumeclaims\//,
  };

  test.for(Object.keys(KEEPING).flatMap((write) => ['before', 'after'].map((moment) => [moment, write])))(
    'that copy survives a kill just %s the rollback %s it',
    async ([moment, write], { world }) => {
      world.needsSandbox();
      await world.statefulSet({ replicas: 1 });
      await succeeds(world, PREPARE);
      world.watcher.waive('volumes-kept');
      await world.api.delete(world.path('statefulsets', 'db'));
      await world.api.delete(world.path('persistentvolumeclaims', 'data-db-0'));
      await until('the old disk to go', async () => (await world.volumes()).length === 1);
      const via = await world.proxy();
      via.kill(moment, KEEPING[write]);
      await world.run(`rollback db ${AGREED}`, { via });

      await succeeds(world, `resume db ${AGREED}`);

      await until('the copy to be released', async () => (await world.volumes())[0].status.phase === 'Released');
      const [copy] = await world.volumes();
      expect(copy.spec.persistentVolumeReclaimPolicy).toBe('Retain');
      expect(fs.statSync(path.join(await world.files(copy), 'ledger')).size).toBeGreaterThan(0);
      expect(ids((await succeeds(world, 'status db')).json)).toContain('kept-volumes');
      await world.expectNothingLeft();
    },
  );

  test('and one whose claim has lost its volume', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    await succeeds(world, PREPARE);
    world.watcher.waive('volumes-kept');
    const lost = `/api/v1/persistentvolumes/${(await world.claim('data-db-0')).spec.volumeName}`;
    await world.api.delete(lost);

    expect(ids((await succeeds(world, `rollback db ${AGREED}`)).json)).toContain('copy-kept');

    const copy = (await world.volumes()).find(({ spec }) => spec.storageClassName === 'fast');
    expect(copy.spec.persistentVolumeReclaimPolicy).toBe('Retain');
    expect(fs.statSync(path.join(await world.files(copy), 'ledger')).size).toBeGreaterThan(0);
  });

  test('rollback drops a preparation, disks included', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const before = await podUids(world);
    await succeeds(world, PREPARE);
    await succeeds(world, `rollback db ${AGREED}`);
    await until('the copy to be deleted', async () => (await world.volumes()).length === 1);
    expect([await classes(world), await podUids(world)]).toEqual([['standard'], before]);
    await world.expectNothingLeft();
  });
});

test('the leader goes last and hands over first, past a budget that never lets a leader go', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const label = (pod, role) => world.api.patch(world.path('pods', pod), { metadata: { labels: { role } } });
  const migrate = 'migrate db --to-class fast --leader-selector role=leader';
  expect((await refused(world, migrate, 'leader')).message).toContain('no replica');
  await Promise.all([label('db-0', 'leader'), label('db-1', 'leader')]);
  expect((await refused(world, migrate, 'leader')).message).toContain('db-0, db-1');
  await label('db-0', 'replica');
  await budget(world, { minAvailable: 1, selector: { matchLabels: { role: 'leader' } } });
  expect((await refused(world, migrate, 'budget')).fix).toContain('--switchover');

  // As with Patroni, the command only asks: the application moves the label a moment later.
  const request = path.join(world.dir, 'switchover');
  const proxy = await world.proxy();
  const running = world.start(`${migrate} --switchover 'echo $STS_MOMENT $STS_POD >${request}' ${AGREED}`, {
    via: proxy,
  });
  await running.printed(/the leader role to move/);
  expect([fs.readFileSync(request, 'utf8'), evictedThrough(proxy)]).toEqual(['switchover db-1\n', ['db-0']]);
  await label('db-1', 'replica');
  await label('db-0', 'leader');

  expect((await running.result).code, running.output).toBe(0);
  expect([evictedThrough(proxy), await classes(world)]).toEqual([
    ['db-0', 'db-1'],
    ['fast', 'fast'],
  ]);
  await world.expectNoWriteLost();
});

test('a switchover that fails leaves the leader running', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await world.api.patch(world.path('pods', 'db-1'), { metadata: { labels: { role: 'leader' } } });
  const via = await world.proxy();

  const flags = "--leader-selector role=leader --switchover 'echo no candidate; exit 3'";
  const { code, json } = await world.run(`migrate db --to-class fast ${flags} ${AGREED} -o json`, { via });

  expect([code, json.failure.id, evictedThrough(via)]).toEqual([1, 'switchover', ['db-0']]);
  expect(JSON.stringify(json.failure)).toContain('no candidate');
  await world.expectNoWriteLost();
});

describe('an attributes class', () => {
  const isServed = !process.env.STS_SANDBOX_KUBERNETES?.startsWith('1.29');
  const applied = async (world) => (await world.claims()).map(({ status }) => status.currentVolumeAttributesClassName);

  test.skipIf(!isServed)('changes disks in place; an infeasible one stops at the first claim', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 2, parallel: true });
    const before = await podUids(world);
    expect(ids((await succeeds(world, 'migrate db --to-class fast --dry-run')).json)).toContain('copy-may-be-needless');

    const { code, stderr } = await world.run(`migrate db --to-attributes-class impossible ${AGREED}`);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Infeasible.*IOPS/)]);
    expect((await world.claims()).map(({ spec }) => spec.volumeAttributesClassName)).toEqual([undefined, 'impossible']);

    await succeeds(world, `migrate db --to-attributes-class gold ${AGREED}`);
    expect([await applied(world), await podUids(world)]).toEqual([['gold', 'gold'], before]);
    expect((await templateOf(world)).volumeAttributesClassName).toBe('gold');
  });

  test.skipIf(!isServed)('a pending change is reported as the cluster reports it', async ({ world }) => {
    world.needsSandbox();
    await world.statefulSet({ replicas: 1 });
    const name = `${world.namespace}-fleeting`;
    const { driverName } = await world.api.get('/apis/storage.k8s.io/v1/volumeattributesclasses/gold');
    const where = '/apis/storage.k8s.io/v1/volumeattributesclasses';
    const create = () => world.api.create(where, { metadata: { name }, driverName, parameters: { iops: '1' } });
    await create();
    const proxy = await world.proxy();
    proxy.pause('before', /^PATCH \S+\/data-db-0/, async () => {
      await world.api.delete(`${where}/${name}`);
      await until('the class to go', async () => !(await world.api.find(`${where}/${name}`)));
    });
    const running = world.start(`migrate db --to-attributes-class ${name} ${AGREED}`, { via: proxy });
    await running.printed(/cluster: Pending/);
    await create();
    expect([(await running.result).code, await applied(world)]).toEqual([0, [name]]);
  });

  test.skipIf(isServed)('a cluster without the API is refused', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await refused(world, 'migrate db --to-attributes-class gold', 'attributes-class');
  });
});

describe('a fleet', () => {
  const fleetOf = (world, names, options = {}) =>
    Promise.all(
      names.map((name) =>
        world.statefulSet({ name, replicas: 1, labels: { fleet: world.namespace }, ...options[name] }),
      ),
    );

  test('one plan counts the quota for all; the first failure stops the rest; the same command goes on, growing none twice', async ({
    world,
  }) => {
    world.needsSandbox();
    await Promise.all([
      fleetOf(world, ['a', 'b', 'c'], { b: { class: 'offline' } }),
      world.statefulSet({ name: 'd', replicas: 1 }),
    ]);
    const resize = `resize -A -l fleet=${world.namespace} --size +64Mi`;
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'cap' },
      spec: { hard: { 'requests.storage': '400Mi' } },
    };
    await world.apply(quota);
    await until(
      'the quota to be counted',
      async () =>
        (await world.api.get(world.path('resourcequotas', 'cap'))).status.used?.['requests.storage'] === '256Mi',
    );
    expect((await refused(world, resize, 'quota')).message).toContain('384Mi is in use or planned');
    await world.api.delete(world.path('resourcequotas', 'cap'));

    expect((await world.run(`${resize} ${AGREED}`)).code).toBe(1);
    expect(await capacities(world)).toEqual(['128Mi', '64Mi', '64Mi', '64Mi']);
    await succeeds(world, `${resize} --allow-restart ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi', '128Mi', '128Mi', '64Mi']);
    await world.expectNothingLeft();
  });

  test('a relative size is not added twice, wherever it stopped, and is added anew once it has got through', async ({
    world,
  }) => {
    world.needsSandbox();
    await fleetOf(world, ['a', 'b', 'c', 'd']);
    const resize = `resize -l fleet=${world.namespace} --size +64Mi ${AGREED}`;
    const via = await world.proxy();

    via.kill('before', /^POST \S+\/leases\b.*sts-storage-b/);
    await world.run(resize, { via });
    expect(await capacities(world)).toEqual(['128Mi', '64Mi', '64Mi', '64Mi']);

    via.pause('after', /^PATCH \S+\/data-c-0(?!.*dryRun)/, () => via.victim.signal('SIGINT'));
    const { json } = await world.run(`${resize} -o json`, { via });
    expect(json.outcome).toBe('interrupted');
    await succeeds(world, `resume c ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi', '128Mi', '128Mi', '64Mi']);

    await paste(world, `${json.failure.fix} --yes`);
    expect(await capacities(world)).toEqual(Array(4).fill('128Mi'));
    await succeeds(world, resize);
    expect(await capacities(world)).toEqual(Array(4).fill('192Mi'));
  });

  test('nor to one that was begun or done by name meanwhile; the last one needs only resume', async ({ world }) => {
    world.needsSandbox();
    await fleetOf(world, ['a', 'b', 'c']);
    const resize = (target) => `resize ${target} --size +64Mi ${AGREED}`;
    const fleet = resize(`-l fleet=${world.namespace}`);
    const via = await world.proxy();
    const interruptedAt = async (claim, command) => {
      via.pause('after', new RegExp(`^PATCH \\S+/${claim}(?!.*dryRun)`), () => via.victim.signal('SIGINT'));
      return (await world.run(`${command} -o json`, { via })).json.failure;
    };

    await interruptedAt('data-a-0', resize('a'));
    via.kill('before', /^POST \S+\/leases\b.*sts-storage-b/);
    await world.run(fleet, { via });
    await succeeds(world, resize('b'));
    const { fix } = await interruptedAt('data-c-0', fleet);
    expect([fix.includes('sts-storage resume c'), fix.includes('+64Mi')]).toEqual([true, false]);

    await succeeds(world, fleet);
    expect(await capacities(world)).toEqual(Array(3).fill('128Mi'));
    await succeeds(world, fleet);
    expect(await capacities(world)).toEqual(Array(3).fill('192Mi'));
  });

  test('a failed relative resize whose aim is reached meanwhile is closed, and then adds anew', async ({ world }) => {
    world.needsSandbox();
    await fleetOf(world, ['a'], { a: { class: 'capped', size: '4Gi' } });
    const resize = `resize a --size +64Mi --claims-only ${AGREED}`;
    expect((await world.run(`${resize} -o json`)).json.failure.id).toBe('expansion-rejected');
    // The provider has relented, and its resizer has caught up.
    const grown = { capacity: { storage: '4160Mi' }, allocatedResourceStatuses: null, conditions: null };
    await world.api.patch(`${world.path('persistentvolumeclaims', 'data-a-0')}/status`, { status: grown });

    expect(ids((await succeeds(world, resize)).json)).toContain('same-aim');

    expect(await requests(world)).toEqual(['4160Mi']);
    expect((await succeeds(world, `${resize} --dry-run`)).stdout).toContain('4224Mi');
  });

  test('nor after a provider has refused one of them', async ({ world }) => {
    world.needsSandbox();
    await fleetOf(world, ['a', 'b'], { b: { class: 'capped', size: '4Gi' } });
    const resize = `resize -l fleet=${world.namespace} --size +64Mi ${AGREED} -o json`;

    for (let attempt = 0; attempt < 2; attempt++) {
      expect((await world.run(resize)).json.failure.id).toBe('expansion-rejected');
      expect(await requests(world)).toEqual(['128Mi', '4160Mi']);
    }
  });

  test('it is prepared, cut over one StatefulSet at a time, and cleaned up on its own typed confirmation', async ({
    world,
  }) => {
    await fleetOf(world, ['a', 'b']);
    const fleet = `-l fleet=${world.namespace}`;
    await succeeds(world, `migrate ${fleet} --to-class fast --prepare ${AGREED}`);
    const proxy = await world.proxy();
    await succeeds(world, `resume ${fleet} ${AGREED}`, { via: proxy });
    const at = (pattern) => proxy.writes.findIndex(({ method, path }) => pattern.test(`${method} ${path}`));
    expect(at(/b-0\/eviction/)).toBeGreaterThan(at(/^DELETE \S+leases\/sts-storage-a/));
    expect(await classes(world)).toEqual(['fast', 'fast']);

    const unconfirmed = await world.run(`cleanup ${fleet} --yes --confirm a`);
    expect([unconfirmed.code, unconfirmed.stderr]).toEqual([2, expect.stringContaining('--confirm 2-statefulsets')]);
    await succeeds(world, `cleanup ${fleet} --yes --confirm 2-statefulsets`);
    expect(await world.volumes()).toHaveLength(2);
    await world.expectNoWriteLost();
  });
});
