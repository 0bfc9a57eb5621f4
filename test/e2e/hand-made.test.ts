// StatefulSets that are on volumes made by hand, or go to them.
import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { expectDone, expectFinding, expectMigrated, GO, moversSeen, remember } from '../support/copying.ts';
import { expect, test, until } from '../support/fixture.ts';
import { claimOn, expectGivenBack, freeVolume, handMadeClass, share, volumeCalled } from '../support/hand-made.ts';
import {
  capacities,
  ids,
  killed,
  refused,
  requests,
  succeeds,
  templateOf,
  volumeNameOf,
} from '../support/shorthand.ts';

const localDisk = (world, node, name) => ({ node, local: { path: `/mnt/${world.namespace}/${name}` } });
const finding = (json, id) => json.findings.find((each) => each.id === id);
const DISCARD = `rollback db --discard-writes --confirm db ${GO}`;

describe('the free volumes', () => {
  test('are counted before any change, and only those that fit', async ({ world }) => {
    const command = `migrate db --to-class ${await handMadeClass(world)}`;
    await freeVolume(world, share(world, 'good'));
    await freeVolume(world, { ...share(world, 'small'), capacity: { storage: '32Mi' } });
    await freeVolume(world, { ...share(world, 'read-only'), accessModes: ['ReadOnlyMany'] });
    await world.statefulSet({ replicas: 2, parallel: true });

    const { message, fix } = await refused(world, command, 'free-volumes');
    expect(message).toContain('needs 2 free PVs, and it has 1 that would fit (of 3 that are free)');
    expect(fix).toContain('Create 1 more PV of that StorageClass (at least 64Mi, ReadWriteOnce)');

    await freeVolume(world, share(world, 'another'));
    expectDone(await world.run(`${command} ${GO}`));
    await expectMigrated(world, world.namespace);
  });

  test('are counted across a fleet', async ({ world }) => {
    const command = `migrate -l tier=data --to-class ${await handMadeClass(world)}`;
    await freeVolume(world, share(world, 'only'));
    await Promise.all(['db', 'logs'].map((name) => world.statefulSet({ name, replicas: 1, labels: { tier: 'data' } })));

    expect((await refused(world, command, 'free-volumes')).statefulSet).toBe('logs');
  });

  test('are counted node by node, and a replica goes to where one is left', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    const command = `migrate db --to-class ${await handMadeClass(world)}`;
    await world.statefulSet({ on: [a1, a1], parallel: true });
    for (const node of [a1, a2]) await freeVolume(world, localDisk(world, node, 'disk'));

    expect((await refused(world, `${command} --to-node ${a1}`, 'no-room')).message).toContain('no Available PV');

    expectDone(await world.run(`${command} ${GO}`));
    expect((await world.pods()).map(({ spec }) => spec.nodeName).sort()).toEqual([a1, a2]);
    await expectMigrated(world, world.namespace);
  });
});

describe('a run that is undone', () => {
  const WIPER_CREATED = /^POST \S+\/pods\b.*-wiper"/;
  const LABELLED = /^PATCH \S+\/persistentvolumes\/.*"sts-storage\/returning":"/;
  const OFFERED = /^PATCH \S+\/persistentvolumes\/.*"sts-storage\/returning":null/;
  const SPARED = /^PATCH \S+\/persistentvolumes\/.*"sts-storage\/spared":"/;
  const STAGING_DELETED = /^DELETE \S+\/persistentvolumeclaims\/\S+-new/;

  async function prepared(world, spec = share(world, 'spare'), set = {}) {
    const volume = await freeVolume(world, spec);
    await world.statefulSet({ replicas: 1, ...set });
    const command = `migrate db --to-class ${await handMadeClass(world)}`;
    await succeeds(world, `${command} --prepare --yes`);
    return { volume, command, files: await world.files(await volumeCalled(world, volume)) };
  }

  test.for(['rollback', 'abandon'])(
    'by %s gives its volume back empty, for the next run',
    async (wayOut, { world }) => {
      const onStart = 'mkdir -p /data/sealed/deep; echo x >/data/sealed/deep/.file; chmod 500 /data/sealed/deep';
      const spec = { ...share(world, 'spare'), persistentVolumeReclaimPolicy: 'Delete' };
      const { volume, command, files } = await prepared(world, spec, {
        onStart: `[ -e /data/sealed ] || { ${onStart}; }`,
      });
      const before = await remember(world);
      expect(fs.readdirSync(files)).toContain('sealed');

      await succeeds(world, `${wayOut} db --yes`);

      await expectGivenBack(world, volume, 'Delete');
      await before.expectNeverStopped();
      await world.expectNothingLeft();
      expectDone(await world.run(`${command} ${GO}`));
      await expectMigrated(world, world.namespace);
    },
  );

  test('zeroes a block device that it took', async ({ world }) => {
    const { a1 } = await world.nodes();
    const local = { path: `/dev/${world.namespace}` };
    const device = await world.files({ local }, a1);
    fs.mkdirSync(path.dirname(device), { recursive: true });
    fs.writeFileSync(device, '');
    fs.truncateSync(device, 64 * 2 ** 20);
    const block = { volumeMode: 'Block' };
    const { volume } = await prepared(world, { node: a1, local, ...block }, { on: [a1], claim: block });
    expect(fs.readFileSync(device).some(Boolean)).toBe(true);

    await succeeds(world, 'rollback db --yes');

    await expectGivenBack(world, volume);
    await world.expectNoWriteLost();
  });

  test('gives back untouched a volume that nobody had looked into', async ({ world }) => {
    const volume = await freeVolume(world, share(world, 'theirs'));
    const file = path.join(await world.files(share(world, 'theirs')), 'photo');
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, 'only copy');
    await world.statefulSet({ replicas: 1 });
    await killed(world, `migrate db --to-class ${await handMadeClass(world)} ${GO}`, 'after', /^POST .*-inspector"/);
    await until('it to be taken', async () => (await volumeCalled(world, volume)).status.phase === 'Bound');

    await succeeds(world, 'rollback db --yes');

    await until('it to be free', async () => (await volumeCalled(world, volume)).status.phase === 'Available');
    expect([fs.readFileSync(file, 'utf8'), moversSeen(world, 'wiper')]).toEqual(['only copy', []]);
  });

  test.for([
    ['a wiper runs', WIPER_CREATED],
    ['the volume is labelled', LABELLED],
    ['the staging claim is deleted', STAGING_DELETED],
  ])('and killed once %s can still be finished forwards', async ([, write], { world }) => {
    const { volume, command } = await prepared(world);
    await killed(world, 'rollback db --yes', 'after', write);

    expectDone(await world.run(`${command} ${GO}`));

    await expectMigrated(world, world.namespace);
    expect((await world.volume('data-db-0')).metadata).toMatchObject({ name: volume });
    expect((await volumeCalled(world, volume)).metadata.labels ?? {}).toEqual({});
  });

  test("and killed at each of its writes still gives the volume back, and leaves its next user's files", async ({
    world,
  }) => {
    const { volume } = await prepared(world);
    const deaths = [
      ['before', WIPER_CREATED],
      ['after', WIPER_CREATED],
      ['before', LABELLED],
      ['after', LABELLED],
      ['before', STAGING_DELETED],
      ['after', STAGING_DELETED],
      ['before', OFFERED],
      ['after', OFFERED],
    ];
    for (const [moment, write] of deaths) await killed(world, 'rollback db --yes', moment, write);
    await expectGivenBack(world, volume);
    await claimOn(world, 'next', volume);
    await world.shell('echo only-copy >/next/photo', { claims: ['next'] });

    await succeeds(world, 'rollback db --yes');

    expect(await world.shell('cat /next/photo', { claims: ['next'] })).toBe('only-copy\n');
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test('leaves no label that would offer the volume with the next copy on it', async ({ world }) => {
    const { volume, command } = await prepared(world);
    await succeeds(world, 'rollback db --yes');
    await expectGivenBack(world, volume);
    const labels = { 'sts-storage/returning': 'Retain' };
    await world.api.patch(`/api/v1/persistentvolumes/${volume}`, { metadata: { labels } });
    for (const moment of ['before', 'after']) await killed(world, `${command} --prepare --yes`, moment, OFFERED);

    await succeeds(world, `${command} --prepare --yes`);

    expect((await volumeCalled(world, volume)).metadata.labels?.['sts-storage/returning']).toBeUndefined();
    expectDone(await world.run(`${command} ${GO}`));
    await expectMigrated(world, world.namespace);
  });

  test('wipes a path only on the node where it was inspected', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    const local = { path: `/mnt/${world.namespace}` };
    fs.mkdirSync(await world.files({ local }, a1), { recursive: true });
    const { volume } = await prepared(world, { node: a1, local }, { on: [a1] });
    const [{ key, values }] = (await volumeCalled(world, volume)).spec.nodeAffinity.required.nodeSelectorTerms[0]
      .matchExpressions;
    const relabel = (node, value) =>
      world.api.patch(`/api/v1/nodes/${node}`, { metadata: { labels: { [key]: value } } });
    await Promise.all([relabel(a1, 'renamed'), relabel(a2, values[0])]);

    expectFinding(await world.run(`rollback db ${GO}`), 0, 'volume-not-returned');

    expect(moversSeen(world, 'wiper')).toEqual([]);
  });

  test('wipes no volume of which the journal does not say that it was seen empty', async ({ world }) => {
    const { files } = await prepared(world);
    const journal = world.path('configmaps', 'sts-storage-db');
    const text = (await world.api.get(journal)).data['journal.json'];
    const unseen = JSON.stringify(JSON.parse(text, (key, value) => (key === 'emptyOn' ? undefined : value)));
    await world.api.patch(journal, { data: { 'journal.json': unseen } });
    await killed(world, 'rollback db --yes', 'before', STAGING_DELETED);

    await succeeds(world, 'rollback db --yes');

    expect([fs.readdirSync(files), moversSeen(world, 'wiper')]).toEqual([expect.arrayContaining(['ledger']), []]);
    await world.expectNothingLeft();
  });

  test('ends even if no wiper can run, and offers no volume with a copy on it', async ({ world }) => {
    const { volume, files } = await prepared(world);

    const result = await world.run(`rollback db --mover-image missing.test/image:1 ${GO}`);

    expectFinding(result, 0, 'volume-not-returned');
    await until('it to be released', async () => (await volumeCalled(world, volume)).status.phase === 'Released');
    expect(fs.readdirSync(files)).toContain('ledger');
    await world.expectNothingLeft();
  });

  test('and killed as it spares a volume that no wiper could empty still does not offer it', async ({ world }) => {
    const spec = { ...share(world, 'spare'), persistentVolumeReclaimPolicy: 'Delete' };
    const { volume, files } = await prepared(world, spec);
    const rollback = 'rollback db --mover-image missing.test/image:1 --yes';
    for (const moment of ['before', 'after']) await killed(world, rollback, moment, SPARED);

    await succeeds(world, rollback);

    await until('it to be released', async () => (await volumeCalled(world, volume)).status.phase === 'Released');
    expect((await volumeCalled(world, volume)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
    expect(fs.readdirSync(files)).toContain('ledger');
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test("wipes nothing that has come to be part of another's volume", async ({ world }) => {
    const { files } = await prepared(world);
    await world.handMadeVolume({ ...share(world, 'spare/theirs'), storageClassName: 'other' });

    expectFinding(await world.run(`rollback db ${GO}`), 0, 'volume-spared');

    expect([fs.readdirSync(files), moversSeen(world, 'wiper')]).toEqual([expect.arrayContaining(['ledger']), []]);
  });

  test("keeps the copy of a local disk whose node is down, since it may be all that's left", async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    const volume = await freeVolume(world, share(world, 'spare'));
    await world.statefulSet({ on: [a1], class: 'local' });
    await succeeds(world, `migrate db --to-class ${await handMadeClass(world)} --to-node ${a2} --prepare --yes`);
    const source = moversSeen(world, 'source')[0].metadata.name;
    await world.setNodeState(a1, 'not-ready');
    await world.api.delete(world.path('pods', source), { gracePeriodSeconds: 0 });

    expectFinding(await world.run('abandon db --yes -o json'), 0, 'copy-kept');

    expect(fs.readdirSync(await world.files(await volumeCalled(world, volume)))).toContain('ledger');
  });
});

describe('a template that picks its volumes', () => {
  const selectorOf = (world) => ({ matchLabels: { for: world.namespace } });

  test('by label loses the selector with them, says so, and gets it back from a rollback', async ({ world }) => {
    const selector = selectorOf(world);
    for (const folder of ['0', '1']) {
      await freeVolume(world, { ...share(world, folder), storageClassName: '', labels: selector.matchLabels });
    }
    const applied = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
    const edit = (set) => (set.metadata.annotations = applied);
    await world.statefulSet({ replicas: 2, parallel: true, class: '', claim: { selector }, edit });

    const { output } = await world.run('migrate db --to-class fast --dry-run');
    expect(output).toContain('data: no StorageClass → fast, no selector, 64Mi');
    const { json } = await succeeds(world, 'migrate db --to-class fast --yes --settle 0s');

    expect(json.next[0].why).toContain('StorageClass fast and no selector for "data"');
    expect(await templateOf(world)).not.toHaveProperty('selector');
    await world.scale(3);
    await expectMigrated(world, 'fast');

    await world.scale(2);
    expect((await refused(world, 'rollback db', 'no-copy-back')).fix).toContain('rollback db --discard-writes');
    world.watcher.waive('writes-kept');
    expectDone(await world.run(DISCARD));
    expect(await templateOf(world)).toMatchObject({ storageClassName: '', selector });
  });

  test('by name loses the name once its replica leaves that volume, even within the class', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    await handMadeClass(world);
    const volumeName = await freeVolume(world, localDisk(world, a1, 'disk'));
    await world.statefulSet({ replicas: 1, class: world.namespace, claim: { volumeName } });
    await freeVolume(world, localDisk(world, a2, 'disk'));

    expectDone(await world.run(`relocate db --to-node ${a2} --allow-copy ${GO}`));
    expect(await templateOf(world)).not.toHaveProperty('volumeName');
    await world.expectNoWriteLost();

    world.watcher.waive('writes-kept');
    expectDone(await world.run(DISCARD));
    expect([(await templateOf(world)).volumeName, await volumeNameOf(world, 'data-db-0')]).toEqual([
      volumeName,
      volumeName,
    ]);
  });

  test('by label is obeyed by a copy within the class', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    const selector = selectorOf(world);
    await handMadeClass(world);
    await freeVolume(world, { ...localDisk(world, a1, 'disk'), labels: selector.matchLabels });
    await world.statefulSet({ replicas: 1, class: world.namespace, claim: { selector } });
    await freeVolume(world, localDisk(world, a2, 'theirs'));
    const command = `relocate db --to-node ${a2} --allow-copy`;
    await refused(world, command, 'no-node');

    const larger = { capacity: { storage: '128Mi' }, labels: selector.matchLabels };
    const ours = await freeVolume(world, { ...localDisk(world, a2, 'ours'), ...larger });
    expectDone(await world.run(`${command} ${GO}`));

    expect([await volumeNameOf(world, 'data-db-0'), (await templateOf(world)).selector]).toEqual([ours, selector]);
    await world.expectNoWriteLost();
  });
});

test('the plan offers only an undo that will work', async ({ world }) => {
  const { a1 } = await world.nodes();
  await handMadeClass(world);
  await freeVolume(world, localDisk(world, a1, 'first'));
  await world.statefulSet({ replicas: 1, class: world.namespace });
  const undoLines = async () =>
    /^ *Undo [^]*?rollback db.*/m.exec((await world.run('migrate db --to-class fast --dry-run')).output)[0];

  expect(await undoLines()).toMatch(/drops later writes[^]*rollback db --discard-writes/);
  const { json } = await succeeds(world, 'migrate db --to-class fast --dry-run');
  expect([json.plan.undo, finding(json, 'no-copy-back').severity]).toEqual(['discard-writes', 'warning']);

  const spare = await freeVolume(world, localDisk(world, a1, 'second'));
  expect(await undoLines()).not.toContain('--discard-writes');
  expectDone(await world.run(`migrate db --to-class fast ${GO}`));
  expectDone(await world.run(`rollback db ${GO}`));
  expect(await volumeNameOf(world, 'data-db-0')).toBe(spare);
  await world.expectNoWriteLost();

  expectDone(await world.run(`migrate db --to-class fast ${GO}`));
  const { fix } = await refused(world, 'rollback db', 'no-copy-back');
  world.watcher.waive('writes-kept');
  const pasted = await world.exec(['sh', '-ec', `${fix.split('\n').at(-1)} --confirm db ${GO}`]);
  expect([pasted.code, await volumeNameOf(world, 'data-db-0')], pasted.output).toEqual([0, spare]);
});

test('a volume that claims to be far larger than its claim is pointed out, and --size is obeyed', async ({ world }) => {
  await freeVolume(world, { ...share(world, 'big'), capacity: { storage: '2Ti' } });
  await world.statefulSet({ replicas: 1, class: world.namespace });
  const plan = async (flags) => (await succeeds(world, `migrate db --to-class fast ${flags} --dry-run`)).json;

  expect(finding(await plan(''), 'volume-oversized').message).toContain('data-db-0 asks for 64Mi and would get 2Ti');
  for (const flags of ['--size 128Mi', '--size 128Mi --allow-shrink']) {
    const json = await plan(flags);
    expect([json.plan.replicas[0].volumes[0].to.size, ids(json).includes('volume-oversized')]).toEqual([
      '128Mi',
      false,
    ]);
  }

  expectDone(await world.run(`migrate db --to-class fast --size 128Mi --allow-shrink ${GO}`));
  expect([await capacities(world), (await templateOf(world)).resources.requests.storage]).toEqual([['128Mi'], '128Mi']);
  await expectMigrated(world, 'fast');

  world.watcher.waive('writes-kept');
  expectDone(await world.run(DISCARD));
  expect([await requests(world), await capacities(world)]).toEqual([['64Mi'], ['2Ti']]);
});

test("an evacuation counts on no copy of a neighbour's volume that every node reaches", async ({ world }) => {
  const { b1, b2 } = await world.nodes();
  const volumeName = await freeVolume(world, { ...share(world, 'neighbour'), storageClassName: '' });
  await world.statefulSet({ on: [b1], labels: { leaves: 'yes' } });
  await world.statefulSet({ name: 'neighbour', on: [b1], class: '', claim: { volumeName } });

  for (const flags of ['', '--allow-copy']) {
    const { json } = await succeeds(
      world,
      `evacuate -l leaves=yes --from-node ${b1} --to-node ${b2} ${flags} --dry-run`,
    );
    expect(ids(json)).not.toContain('displaced-pods');
  }
});

test('a class that is given by annotation is shown, of templates, claims and kept volumes', async ({ world }) => {
  const annotations = { 'volume.beta.kubernetes.io/storage-class': world.namespace };
  await world.createGlobal('persistentvolumes', {
    metadata: { name: world.namespace, annotations },
    spec: { ...share(world, 'old'), capacity: { storage: '64Mi' }, accessModes: ['ReadWriteOnce'] },
  });
  const edit = ({
    spec: {
      volumeClaimTemplates: [template],
    },
  }) => {
    template.metadata.annotations = annotations;
    delete template.spec.storageClassName;
  };
  await world.statefulSet({ replicas: 1, edit });

  const { output } = await world.run('status db');
  expect(output).toContain(`template data: 64Mi, ${world.namespace}`);
  expect(output).toMatch(new RegExp(`^db-0 .* ${world.namespace} `, 'm'));
  expect((await world.run('migrate db --to-class fast --yes --settle 0s')).output).toContain(
    `${world.namespace} → fast`,
  );
  expect((await world.run('status db')).output).toMatch(new RegExp(`data-db-0 +${world.namespace} +64Mi`));
});
