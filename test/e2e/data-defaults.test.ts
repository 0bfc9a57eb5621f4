import fs from 'node:fs';
import { expectFinding, expectMigrated, remember } from '../support/copying.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { AGREED, ids, refused, succeeds } from '../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast';
const FSTYPE = 'csi.storage.k8s.io/fstype';

test('a replica whose PVCs have no file is not stopped, unless that is accepted', async ({ world }) => {
  const command = ['sh', '-c', 'mkdir -p /data/pg; echo orders >/scratch/table; trap exit TERM; sleep 9999 & wait'];
  await world.statefulSet({ replicas: 1, container: { name: 'astray', command } });
  const { uid } = (await world.pod('db-0')).metadata;

  expect(ids((await succeeds(world, `${MIGRATE} --prepare ${AGREED}`)).json)).toContain('empty-volumes');
  expectFinding(
    await world.run(`resume db ${AGREED} -o json`),
    1,
    'empty-volumes',
    /no file on data-db-0.*--accept empty-volumes/,
  );
  expect((await world.pod('db-0')).metadata.uid).toBe(uid);

  await succeeds(world, `resume db --accept empty-volumes ${AGREED}`);
  expect((await world.claim('data-db-0')).spec.storageClassName).toBe('fast');
});

test('one empty PVC beside one with data is no reason to stop', async ({ world }) => {
  const edit = ({ spec }) => {
    spec.volumeClaimTemplates.push({ ...spec.volumeClaimTemplates[0], metadata: { name: 'spare' } });
    spec.template.spec.containers[0].volumeMounts.push({ name: 'spare', mountPath: '/spare' });
  };
  await world.statefulSet({ replicas: 1, edit });

  await succeeds(world, `${MIGRATE} --volume spare ${AGREED}`);

  await world.expectNoWriteLost();
});

test("a profile finds that PostgreSQL's data directory is on no PVC, also behind a symbolic link", async ({
  world,
}) => {
  const script =
    'mkdir /scratch/pg; ln -s /scratch/pg $PGDATA; initdb -N; exec postgres -k /scratch -c listen_addresses= -c shared_buffers=8MB';
  await world.statefulSet({
    ...{ replicas: 1, user: 999 },
    container: {
      ...{ name: 'postgres', image: 'lab.test/postgres:1', command: ['sh', '-c', script] },
      env: Object.entries({ PGDATA: '/data/pg', PGHOST: '/scratch' }).map(([name, value]) => ({ name, value })),
      readinessProbe: { exec: { command: ['pg_isready'] }, periodSeconds: 1, timeoutSeconds: 5 },
    },
  });

  expect((await refused(world, `${MIGRATE} --app postgres`, 'data-not-on-pvc')).message).toContain('/scratch/pg');
});

test.for(['copy', 'rebuild'])(
  'a PV that was Retain is replaced by one that is Retain, by a %s',
  async (strategy, { world }) => {
    const isRebuild = strategy === 'rebuild';
    await world.statefulSet({
      replicas: isRebuild ? 3 : 1,
      parallel: true,
      class: await world.storageClass({}, { reclaimPolicy: 'Retain' }),
    });
    if (isRebuild) world.watcher.waive('writes-kept');
    const flags = isRebuild ? '--strategy rebuild --confirm db --gate true --replica 0' : '';

    const { json } = await succeeds(world, `${MIGRATE} ${flags} ${AGREED}`);

    expect(json.findings.find(({ id }) => id === 'reclaim-policy').message).toMatch(
      /data-db-0 is Retain.*fast says Delete/,
    );
    expect((await world.volume('data-db-0')).spec).toMatchObject({
      storageClassName: 'fast',
      persistentVolumeReclaimPolicy: 'Retain',
    });
  },
);

test('an fsGroup that would start to apply is found in the plan, or else before the stop', async ({ world }) => {
  await world.statefulSet({ replicas: 1, class: 'shared', pod: { securityContext: { fsGroup: 999 } } });
  const replica = await remember(world);
  const [declared, unknown] = [await world.storageClass({ [FSTYPE]: 'ext4' }), await world.storageClass()];

  expect((await refused(world, `migrate db --to-class ${declared}`, 'fs-group')).message).toMatch(
    /fsGroup 999 .* will give/,
  );
  const result = await world.run(`migrate db --to-class ${unknown} ${AGREED} -o json`);
  expect(result.json.findings.find(({ id }) => id === 'fs-group')).toMatchObject({ severity: 'warning' });
  expect([result.code, result.json.failure.id]).toEqual([1, 'fs-group']);
  await replica.expectNeverStopped();

  await succeeds(world, `resume db --accept fs-group ${AGREED}`);
  await expectMigrated(world, unknown);
});

test('another filesystem is refused in the plan', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const command = `migrate db --to-class ${await world.storageClass({ [FSTYPE]: 'xfs' })}`;

  expect((await refused(world, command, 'fs-type')).message).toContain('from ext4 to xfs');
  await succeeds(world, `${command} --accept fs-type --dry-run`);
});

test('a rebuild that would bring a lost+found directory is refused', async ({ world }) => {
  await world.statefulSet({ parallel: true, class: 'shared' });
  const ext4 = await world.storageClass({ [FSTYPE]: 'ext4' });

  await refused(world, `migrate db --to-class ${ext4} --strategy rebuild --confirm db --gate true`, 'lost-found');
});

test.for(['root', 'the application'])(
  'a copy by a mover that runs as %s brings no lost+found directory',
  async (who, { world }) => {
    await world.statefulSet({ replicas: 1, user: 999 });
    fs.rmdirSync(`${await world.files('data-db-0')}/lost+found`);
    const labels = { 'pod-security.kubernetes.io/enforce': who === 'root' ? 'baseline' : 'restricted' };
    await world.api.patch(pathOf('namespaces', undefined, world.namespace), { metadata: { labels } });

    await succeeds(world, `${MIGRATE} ${AGREED}`);

    expect(fs.readdirSync(await world.files('data-db-0'))).toEqual(['ledger']);
  },
);

test.for([
  ['a scale-up', { spec: { replicas: 2 } }, false],
  ['a change of the pod template', { spec: { template: { metadata: { annotations: { version: '2' } } } } }, false],
  ['a label, even if the plugin then dies', { metadata: { labels: { team: 'data' } } }, true],
])('%s, accepted while the old StatefulSet is terminating, is carried over', async ([, edit, dies], { world }) => {
  await world.statefulSet({ replicas: 1 });
  world.watcher.excused.add((await world.pod('db-0')).metadata.uid);
  const path = world.path('statefulsets', 'db');
  const via = await world.proxy();
  // The last moment at which the API server accepts one.
  via.pause('before', /^PATCH \S+\/statefulsets\/db\S* .*"finalizers":\[\]/, () => world.api.patch(path, edit));
  if (dies) via.kill('before', /^POST \S+\/statefulsets/);

  const { code, output } = await world.run(`resize db --size 128Mi ${AGREED}`, { via });
  if (dies) await succeeds(world, `resume db ${AGREED}`);
  else expect([code, output]).toEqual([0, expect.stringContaining('the new StatefulSet includes the edit')]);

  const set = await until('the new StatefulSet', () => world.api.find(path));
  expect(set).toMatchObject(edit);
  expect(set.spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe('128Mi');
  expect(set.metadata.finalizers).toBeUndefined();
});
