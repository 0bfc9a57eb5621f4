import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { FAIL_CREATION } from '../../scripts/sandbox/storage/driver-error.ts';
import { CLONED_AT } from '../../scripts/sandbox/storage/parameters.ts';
import { expectMigrated, moversSeen, remember } from '../support/copying.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { nodesOf } from '../support/placement.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  capacities,
  classes,
  ids,
  killed,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';
import { AT_SNAPSHOT, deleteSnapshot, snapshotClass, snapshotsIn } from '../support/snapshots.ts';
import { failCalls } from '../support/storage.ts';

const BY_SNAPSHOT = 'migrate db --to-class fast --strategy snapshot';
const MIGRATE = `${BY_SNAPSHOT} ${AGREED}`;
/** Never flushed, so on a real node it reaches the disk only with the unmount. */
const LAST_WORDS = 'head -c 2097152 /dev/urandom >/data/last; md5sum /data/last >/data/sum';

const inPod = (world, script) => world.shell(`ln -s /data-db-0 /data; ${script}`, { claims: ['data-db-0'] });

async function fails(world, command, id, options?) {
  const { code, json, output } = await world.run(`${command} -o json`, options);
  expect([code, json?.failure?.id], output).toEqual([1, id]);
  return json.failure;
}

const isDown = (via) => via.writes.some(({ path }) => path.includes('/eviction'));

/** Does something to the snapshot that is asked for once the replica is down. */
function atFinalSnapshot(via, moment, meanwhile) {
  via.pause(
    moment,
    ({ type, method, path }) => type === 'write' && isDown(via) && AT_SNAPSHOT.test(`${method} ${path}`),
    meanwhile,
  );
}

describe('--strategy snapshot', () => {
  test('moves each replica in turn with no mover, and rollback and cleanup follow', async ({ world }) => {
    await world.statefulSet({
      replicas: 2,
      volumes: { data: {}, logs: { claim: { volumeMode: 'Block' }, size: '16Mi' } },
    });
    const { json } = await succeeds(world, `${MIGRATE} --volume data,logs`);

    expect(json.plan.replicas[0].volumes[0]).toMatchObject({ action: 'snapshot', snapshotClass: 'instant' });
    expect(json.kept).toHaveLength(4);
    for (const { spec } of await world.claims())
      expect([spec.dataSource, spec.dataSourceRef]).toEqual([undefined, undefined]);
    await expectMigrated(world, 'fast');
    await until('the trial volumes to go', async () => (await world.volumes()).length === 8);

    await succeeds(world, `rollback db ${AGREED}`);
    await expectMigrated(world, 'standard');
    expect(moversSeen(world)).toEqual([]);
    expect((await succeeds(world, 'cleanup db --yes --confirm db')).json.deleted).toHaveLength(8);
    await world.expectNoWriteLost();
  });

  test(
    'takes a replica to another zone, with what it wrote as it stopped',
    { tags: 'real-nodes' },
    async ({ world }) => {
      const { a1, b1 } = await world.nodes();
      await world.statefulSet({
        on: [a1],
        onStop: LAST_WORDS,
        claim: { accessModes: ['ReadWriteOncePod'] },
        onStart: '[ ! -e /data/sum ] || md5sum -c /data/sum',
      });

      await succeeds(world, `relocate db --to-node ${b1} --strategy snapshot ${AGREED}`);

      expect(await nodesOf(world)).toEqual([b1]);
      await expectMigrated(world, 'standard');
      expect(await world.api.text(`${world.path('pods', 'db-0')}/log`)).toContain('/data/last: OK');
    },
  );

  test('evacuates a node', async ({ world }) => {
    const { a1, b1 } = await world.nodes({ a1: { zone: 'zone-a' }, b1: { zone: 'zone-b' } });
    await world.statefulSet({ on: [a1] });
    await succeeds(world, `evacuate --from-node ${a1} --strategy snapshot ${AGREED}`);
    expect(await nodesOf(world)).toEqual([b1]);
    await world.expectNoWriteLost();
  });

  test(
    "ends with a grown filesystem, though the class can't expand and the driver leaves it",
    { tags: 'real-nodes' },
    async ({ world }) => {
      const fixed = world.sandbox
        ? await world.storageClass({ limits: 'real', expansion: 'restart' }, { allowVolumeExpansion: false })
        : 'fixed';
      await world.statefulSet({ replicas: 1, class: fixed });

      await succeeds(world, `resize db --size 256Mi --strategy snapshot ${AGREED}`);

      expect(await capacities(world)).toEqual(['256Mi']);
      expect(Number(await inPod(world, "df -Pk /data/ | awk 'END { print $2 }'"))).toBeGreaterThan(200 * 1024);
      await world.expectNothingLeft();
    },
  );

  test('refuses another driver, a shrink, a class that is not there, and a cluster with no snapshots', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const other = await world.storageClass({}, { provisioner: 'other.example.test' });
    const fix = expect.stringContaining('--strategy copy');
    expect(await refused(world, `migrate db --to-class ${other} --strategy snapshot`, 'snapshot-driver')).toMatchObject(
      { fix },
    );
    expect(
      await refused(world, 'resize db --size 32Mi --allow-shrink --strategy snapshot', 'snapshot-shrink'),
    ).toMatchObject({ fix });
    expect((await refused(world, `${BY_SNAPSHOT} --snapshot-class instnt`, 'snapshot-class')).fix).toContain('instant');

    const via = await world.proxy();
    via.reject(({ path }) => path.includes('/snapshot.storage.k8s.io/'), 404, Infinity);
    const { code, json } = await world.run(`${MIGRATE} -o json`, { via });
    expect([code, json.findings.find(({ id }) => id === 'snapshot-api')]).toMatchObject([3, { fix }]);
    await succeeds(world, 'status db', { via });
    await succeeds(world, `migrate db --to-class fast ${AGREED}`, { via });
  });

  test('the plan names it where a copy would keep a replica down for long', async ({ world }) => {
    await world.statefulSet({ replicas: 1, size: '100Gi' });
    const advice = async (storageClass) =>
      (await succeeds(world, `migrate db --to-class ${storageClass} --dry-run`)).json.findings.find(
        ({ id }) => id === 'long-outage',
      ).fix;
    expect(await advice('fast')).toContain('--strategy snapshot');
    expect(await advice('fast --size 50Gi --allow-shrink')).not.toMatch(/snapshot|attributes-class/);
  });

  test('a snapshot or a restore that would fail does so before any replica stops', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { volume, expectNeverStopped } = await remember(world);
    await failCalls(world, volume, 'snapshot', 'ResourceExhausted: too many snapshots');
    expect((await fails(world, `${BY_SNAPSHOT} --yes --timeout 6s`, 'snapshot-failed')).clusterSaid).toContain(
      'too many',
    );
    await succeeds(world, 'abandon db --yes');
    await world.expectNothingLeft();

    await failCalls(world, volume, 'snapshot', null);
    await fails(
      world,
      'migrate db --to-class capped --size 5Gi --strategy snapshot --yes --timeout 6s',
      'provisioning-failed',
    );
    await succeeds(world, `rollback db ${AGREED}`);
    await expectNeverStopped();
    await world.expectNothingLeft();
  });

  test('a free volume that the binder hands out in place of a restore is never swapped in', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { expectNeverStopped } = await remember(world);
    const storageClassName = await world.storageClass({}, { volumeBindingMode: 'Immediate' });
    const csi = { driver: 'disk.lab.test', volumeHandle: `${world.namespace}-free` };
    const name = await world.handMadeVolume({ csi, storageClassName, persistentVolumeReclaimPolicy: 'Delete' });

    await fails(world, `migrate db --to-class ${storageClassName} --strategy snapshot ${AGREED}`, 'restore-unusable');
    await succeeds(world, 'abandon db --yes');

    await expectNeverStopped();
    expect((await world.api.get(pathOf('persistentvolumes', undefined, name))).spec.persistentVolumeReclaimPolicy).toBe(
      'Retain',
    );
  });

  test('a final snapshot that fails brings the replica back, and resume takes a new one', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { volume, expectOnOldVolume } = await remember(world);
    const via = await world.proxy();
    via.pause('before', AT_EVICTION, () => failCalls(world, volume, 'snapshot', 'Internal: the provider is unwell'));

    await fails(world, `${BY_SNAPSHOT} --yes --settle 0s --timeout 20s`, 'snapshot-failed', { via });
    await expectOnOldVolume();

    await failCalls(world, volume, 'snapshot', null);
    await succeeds(world, `resume db ${AGREED}`);
    await expectMigrated(world, 'fast');
  });

  test('one that is deleted does too', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { expectOnOldVolume } = await remember(world);
    const via = await world.proxy();
    atFinalSnapshot(via, 'after', ({ body }) => deleteSnapshot(world, JSON.parse(body)));

    expect((await fails(world, MIGRATE, 'snapshot-failed', { via })).message).toContain('Someone has deleted');

    await expectOnOldVolume();
    await succeeds(world, 'abandon db --yes');
    await world.expectNothingLeft();
  });

  test('the estimate goes by an incremental snapshot, and --max-downtime caps one that is slower', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const { expectNeverStopped, expectOnOldVolume } = await remember(world);
    const name = await snapshotClass(world, { fullSeconds: '9', incrementalSeconds: '1' });
    const early = await succeeds(world, `${MIGRATE} --snapshot-class ${name} --max-downtime 5s`);
    expect([early.json.outcome, early.json.replicas[0].expectedDowntimeSeconds.high < 11.5 + 1.5 * 9]).toEqual([
      'waiting',
      true,
    ]);
    await expectNeverStopped();

    const via = await world.proxy();
    const slowly = { parameters: { incrementalSeconds: '600' } };
    via.pause('before', AT_EVICTION, () => world.api.patch(pathOf('volumesnapshotclasses', undefined, name), slowly));
    const { json } = await succeeds(world, `resume db --max-downtime 30s ${AGREED}`, { via });

    expect([json.outcome, json.next[0].why]).toEqual([
      'waiting',
      expect.stringMatching(/went back to its old volume.*snapshot/),
    ]);
    await expectOnOldVolume();
    await succeeds(world, `rollback db ${AGREED}`);
    await world.expectNothingLeft();
  });

  test('a restore that is bound before it has its data is waited for before the commit point', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const cloning = await world.storageClass({ cloneSeconds: '600' });
    const running = world.start(`migrate db --to-class ${cloning} --strategy snapshot ${AGREED}`);

    // First the trial, and then the real one.
    for (const isStopped of [false, true]) {
      await until('the run to wait for a clone', () => {
        const [before, after = ''] = running.output.split('db-0: down');
        return /to attach[^]*not ready for workloads/.test(isStopped ? after : before);
      });
      const { metadata } = await world.pod('db-0');
      expect([await volumeNameOf(world, 'data-db-0'), Boolean(metadata.deletionTimestamp)]).toEqual([old, isStopped]);
      const staging = (await world.claims()).find((claim) => claim.metadata.name.endsWith('-new'));
      await world.api.patch(pathOf('persistentvolumes', undefined, staging.spec.volumeName), {
        metadata: { annotations: { [CLONED_AT]: null } },
      });
    }

    expect((await running.result).code, running.output).toBe(0);
    await expectMigrated(world, cloning);
  });

  test('a restore is tried again after the provisioner has had no room for it', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const full = await world.storageClass();
    const answer = (value) =>
      world.api.patch(pathOf('storageclasses', undefined, full), {
        metadata: { annotations: { [FAIL_CREATION]: value } },
      });
    await answer('ResourceExhausted: the pool is full');
    const via = await world.proxy();
    const again = via.pause('before', /^PATCH \S+-new\b.*selected-node/, () => answer(null));

    await succeeds(world, `migrate db --to-class ${full} --strategy snapshot --prepare ${AGREED}`, { via });

    expect(again.fired).toBe(true);
  });

  test('a snapshot that a dead process took is not restored, since a pod may have written after it', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    await killed(world, MIGRATE, 'before', /^PUT \S+\/configmaps\/.*fencing/);
    await world.shell('echo late >/data-db-0/late', { claims: ['data-db-0'] });

    await succeeds(world, `resume db ${AGREED}`);

    expect(await inPod(world, 'cat /data/late')).toBe('late\n');
    await expectMigrated(world, 'fast');
  });

  test('nor is one that a pod wrote after, though that pod is gone before the restore ends', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const via = await world.proxy();
    const isRestore = ({ type, method, path }) =>
      type === 'write' && method === 'POST' && /persistentvolumeclaims\b/.test(path);
    via.pause(
      'before',
      (request) => isDown(via) && isRestore(request),
      () => world.shell('echo late >/data-db-0/late', { claims: ['data-db-0'] }),
    );

    await succeeds(world, MIGRATE, { via });

    expect(await inPod(world, 'cat /data/late')).toBe('late\n');
    await expectMigrated(world, 'fast');
  });

  test('a disk that was grown while prepared, and rounded up, is restored at its real size', async ({ world }) => {
    const rounding = { roundTo: '64Mi' };
    const [from, to] = [await world.storageClass(rounding), await world.storageClass(rounding)];
    await world.statefulSet({ replicas: 1, class: from });
    await succeeds(world, `migrate db --to-class ${to} --strategy snapshot --prepare ${AGREED}`);
    await succeeds(world, `resize db --size 80Mi --claims-only ${AGREED}`);
    await succeeds(world, `resume db ${AGREED}`);
    expect(await capacities(world)).toEqual(['128Mi']);
    await expectMigrated(world, to);
  });

  test('a class that picks a zone by itself stops the run before any replica', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { expectNeverStopped } = await remember(world);
    await fails(world, `migrate db --to-class immediate --strategy snapshot ${AGREED}`, 'volume-unreachable');
    await expectNeverStopped();
  });

  test('abandon with no journal brings the replica back, and removes the snapshots', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await killed(world, MIGRATE, 'before', AT_NEW_CLAIM_CREATE);
    await world.api.delete(world.path('configmaps', 'sts-storage-db'));
    await succeeds(world, 'abandon db --yes');
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });
});

describe('--snapshot-first', () => {
  const GROW = `resize db --size 128Mi --snapshot-first ${AGREED}`;
  const CLEANUP = 'cleanup db --yes --confirm db';

  test('nothing changes until each is ready; status lists them, and only cleanup deletes them', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true, probe: true });
    const name = await snapshotClass(world, { fullSeconds: '3' });
    const via = await world.proxy();
    via.pause(
      'before',
      /^(PATCH \S+\/(persistentvolumeclaims|nodes)|POST \S+\/(persistentvolumeclaims|pods))\b/,
      async () => expect((await snapshotsIn(world)).map(({ status }) => status.readyToUse)).toEqual([true, true]),
    );

    const { json } = await succeeds(
      world,
      `migrate db --to-class fast --snapshot-first --snapshot-class ${name} ${AGREED}`,
      { via },
    );
    await succeeds(world, `rollback db --discard-writes --confirm db --dry-run`);

    const listed = (await succeeds(world, 'status db')).json;
    expect(listed.statefulSets[0].snapshots).toEqual(
      json.snapshots.toReversed().map((each) => ({ ...each, ready: true })),
    );
    expect(ids(listed)).toContain('kept-snapshots');
    expect((await world.run('status db')).output).toMatch(/KEPT SNAPSHOT.*\ndata-db-0-\w+-before +data-db-0 +64Mi/);

    expect((await succeeds(world, `${CLEANUP} --older-than 1d`)).json.outcome).toBe('unchanged');
    await world.setReady('db-0', false);
    const partly = (await succeeds(world, CLEANUP)).json;
    expect([partly.deletedSnapshots, partly.deleted]).toMatchObject([
      [{ claim: 'data-db-1' }],
      [{ claim: 'data-db-1' }],
    ]);
    await world.setReady('db-0', true);
    await succeeds(world, CLEANUP);
    expect(await snapshotsIn(world)).toEqual([]);
    await expectMigrated(world, 'fast');
  });

  test('an error that stays in the status during the upload is not a failure', async ({ world }) => {
    await world.statefulSet({ replicas: 1, size: '10Gi' });
    const volume = await world.volume('data-db-0');
    const name = await snapshotClass(world, { fullSeconds: '600' });
    const running = world.start(
      `resize db --size 11Gi --claims-only --snapshot-first --snapshot-class ${name} --yes --timeout 30s`,
    );
    const statusOf = async () => (await snapshotsIn(world))[0]?.status;
    await until('the upload to begin', async () => (await statusOf())?.creationTime);
    await failCalls(world, volume, 'snapshot', 'Internal: RequestLimitExceeded');
    await running.printed(/RequestLimitExceeded/);
    await failCalls(world, volume, 'snapshot', null);

    // An error before the upload ends the run after half of --timeout.
    await sleep(17_000);
    expect((await statusOf()).error.message).toContain('RequestLimitExceeded');
    await world.api.patch(pathOf('volumesnapshotclasses', undefined, name), { parameters: { fullSeconds: '0' } });

    expect((await running.result).code, running.output).toBe(0);
  });

  test("it doesn't wait for the snapshotter's back-off", async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const name = await snapshotClass(world, { fullSeconds: '1', retrySeconds: '300' });

    await succeeds(world, `${GROW} --claims-only --snapshot-class ${name}`);

    const [{ status }] = await snapshotsIn(world);
    const { metadata } = await world.api.get(
      pathOf('volumesnapshotcontents', undefined, status.boundVolumeSnapshotContentName),
    );
    expect(metadata.annotations).toBeUndefined();
  });

  test('one that fails stops the run with nothing changed', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await failCalls(world, await world.volume('data-db-0'), 'snapshot', 'Internal: no');
    await fails(world, 'resize db --size 128Mi --snapshot-first --yes --timeout 6s', 'snapshot-failed');
    expect(await capacities(world)).toEqual(['64Mi']);
    await succeeds(world, 'abandon db --yes');
    await until('the failed snapshot to go', async () => (await snapshotsIn(world)).length === 0);
  });

  test("the manual's commands restore one, which cleanup then takes for a last copy", async ({ world }) => {
    world.watcher.waive('writes-kept');
    await world.statefulSet({ replicas: 2, spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } });
    await inPod(world, 'echo precious >/data/table');
    const { snapshots } = (await succeeds(world, GROW)).json;
    await inPod(world, 'rm /data/table');
    const [before, peer] = [await volumeNameOf(world, 'data-db-0'), (await world.pod('db-1')).metadata.uid];

    const [, commands] = /```sh\n(# Restore.*?)```/s.exec(fs.readFileSync('docs/recipes/snapshots.md', 'utf8'));
    const { snapshot } = snapshots.find(({ claim }) => claim === 'data-db-0');
    const env = { set: 'db', pod: 'db-0', snapshots: snapshot };
    const { code, output } = await world.exec(['sh', '-c', commands], { env });
    expect(code, output).toBe(0);

    await world.ready();
    expect(await inPod(world, 'cat /data/table')).toBe('precious\n');
    expect([await classes(world), (await world.pod('db-1')).metadata.uid]).toEqual([['standard', 'standard'], peer]);
    expect((await world.volumes()).map(({ metadata }) => metadata.name)).toContain(before);
    const { json } = await succeeds(world, CLEANUP);
    expect([json.deletedSnapshots, ids(json)]).toMatchObject([[{ claim: 'data-db-1' }], ['last-copy']]);
  });
});
