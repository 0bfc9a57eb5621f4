import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { expect, test, until } from '../support/fixture.ts';
import { claimFor } from '../support/ledger-app.ts';
import { detach, ends } from '../support/runner.ts';
import {
  AGREED,
  atPhase,
  capacities,
  classes,
  ids,
  killed,
  paste,
  podUids,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';
import { createResource } from './fixtures/owners/resources.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const EXISTING_CLAIM = { replicas: 1, claimName: 'pgdata' };
const TWO_ZONES = { a1: { zone: 'zone-a' }, b1: { zone: 'zone-b' } };
const AT_DELETE = /^DELETE \S+\/persistentvolumeclaims\/pgdata[? ]/;
const AT_CREATE = /^POST \S+\/persistentvolumeclaims\b.*"name":"pgdata"/;

const mountOf = (claimName) => ({ name: 'files', persistentVolumeClaim: { claimName } });
const nodeOf = async (world) => (await world.pod('db-0')).spec.nodeName;

async function expectAtRest(world, wanted) {
  await world.ready();
  expect(await classes(world)).toEqual(wanted);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
}

/** Two replicas on one node, with a claim template, that also share the claim `uploads` as their volume `files`. */
async function sharing(world, options = {}) {
  const nodes = await world.nodes(TWO_ZONES);
  await world.api.create(world.path('persistentvolumeclaims'), claimFor('uploads', options));
  await world.statefulSet({
    on: [nodes.a1, nodes.a1],
    parallel: true,
    pod: { volumes: [mountOf('uploads')] },
    edit: ({ spec }) => void spec.template.spec.containers[0].volumeMounts.push({ name: 'files', mountPath: '/files' }),
  });
  return nodes;
}

const editTemplate = (world, volumes) =>
  world.api.patch(world.path('statefulsets', 'db'), {
    spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template: { spec: { volumes } } },
  });

async function editJournal(world, edit) {
  const where = world.path('configmaps', 'sts-storage-db');
  const { data } = await world.api.get(where);
  await world.api.patch(where, { data: { 'journal.json': edit(data['journal.json']) } });
}

describe('a claim that one replica mounts by name', () => {
  test('is shown, grown, migrated, rolled back and cleaned up', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    const { uid } = (await world.set()).metadata;
    const { stdout } = await world.run('status db');
    expect(stdout).toContain('volume data: PVC pgdata, mounted by name');
    expect(stdout).toMatch(/db-0 +ready .* pgdata +standard +64Mi/);
    expect((await world.run('status')).stdout).toMatch(/db +1\/1 +standard +64Mi/);

    const pods = await podUids(world);
    const grown = await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    expect([await capacities(world), await podUids(world)]).toEqual([['128Mi'], pods]);
    expect(grown.json.next[0].why).toMatch(/chart that creates the PVC pgdata, put size 128Mi/);

    const { json } = await succeeds(world, MIGRATE);
    expect(json.plan).toMatchObject({ namedClaims: ['pgdata'], templates: [] });
    expect(json.next[0].why).toMatch(/put StorageClass fast .* a forced apply would delete the PVC/);
    await expectAtRest(world, ['fast']);
    const found = ids((await succeeds(world, 'status db')).json);
    expect(found.filter((id) => id !== 'usage-unknown')).toEqual(['kept-volumes']);

    await succeeds(world, `rollback db ${AGREED}`);
    await expectAtRest(world, ['standard']);
    await succeeds(world, 'cleanup db --yes --confirm db');
    expect((await world.volumes()).map(({ metadata }) => metadata.name)).toEqual([await volumeNameOf(world, 'pgdata')]);
    expect((await world.set()).metadata.uid).toBe(uid);
    await world.expectNoWriteLost();
  });

  test('is read from a saved file', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    const { stdout: input } = await world.exec('kubectl get statefulsets,pods,pvc -o yaml');
    const [set] = (await succeeds(world, 'status db -f -', { input })).json.statefulSets;
    expect(set.namedClaims).toEqual([{ name: 'data', claim: 'pgdata' }]);
    expect(set.replicas[0].volumes).toMatchObject([{ template: 'data', claim: 'pgdata', size: '64Mi' }]);
  });

  test('follows a relocation by a copy, and an evacuation by a snapshot', async ({ world }) => {
    const { a1, b1 } = await world.nodes(TWO_ZONES);
    await world.statefulSet({ ...EXISTING_CLAIM, on: [a1] });
    expect((await refused(world, 'relocate db --to-zone zone-b', 'volume-zone')).fix).toContain('--allow-copy');

    await succeeds(world, `relocate db --to-zone zone-b --allow-copy ${AGREED}`);
    expect(await nodeOf(world)).toBe(b1);
    await succeeds(world, `evacuate --from-node ${b1} --strategy snapshot ${AGREED}`);
    expect(await nodeOf(world)).toBe(a1);
    world.cordoned.add(b1);
    await expectAtRest(world, ['standard']);
  });

  test('is never emptied by a rebuild', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await refused(world, 'migrate db --to-class fast --strategy rebuild --accept ready-means-synced', 'rebuild-peers');
  });

  test('is migrated by a runner, as one of a fleet', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await detach(world, `migrate -l app=db --to-class fast ${AGREED}`);
    await ends(world, 0);
    await expectAtRest(world, ['fast']);
  });

  test('grows with a restart, shrinks, and returns to its old volume', async ({ world }) => {
    await world.statefulSet({ ...EXISTING_CLAIM, class: 'offline' });
    await succeeds(world, `resize db --size 128Mi --allow-restart ${AGREED}`);
    const old = await volumeNameOf(world, 'pgdata');
    await succeeds(world, `resize db --size 32Mi --allow-shrink --snapshot-first ${AGREED}`);
    expect(await capacities(world)).toEqual(['32Mi']);
    await world.expectNoWriteLost();

    world.watcher.waive('writes-kept');
    await succeeds(world, `rollback db --discard-writes --confirm db ${AGREED}`);
    expect([await volumeNameOf(world, 'pgdata'), await capacities(world)]).toEqual([old, ['128Mi']]);
  });

  test('is migrated at a scale of zero, and is no leftover', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await world.api.patch(world.path('persistentvolumeclaims', 'pgdata'), { metadata: { labels: { app: 'db' } } });
    await world.scale(0);
    await succeeds(world, MIGRATE);
    const { json } = await succeeds(world, 'cleanup db --leftovers --accept scaled-to-zero --yes --confirm db');
    expect([json.outcome, (await world.volumes()).length]).toEqual(['unchanged', 2]);
    await world.scale(1);
    await expectAtRest(world, ['fast']);
  });

  test('changes beside a claim template only if --volume names it', async ({ world }) => {
    await world.statefulSet({ replicas: 1, volumes: { data: {}, wal: { claimName: 'pgwal' } } });
    const { json } = await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    expect(json.findings.find(({ id }) => id === 'named-claim').fix).toContain('--volume wal');
    expect(await capacities(world)).toEqual(['128Mi', '64Mi']);

    const { code, output } = await world.run(`${MIGRATE} --volume pgwal`);
    expect([code, output]).toEqual([2, expect.stringMatching(/pod's\s+volume,\s+which\s+is\s+wal/)]);
    await succeeds(world, `${MIGRATE} --volume wal --volume data`);
    await expectAtRest(world, ['fast', 'fast']);
  });

  test('is not replaced while Flux would make it anew', async ({ world }) => {
    const kind = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', plural: 'kustomizations' };
    await createResource(world, kind, 'apps', { spec: {} });
    await world.statefulSet(EXISTING_CLAIM);
    const labels = { 'kustomize.toolkit.fluxcd.io/name': 'apps' };
    await world.api.patch(world.path('persistentvolumeclaims', 'pgdata'), { metadata: { labels } });

    const { message } = await refused(world, 'migrate db --to-class fast', 'gitops-self-heal');
    expect(message).toContain('pgdata');
    const { json } = await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    expect(json.next[0].why).toContain('Flux Kustomization');
  });
});

describe('a migration of a named claim that dies', () => {
  test.for([
    ['resume', 'fast'],
    ['abandon', 'standard'],
  ])('in the swap is ended by %s, although its manifest was applied again', async ([command, wanted], { world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await killed(world, MIGRATE, 'before', AT_CREATE);
    await until('pgdata to go', async () => !(await world.api.find(world.path('persistentvolumeclaims', 'pgdata'))));
    await world.api.create(world.path('persistentvolumeclaims'), claimFor('pgdata', { class: 'immediate' }));

    await succeeds(world, `${command} db --yes`);
    await expectAtRest(world, [wanted]);
  });

  test.for([
    ['after', AT_DELETE],
    ['before', AT_CREATE],
    ['after', AT_CREATE],
  ])('%s %s is salvaged with no journal', async ([moment, match], { world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await killed(world, MIGRATE, moment, match);
    await world.api.delete(world.path('configmaps', 'sts-storage-db'));

    await succeeds(world, 'abandon db --yes');
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test('stops no replica once the template names another claim, and can be given up', async ({ world }) => {
    const { spec } = await world.statefulSet(EXISTING_CLAIM);
    await succeeds(world, `${MIGRATE} --prepare`);
    const pods = await podUids(world);
    const { volumes } = spec.template.spec;
    await editTemplate(world, JSON.parse(JSON.stringify(volumes).replace('pgdata', 'another')));

    const { code, json } = await world.run(`resume db ${AGREED} -o json`);
    expect([code, json.failure.id]).toEqual([1, 'claim-changed']);
    await succeeds(world, 'abandon db --yes');
    expect(await podUids(world)).toEqual(pods);
    await editTemplate(world, volumes);
    await expectAtRest(world, ['standard']);
  });

  test("leaves alone a neighbour's claim that someone has written into the journal", async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    await world.api.create(world.path('persistentvolumeclaims'), claimFor('theirs'));
    await world.shell('echo precious >/theirs/file', { claims: ['theirs'] });
    await killed(world, MIGRATE, 'after', atPhase('fencing'));
    const [ours, theirs] = [await volumeNameOf(world, 'pgdata'), await world.claim('theirs')];
    await editJournal(world, (text) => {
      const journal = JSON.parse(text.replaceAll('pgdata', 'theirs').replaceAll(ours, theirs.spec.volumeName));
      journal.operation.replicas['db-0'].swaps.theirs.newVolume = undefined;
      return JSON.stringify(journal);
    });

    const { code, json } = await world.run(`resume db ${AGREED} -o json`);
    expect([code, json.failure.id]).toEqual([3, 'journal-corrupt']);
    await paste(world, `${json.failure.fix} --yes`);
    expect(await world.claim('theirs')).toEqual(theirs);
    expect(fs.readFileSync(path.join(await world.files('theirs'), 'file'), 'utf8')).toBe('precious\n');
    await expectAtRest(world, ['standard', 'standard']);
  });
});

describe('a named claim that is shared', () => {
  test('by replicas grows once, is never copied, and lets the other volumes change', async ({ world }) => {
    await sharing(world);
    const { json } = await succeeds(world, `resize db --size +64Mi --volume files ${AGREED}`);
    expect(
      json.plan.replicas.flatMap(({ volumes }) => volumes).filter(({ claim }) => claim === 'uploads'),
    ).toHaveLength(1);
    expect(await capacities(world)).toEqual(['64Mi', '64Mi', '128Mi']);

    for (const command of [
      'migrate db --to-class fast',
      'migrate db --to-class fast --replica 1',
      'migrate db --to-class fast --strategy snapshot',
      'migrate db --to-class fast --strategy rebuild',
      'migrate db --access-mode ReadWriteOncePod',
      'resize db --size 32Mi --allow-shrink',
    ]) {
      const { message } = await refused(world, `${command} --volume files`, 'claim-shared');
      expect(message).toContain('The 2 replicas of db share uploads');
    }
    const { message } = await refused(world, 'relocate db --to-zone zone-b --allow-copy', 'shared-volume');
    expect(message).toContain('uploads');

    await succeeds(world, MIGRATE);
    await expectAtRest(world, ['fast', 'fast', 'standard']);
  });

  test('by replicas stops none of them for a disk that grows only while detached', async ({ world }) => {
    await sharing(world, { class: 'offline' });
    const pods = await podUids(world);
    const resize = `resize db --size 128Mi --volume files --allow-restart ${AGREED}`;
    const { code, json } = await world.run(`${resize} -o json`);
    expect([code, json.failure.id, await podUids(world)]).toEqual([1, 'shared-in-use', pods]);

    await world.scale(1);
    await succeeds(world, resize);
    expect((await world.claim('uploads')).status.capacity.storage).toBe('128Mi');
  });

  test('with a CronJob grows, and is copied only once that is suspended', async ({ world }) => {
    await world.statefulSet(EXISTING_CLAIM);
    const spec = {
      restartPolicy: 'Never',
      containers: [{ name: 'dump', image: 'busybox' }],
      volumes: [mountOf('pgdata')],
    };
    const cronJob = (suspend) => ({
      ...{ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'backup' } },
      spec: { suspend, schedule: '0 0 29 2 *', jobTemplate: { spec: { template: { spec } } } },
    });
    const file = path.join(world.dir, 'backup.json');
    const apply = async (suspend) => {
      fs.writeFileSync(file, JSON.stringify(cronJob(suspend)));
      expect((await world.exec(['kubectl', 'apply', '-f', file])).code).toBe(0);
    };
    await apply(false);
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    expect((await refused(world, 'migrate db --to-class fast', 'claim-shared')).message).toContain('CronJob backup');

    await apply(true);
    expect(ids((await succeeds(world, MIGRATE)).json)).toContain('claim-shared');
    await expectAtRest(world, ['fast']);
  });

  test('with another StatefulSet is not copied', async ({ world }) => {
    const { a1 } = await world.nodes(TWO_ZONES);
    await world.statefulSet({ ...EXISTING_CLAIM, on: [a1] });
    await world.statefulSet({ name: 'reader', replicas: 1, pod: { volumes: [mountOf('pgdata')] } });
    const { message } = await refused(world, 'migrate db --to-class fast', 'claim-shared');
    expect(message).toContain('StatefulSet reader, pod reader-0');
    await refused(world, 'relocate db --to-zone zone-b --allow-copy', 'shared-volume');
  });

  test("with the StatefulSet whose leftover it is outlasts that one's cleanup", async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    await world.scale(1);
    await world.statefulSet({ name: 'heir', replicas: 0, pod: { volumes: [mountOf('data-db-1')] } });
    const { message } = await refused(world, 'cleanup db --leftovers --confirm db', 'volume-in-use');
    expect(message).toContain('StatefulSet heir mounts it by name');
  });

  test('by a replica that appears during the turn voids the copy', async ({ world }) => {
    await world.nodes({ a1: { zone: 'zone-a' } });
    await world.statefulSet({ ...EXISTING_CLAIM, parallel: true, onStart: '[ $HOSTNAME = db-0 ] || exec sleep 600' });
    const old = await volumeNameOf(world, 'pgdata');
    const via = await world.proxy();
    via.pause('before', atPhase('fencing'), async () => {
      await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } });
      await until('db-1 to be made', async () => (await world.pods()).length === 2);
    });
    const { code } = await world.run('migrate db --to-class fast --yes --settle 0s --timeout 15s', { via });
    expect([code, await volumeNameOf(world, 'pgdata')]).toEqual([1, old]);

    await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 1 } });
    await succeeds(world, `resume db ${AGREED}`);
    await expectAtRest(world, ['fast']);
  });
});
