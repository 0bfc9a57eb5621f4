// Rule 8: a mover writes only to a volume that it found empty, and that is no other volume's storage.
import fs from 'node:fs';
import path from 'node:path';
import { expectDone, expectFinding, expectMigrated, GO, moversSeen, remember } from '../support/copying.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { claimOn, handMadeClass, release, volumeCalled } from '../support/hand-made.ts';
import { classes, ids, killed, refused, succeeds } from '../support/shorthand.ts';

const INSPECTOR_CREATED = /^POST \S+\/pods\b.*-inspector"/;
const annotated = (annotations) => (set) => (set.spec.volumeClaimTemplates[0].metadata.annotations = annotations);
const share = (world, folder) => ({ server: 'nfs.example.test', path: `/${world.namespace}/${folder}` });

async function plant(world, backing, file) {
  const place = path.join(await world.files(backing), file);
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.writeFileSync(place, 'only copy');
  return place;
}

/** Leaves a staging claim on a provisioned folder that has someone's file in it, and returns that file. */
async function diedBeforeInspecting(world) {
  const storageClass = await world.storageClass(
    { pathPattern: '{namespace}/archive' },
    { volumeBindingMode: 'Immediate' },
  );
  const file = await plant(
    world,
    { nfs: { server: 'nfs.example.test', path: `/export/${world.namespace}/archive` } },
    'photo',
  );
  await world.statefulSet({ replicas: 1 });
  await killed(world, `migrate db --to-class ${storageClass} ${GO}`, 'before', INSPECTOR_CREATED);
  return file;
}

async function expectSpared(world, name) {
  const { metadata, spec } = await volumeCalled(world, name);
  expect([spec.persistentVolumeReclaimPolicy, metadata.labels?.['sts-storage/kept']]).toEqual(['Retain', undefined]);
}

test('a new volume that holds files is not written to, nor ever deleted', { tags: 'real-nodes' }, async ({ world }) => {
  const { a1 } = await world.nodes();
  const storageClass = await handMadeClass(world);
  const dirty = await world.handMadeVolume({ node: a1, local: { path: `/mnt/${world.namespace}` } });
  await claimOn(world, 'archive', dirty);
  await world.shell('mkdir /archive/invoices; echo only-copy >/archive/invoices/2024', { claims: ['archive'] });
  await release(world, 'archive', dirty);
  await world.statefulSet({ on: [a1] });
  const before = await remember(world);

  const result = await world.run(`migrate db --to-class ${storageClass} ${GO}`);
  expectFinding(result, 1, 'volume-not-empty', new RegExp(`${dirty}.*it holds invoices`));
  expect((await world.run(`resume db --accept volume-not-empty ${GO}`)).code).toBe(2);
  expectFinding(await world.run(`rollback db ${GO}`), 0, 'volume-spared');
  expect((await succeeds(world, 'cleanup db --yes --confirm db')).json.outcome).toBe('unchanged');

  await expectSpared(world, dirty);
  await before.expectNeverStopped();
  await world.expectNothingLeft();
  await release(world, undefined, dirty);
  await claimOn(world, 'archive', dirty);
  expect(await world.shell('cat /archive/invoices/2024', { claims: ['archive'] })).toBe('only-copy\n');
});

test('once its owner has emptied it, the same volume is used', async ({ world }) => {
  const storageClass = await handMadeClass(world);
  const nfs = share(world, 'spare');
  const volume = await world.handMadeVolume({ nfs });
  const file = await plant(world, { nfs }, 'lost+found/#1234');
  await world.statefulSet({ replicas: 1 });

  expectFinding(await world.run(`migrate db --to-class ${storageClass} ${GO}`), 1, 'volume-not-empty', /#1234/);
  fs.rmSync(file);
  expectDone(await world.run(`resume db ${GO}`));

  await expectMigrated(world, storageClass);
  expect((await volumeCalled(world, volume)).metadata.annotations).not.toHaveProperty(['sts-storage/spared']);
});

test('a block device with a signature is not written to', async ({ world }) => {
  const { a1 } = await world.nodes();
  const storageClass = await handMadeClass(world);
  const local = { path: `/dev/${world.namespace}` };
  await world.handMadeVolume({ node: a1, local, volumeMode: 'Block' });
  const device = await world.files({ local }, a1);
  fs.mkdirSync(path.dirname(device), { recursive: true });
  fs.writeFileSync(device, 'XFSB');
  fs.truncateSync(device, 64 * 2 ** 20);
  await world.statefulSet({ on: [a1], claim: { volumeMode: 'Block' } });

  expectFinding(await world.run(`migrate db --to-class ${storageClass} ${GO}`), 1, 'volume-not-empty', /XFS/);
  expect(fs.readFileSync(device).subarray(0, 5).toString()).toBe('XFSB\0');
});

test.for(['rollback', 'abandon', 'abandon without a journal'])(
  '%s spares a provisioned folder that nobody has looked into yet',
  async (wayOut, { world }) => {
    const file = await diedBeforeInspecting(world);
    const staging = (await world.claims()).find(({ metadata }) => metadata.name.endsWith('-new'));
    if (wayOut.endsWith('journal')) await world.api.delete(world.path('configmaps', 'sts-storage-db'));

    expectFinding(await world.run(`${wayOut.split(' ')[0]} db --yes -o json`), 0, 'volume-spared');

    await expectSpared(world, staging.spec.volumeName);
    expect(fs.existsSync(file)).toBe(true);
  },
);

test('a disk that was made for the copy goes with it, even uninspected', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await killed(world, `migrate db --to-class immediate ${GO}`, 'before', INSPECTOR_CREATED);

  expect(ids((await succeeds(world, 'rollback db --yes')).json)).not.toContain('volume-spared');
  await until('the disk to go', async () => (await world.volumes()).length === 1);
});

test("the staging claim has the user's annotations, so a class finds its folder", async ({ world }) => {
  const annotations = {
    'nfs.io/storage-path': 'db',
    'argocd.argoproj.io/tracking-id': 'app:/PersistentVolumeClaim:x/y',
    'kustomize.toolkit.fluxcd.io/checksum': '1',
  };
  await world.statefulSet({ replicas: 1, edit: annotated(annotations) });

  expectDone(await world.run(`migrate db --to-class subdir ${GO}`));

  expect((await world.volume('data-db-0')).spec.nfs.path).toBe(`/export/${world.namespace}/db`);
  const staging = world.watcher.changes.find(({ name, object }) => name.endsWith('-new') && object).object;
  expect(staging.metadata.annotations).toEqual({ 'nfs.io/storage-path': 'db', 'sts-storage/claim': 'data-db-0' });
  await expectMigrated(world, 'subdir');
});

test.for([
  [
    'the old volume',
    { class: 'subdir', edit: annotated({ 'nfs.io/storage-path': 'db' }) },
    'resize db --size 128Mi --allow-copy',
    'data-db-0',
  ],
  ["the folder above a neighbour's", {}, 'migrate db --to-class subdir', 'uploads'],
])(
  'a class whose new volume is %s is stopped, and a rollback deletes nothing',
  async ([, set, command, victim], { world }) => {
    const spec = {
      accessModes: ['ReadWriteMany'],
      storageClassName: 'subdir',
      resources: { requests: { storage: '64Mi' } },
    };
    const metadata = { name: 'uploads', annotations: { 'nfs.io/storage-path': 'uploads' } };
    await world.api.create(world.path('persistentvolumeclaims'), { metadata, spec });
    await world.shell('echo only-copy >/uploads/photo', { claims: ['uploads'] });
    await world.statefulSet({ replicas: 1, ...set });
    const before = await remember(world);

    expectFinding(
      await world.run(`${command} ${GO}`),
      1,
      'volume-overlap',
      new RegExp(`shares its storage with .*${victim}`),
    );
    expectFinding(await world.run(`rollback db ${GO}`), 0, 'volume-spared');

    expect(await world.shell('cat /uploads/photo', { claims: ['uploads'] })).toBe('only-copy\n');
    await before.expectNeverStopped();
    expect(moversSeen(world, 'source')).toEqual([]);
  },
);

test('two replicas whose new volumes are one folder are stopped before either goes down', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true, edit: annotated({ 'nfs.io/storage-path': 'db' }) });

  expectFinding(await world.run(`migrate db --to-class subdir --parallel 1 ${GO}`), 1, 'volume-overlap');
  expectDone(await world.run(`rollback db ${GO}`));

  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test.for([
  ['an equal path', (world) => [{ nfs: share(world, 'a') }, { nfs: share(world, 'a/') }]],
  ['nested paths', (world) => [{ nfs: share(world, 'a') }, { nfs: share(world, 'a/b'), storageClassName: 'other' }]],
  ['an equal handle', (world) => Array(2).fill({ csi: { driver: 'disk.lab.test', volumeHandle: world.namespace } })],
])('hand-made volumes with %s are refused', async ([, specsOf], { world }) => {
  const storageClass = await handMadeClass(world);
  const names = [];
  for (const spec of specsOf(world)) names.push(await world.handMadeVolume(spec));
  await world.statefulSet({ replicas: 1 });

  for (const strategy of ['copy', 'rebuild --confirm db']) {
    const { message } = await refused(
      world,
      `migrate db --to-class ${storageClass} --strategy ${strategy}`,
      'volume-overlap',
    );
    for (const name of names) expect(message).toContain(name);
  }
});

test("a copy of a volume that is also another claim's is refused, and cleanup leaves it", async ({ world }) => {
  await world.statefulSet({ replicas: 1, class: 'shared' });
  const old = await world.volume('data-db-0');
  const inner = await world.handMadeVolume({ nfs: { ...old.spec.nfs, path: `${old.spec.nfs.path}/exports` } });
  await claimOn(world, 'exports', inner);
  await world.shell('echo only-copy >/exports/report', { claims: ['exports'] });

  await refused(world, 'migrate db --to-class fast', 'storage-shared');
  expectDone(await world.run(`migrate db --to-class fast --accept storage-shared ${GO}`));
  expect((await refused(world, 'cleanup db --confirm db', 'volume-overlap')).message).toContain(inner);

  expect(await world.shell('cat /exports/report', { claims: ['exports'] })).toBe('only-copy\n');
});

test('a rebuild onto volumes that exist already is refused', async ({ world }) => {
  const storageClass = await handMadeClass(world);
  const spare = await world.handMadeVolume({ nfs: share(world, 'spare') });
  await world.statefulSet({ parallel: true });
  await until(
    'the volume to be offered',
    async () => (await world.api.get(pathOf('persistentvolumes', undefined, spare))).status.phase === 'Available',
  );

  const command = `migrate db --to-class ${storageClass} --strategy rebuild --replica 0 --confirm db`;
  expect((await refused(world, command, 'rebuild-uninspected')).message).toContain(spare);
});

test('a prepared copy that a neighbour has moved into is inspected again, even once the overlap is gone', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, 'migrate db --to-class shared --prepare --yes');
  const { nfs } = (await world.volumes()).find(({ spec }) => spec.nfs).spec;
  const inner = await world.handMadeVolume({ nfs: { ...nfs, path: `${nfs.path}/theirs` } });

  await killed(world, `resume db ${GO}`, 'after', /^DELETE \S+-source/);
  await until('the movers to go', async () => (await world.api.list(world.path('pods'))).length === 1);
  const file = await plant(world, { nfs }, 'theirs/photo');
  await world.api.delete(pathOf('persistentvolumes', undefined, inner));
  await until('that volume to go', async () => !(await world.api.find(pathOf('persistentvolumes', undefined, inner))));

  expectFinding(await world.run(`resume db ${GO}`), 1, 'volume-not-empty');
  expect(fs.existsSync(file)).toBe(true);
});

test('a volume that a format 1 journal names, and no mover has written to, is inspected', async ({ world }) => {
  const file = await diedBeforeInspecting(world);
  const path = world.path('configmaps', 'sts-storage-db');
  const journal = JSON.parse((await world.api.get(path)).data['journal.json']);
  const { swaps } = journal.operation.replicas['db-0'];
  swaps['data-db-0'].newVolume = (await world.volumes()).find(({ spec }) => spec.nfs).metadata.name;
  journal.operation.replicas['db-0'] = { stage: 'pending', swaps };
  await world.api.patch(path, { data: { 'journal.json': JSON.stringify({ ...journal, version: 1 }) } });

  expectFinding(await world.run(`resume db ${GO}`), 1, 'volume-not-empty');
  expectFinding(await world.run(`rollback db ${GO}`), 0, 'volume-spared');
  expect(fs.existsSync(file)).toBe(true);
});

test("a rebuild stops after the first replica if that has started on another's storage", async ({ world }) => {
  await world.statefulSet({ parallel: true });
  await world.handMadeVolume({ nfs: { server: 'nfs.example.test', path: `/export/${world.namespace}/uploads` } });
  world.watcher.waive('writes-kept');
  const rebuild = '--strategy rebuild --accept ready-means-synced --accept immediate-binding --confirm db';

  expectFinding(await world.run(`migrate db --to-class subdir ${rebuild} ${GO}`), 1, 'volume-overlap');
  expect(await classes(world)).toEqual(['standard', 'standard', 'subdir']);

  expectDone(await world.run(`rollback db --discard-writes --confirm db ${GO}`));
  expect(await classes(world)).toEqual(Array(3).fill('standard'));
});
