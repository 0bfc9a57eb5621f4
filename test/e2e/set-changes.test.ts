// What `apply` does for the StatefulSet's own fields, when it is interrupted, and when it is undone.
import { expect, test, until } from '../support/fixture.ts';
import { claimFor } from '../support/ledger-app.ts';
import { detach, ends } from '../support/runner.ts';
import { adding, expectMatches, manifestFile, renaming, selecting } from '../support/set-changes.ts';
import { AGREED, atPhase, killed, paste, podUids, refused, succeeds, volumeNameOf } from '../support/shorthand.ts';

const OWNED = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };

const AT_SET_CREATE = /^POST \S+\/statefulsets(?!\S*dryRun)/;

const spareClaim = (world, name) =>
  world.apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimFor(name, { class: 'fast' }) });
const claimNames = async (world) => (await world.claims()).map(({ metadata }) => metadata.name).sort();

const startsOf = (world) =>
  world.watcher
    .starts()
    .flatMap(({ pod, replicaOf }) => (replicaOf ? pod : []))
    .sort();

test('a renamed and a new template, with a larger size and a new Service, cost each replica one restart', async ({
  world,
}) => {
  const options = { replicas: 3, parallel: true };
  await world.statefulSet(options);
  await world.scale(2);
  const disks = await Promise.all([0, 1, 2].map((each) => volumeNameOf(world, `data-db-${each}`)));
  const before = manifestFile(world, { ...options, replicas: 2 });
  const edits = [renaming('data', 'store'), adding('wal')];
  const file = manifestFile(world, { replicas: 2, size: '128Mi', spec: { serviceName: 'peers' } }, ...edits);

  expect((await refused(world, `apply -f ${file}`, 'starts-empty')).fix).toContain('--rename');
  // db-1 goes first, so the controller, which db-0 blocks, doesn't create its pod.
  await succeeds(world, `apply -f ${file} --rename data=store --order 1,0 ${AGREED}`);

  await expectMatches(world, file);
  expect(startsOf(world)).toEqual(['db-0', 'db-0', 'db-1', 'db-1', 'db-2']);
  expect(await Promise.all([0, 1, 2].map((each) => volumeNameOf(world, `store-db-${each}`)))).toEqual(disks);
  expect((await world.claim('store-db-0')).status.capacity.storage).toBe('128Mi');
  expect((await world.volume('store-db-0')).spec.persistentVolumeReclaimPolicy).toBe('Delete');
  expect((await succeeds(world, `apply -f ${file} --rename data=store ${AGREED}`)).json.outcome).toBe('unchanged');
  await world.expectNoWriteLost();

  await succeeds(world, `rollback db ${AGREED}`);

  await expectMatches(world, before);
  expect(await Promise.all([0, 1, 2].map((each) => volumeNameOf(world, `data-db-${each}`)))).toEqual(disks);
  await until('the old PVCs to go', async () => (await claimNames(world)).length === 5);
  expect(await claimNames(world)).toEqual(['data-db-0', 'data-db-1', 'data-db-2', 'wal-db-0', 'wal-db-1']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a pod that is deleted during an unfinished rename waits for its own disk, and is not restarted again', async ({
  world,
}) => {
  const options = { replicas: 2, spec: OWNED };
  await world.statefulSet(options);
  const disk = await volumeNameOf(world, 'data-db-1');
  const file = manifestFile(world, options, renaming('data', 'store'));
  await killed(world, `apply -f ${file} --rename data=store ${AGREED}`, 'after', atPhase('done'));
  expect((await refused(world, 'abandon db', 'rename-unfinished')).message).toContain('db-1');

  const [, uid] = await podUids(world);
  await world.deletePod('db-1');
  await until('a new pod', async () => ![undefined, uid].includes((await podUids(world))[1]));
  expect(await world.claim('store-db-1')).toMatchObject({ spec: { volumeName: disk }, status: { phase: 'Pending' } });
  await succeeds(world, `resume db ${AGREED}`);

  await expectMatches(world, file);
  expect(startsOf(world)).toEqual(['db-0', 'db-0', 'db-1', 'db-1']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("a removed template's PVCs outlive whenDeleted: Delete, until cleanup, while another volume is copied", async ({
  world,
}) => {
  const options = { replicas: 1, spec: OWNED };
  await world.statefulSet({ ...options, edit: adding('logs') });
  const disk = await volumeNameOf(world, 'logs-db-0');
  await spareClaim(world, 'logs-db-2024');
  const file = manifestFile(world, { ...options, class: 'fast' });

  const { json } = await succeeds(world, `apply -f ${file} ${AGREED}`);

  await expectMatches(world, file);
  expect(startsOf(world)).toEqual(['db-0', 'db-0']);
  expect(JSON.stringify(json)).toContain('PVCs of logs');
  const { metadata, status } = await world.claim('logs-db-0');
  expect([metadata.ownerReferences, metadata.deletionTimestamp, status.phase]).toEqual([undefined, undefined, 'Bound']);

  await succeeds(world, 'cleanup db --yes --confirm db');

  expect(await claimNames(world)).toEqual(['data-db-0', 'logs-db-2024']);
  expect((await world.volumes()).map(({ metadata }) => metadata.name)).not.toContain(disk);
  await refused(world, 'rollback db', 'starts-empty');
  await world.expectNoWriteLost();
});

test('a new selector keeps the pods, there and back, but not at the cost of a Service', async ({ world }) => {
  const options = { replicas: 2 };
  await world.statefulSet(options);
  const uids = await podUids(world);
  const spec = { clusterIP: 'None', selector: { app: 'db' } };
  await world.apply({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'db' }, spec });
  const file = manifestFile(world, options, selecting({ app: 'store', tier: 'data' }));

  expect((await refused(world, `apply -f ${file}`, 'selector')).message).toContain('Service db');
  await succeeds(world, `apply -f ${file} --accept selector ${AGREED}`);
  await expectMatches(world, file);
  expect((await world.claim('data-db-1')).metadata.labels).toMatchObject({ app: 'store', tier: 'data' });

  await succeeds(world, `rollback db ${AGREED}`);
  await expectMatches(world, manifestFile(world, options));
  expect(await podUids(world)).toEqual(uids);
});

test('an abandoned run that adds a template is finished by the next, which a runner carries out', async ({ world }) => {
  const options = { replicas: 2, parallel: true };
  await world.statefulSet(options);
  const file = manifestFile(world, options, adding('wal'));
  await killed(world, `apply -f ${file} ${AGREED}`, 'after', atPhase('done'));

  const abandoned = await succeeds(world, 'abandon db --yes');
  expect(JSON.stringify(abandoned.json)).toContain('stays OnDelete, since db-1');
  const status = (await world.run('status db')).output;
  expect([status.includes('[apply-left]'), status.includes('[claim-unbound]')], status).toEqual([true, false]);
  await detach(world, `apply -f ${file} ${AGREED}`);
  await ends(world, 0);

  await expectMatches(world, file);
  expect(startsOf(world)).toEqual(['db-0', 'db-0', 'db-1', 'db-1']);
  await world.expectNothingLeft();
});

test('a replica that a scale-up adds while the controller is blocked gets all its PVCs', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const file = manifestFile(world, { replicas: 1 }, adding('wal'));
  const via = await world.proxy();
  via.pause('after', AT_SET_CREATE, () => world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } }));

  await succeeds(world, `apply -f ${file} ${AGREED}`, { via });

  expect(await claimNames(world)).toEqual(['data-db-0', 'data-db-1', 'wal-db-0', 'wal-db-1']);
});

test('a rename that fails midway leaves a StatefulSet, and a pod that can restart', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const apply = `apply -f ${manifestFile(world, { replicas: 1 }, renaming('data', 'store'))} --rename data=store ${AGREED}`;
  async function deleteNewClaim() {
    await world.api.delete(world.path('persistentvolumeclaims', 'store-db-0'));
    await until('the PVC to go', async () => (await claimNames(world)).length === 1);
  }

  // Someone takes the new name while the StatefulSet is missing.
  await killed(world, apply, 'before', AT_SET_CREATE);
  await deleteNewClaim();
  await spareClaim(world, 'store-db-0');
  expect((await world.run(apply)).output).toContain('the old one was recreated');
  expect((await world.set()).spec.volumeClaimTemplates[0].metadata.name).toBe('data');

  // A rollback that has not yet replaced the StatefulSet can't be abandoned either.
  await deleteNewClaim();
  await killed(world, apply, 'before', atPhase('stopping'));
  await killed(world, `rollback db ${AGREED}`, 'before', /^DELETE \S+\/statefulsets(?!.*dryRun)/);
  await refused(world, 'abandon db', 'rename-unfinished');
  await succeeds(world, `resume db ${AGREED}`);

  await expectMatches(world, manifestFile(world, { replicas: 1 }));
  expect(startsOf(world)).toEqual(['db-0']);
});

test('a volume that grows only at a restart is renamed after the resize that the failure prints', async ({ world }) => {
  world.needsSandbox();
  const options = { replicas: 1, class: 'offline' };
  await world.statefulSet(options);
  const file = manifestFile(world, { ...options, size: '128Mi' }, renaming('data', 'store'));
  const apply = `apply -f ${file} --rename data=store ${AGREED}`;

  const { code, json } = await world.run(`${apply} -o json`);
  expect([code, await claimNames(world), startsOf(world)]).toEqual([1, ['data-db-0'], ['db-0']]);
  await paste(world, `${json.failure.fix} ${AGREED}`);
  await succeeds(world, apply);

  expect((await world.claim('store-db-0')).status.capacity.storage).toBe('128Mi');
  await world.expectNoWriteLost();
});
