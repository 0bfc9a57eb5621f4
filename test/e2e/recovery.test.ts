import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { CORDON } from '../support/placement.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  atPhase,
  classes,
  ids,
  podUids,
  refused,
  succeeds,
  templateOf,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const kept = async (world) => (await world.volumes()).filter(({ metadata }) => metadata.labels?.['sts-storage/kept']);

test('a migration swaps every volume, one replica at a time, and keeps the old ones until cleanup', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 3 });
  const old = await world.volumes();
  await world.api.patch(pathOf('persistentvolumes', undefined, await volumeNameOf(world, 'data-db-1')), {
    spec: { persistentVolumeReclaimPolicy: 'Retain' },
  });

  const { json } = await succeeds(world, MIGRATE);
  expect(json.replicas.map(({ name, downtimeSeconds }) => [name, downtimeSeconds > 0])).toEqual([
    ['db-2', true],
    ['db-1', true],
    ['db-0', true],
  ]);
  expect([await classes(world), (await templateOf(world)).storageClassName]).toEqual([
    ['fast', 'fast', 'fast'],
    'fast',
  ]);
  const policyOf = async (ordinal) => (await world.volume(`data-db-${ordinal}`)).spec.persistentVolumeReclaimPolicy;
  expect(await Promise.all([0, 1, 2].map(policyOf))).toEqual(['Delete', 'Retain', 'Delete']);
  expect(await kept(world)).toHaveLength(3);
  expect((await succeeds(world, MIGRATE)).json.outcome).toBe('unchanged');
  await world.expectNoWriteLost();
  await world.expectNothingLeft();

  expect((await succeeds(world, 'cleanup db --older-than 7d --yes')).json.outcome).toBe('unchanged');
  expect((await world.run('cleanup db --yes')).code).toBe(2);
  expect((await world.run('cleanup db --yes --confirm other')).code).toBe(2);
  expect(await kept(world)).toHaveLength(3);
  await succeeds(world, 'cleanup db --yes --confirm db');
  expect(await kept(world)).toEqual([]);
  if (world.sandbox) for (const volume of old) expect(fs.existsSync(await world.files(volume))).toBe(false);
  await world.expectNoWriteLost();
});

describe('rollback', () => {
  test(
    'a migration killed while its replica is held is resumed, then rolled back with every write',
    { tags: 'real-nodes' },
    async ({ world }) => {
      await world.statefulSet({ replicas: 2, parallel: true });
      const first = await volumeNameOf(world, 'data-db-1');
      const proxy = await world.proxy();
      proxy.kill('before', AT_NEW_CLAIM_CREATE);
      await world.run(MIGRATE, { via: proxy });
      expect((await world.pod('db-1')).metadata.finalizers).toContain('sts-storage/hold');

      await succeeds(world, `resume db ${AGREED}`);
      const second = await volumeNameOf(world, 'data-db-1');
      await world.writing();
      await succeeds(world, `rollback db ${AGREED}`);

      expect([await classes(world), (await templateOf(world)).storageClassName]).toEqual([
        ['standard', 'standard'],
        'standard',
      ]);
      expect([first, second]).not.toContain(await volumeNameOf(world, 'data-db-1'));
      expect(await kept(world)).toHaveLength(4);
      expect((await succeeds(world, `rollback db ${AGREED}`)).json.outcome).toBe('unchanged');
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    },
  );

  test("an application that won't start on its new volume stops the run; --discard-writes returns to the old one", async ({
    world,
  }) => {
    world.needsSandbox();
    // A copy can't keep an inode's number, so the application can tell it from the original.
    const onStart =
      'id=$(stat -c %i /data); [ -e /data/id ] || echo $id >/data/id; [ $id = $(cat /data/id) ] || exit 1';
    await world.statefulSet({ replicas: 2, parallel: true, onStart, probe: true });
    const [old, [untouched]] = [await volumeNameOf(world, 'data-db-1'), await podUids(world)];
    await succeeds(world, `${MIGRATE} --prepare`);

    const { code, stderr } = await world.run('resume db --yes --settle 2s --timeout 20s');
    expect(code).toBe(1);
    expect(stderr).toMatch(/On new PVs.*db-1/);
    const failedOn = await volumeNameOf(world, 'data-db-1');
    expect((await world.run(`rollback db --discard-writes ${AGREED}`)).code).toBe(2);
    await succeeds(world, `rollback db --discard-writes --confirm db ${AGREED}`);

    expect(await volumeNameOf(world, 'data-db-1')).toBe(old);
    expect((await kept(world)).map(({ metadata }) => metadata.name)).toEqual([failedOn]);
    expect((await podUids(world))[0]).toBe(untouched);
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test('a migration that was killed right after its eviction is undone, and leaves no disk behind', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const proxy = await world.proxy();
    proxy.kill('after', AT_EVICTION);
    await world.run(MIGRATE, { via: proxy });

    await succeeds(world, `rollback db ${AGREED}`);
    await world.expectNothingLeft();
    await until('the copy to be deleted', async () => (await world.volumes()).length === 1);
    expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
    await world.expectNoWriteLost();
  });

  test("--discard-writes is refused where it would turn back only one of a replica's volumes", async ({ world }) => {
    await world.statefulSet({ replicas: 1, volumes: { data: {}, wal: {} } });
    await succeeds(world, `${MIGRATE} --volume data`);

    const { message } = await refused(world, 'rollback db --discard-writes --confirm db', 'partial-revert');

    expect(message).toContain('wal-db-0');
    await succeeds(world, 'rollback db --discard-writes --accept partial-revert --dry-run');
  });

  test("it says that an expansion can't be undone", async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);
    const { json } = await succeeds(world, `rollback db ${AGREED}`);
    expect([json.outcome, ids(json)]).toEqual(['unchanged', ['cannot-undo']]);
    expect((await templateOf(world)).resources.requests.storage).toBe('128Mi');
  });
});

describe('cleanup', () => {
  test('it leaves a volume whose replica is unhealthy, that is in use, or that an unfinished operation needs', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1, probe: true });
    await succeeds(world, MIGRATE);
    const [{ metadata: old }] = await kept(world);

    await world.setReady('db-0', false);
    await refused(world, 'cleanup db --confirm db', 'replica-unhealthy');
    await world.setReady('db-0', true);

    const proxy = await world.proxy();
    proxy.kill('after', /^PUT \S+\/configmaps/);
    await world.run(`resize db --size 128Mi ${AGREED}`, { via: proxy });
    expect((await world.run('cleanup db --yes --confirm db')).code).toBe(4);
    await succeeds(world, `rollback db ${AGREED}`);

    await world.api.patch(pathOf('persistentvolumes', undefined, old.name), {
      spec: { claimRef: { name: 'forensics', uid: null } },
    });
    const spec = {
      volumeName: old.name,
      storageClassName: 'standard',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '64Mi' } },
    };
    await world.api.create(world.path('persistentvolumeclaims'), { metadata: { name: 'forensics' }, spec });
    await refused(world, 'cleanup db --confirm db', 'volume-in-use');
  });

  test('--leftovers deletes the claims and disks of scaled-down replicas, but not all that a StatefulSet has', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    await world.scale(0);
    await refused(world, 'cleanup db --leftovers --confirm db', 'scaled-to-zero');
    await world.scale(1);

    const { spec } = (await world.set()).spec.volumeClaimTemplates[0];
    await world.api.create(world.path('persistentvolumeclaims'), { metadata: { name: 'data-db-20240101' }, spec });

    expect(ids((await succeeds(world, 'cleanup db --leftovers --yes --confirm db')).json)).toEqual(['claim-foreign']);
    expect((await world.claims()).map(({ metadata }) => metadata.name)).toEqual(['data-db-0', 'data-db-20240101']);
    expect(await world.volumes()).toHaveLength(1);
    await world.expectNoWriteLost();
  });
});

describe('an interruption brings the replica back on its old volume, and says how to go on', () => {
  const ways = {
    SIGINT: [AT_EVICTION, (running) => running.signal('SIGINT')],
    SIGTERM: [AT_NEW_CLAIM_CREATE, (running) => running.signal('SIGTERM')],
    'a closed pipe': [AT_EVICTION, (running) => running.child.stdout.destroy()],
  };
  for (const [way, [moment, interrupt]] of Object.entries(ways)) {
    test(way, async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      const old = await volumeNameOf(world, 'data-db-0');
      const proxy = await world.proxy();
      proxy.pause('after', moment, () => interrupt(running));
      const running = world.start(MIGRATE, { via: proxy });

      const { code, stderr } = await running.result;
      expect(code, stderr).toBe(130);
      expect(stderr).toContain(`kubectl sts-storage resume db -n ${world.namespace}`);
      expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
      expect((await world.volume('data-db-0')).spec.persistentVolumeReclaimPolicy).toBe('Delete');
      expect((await world.pod('db-0')).status.conditions).toContainEqual(
        expect.objectContaining({ type: 'Ready', status: 'True' }),
      );

      await succeeds(world, way === 'SIGTERM' ? MIGRATE : `rollback db ${AGREED}`);
      await until('no disk to be leaked', async () => (await world.volumes()).length === (way === 'SIGTERM' ? 2 : 1));
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    });
  }

  test('cordons are lifted', async ({ world }) => {
    const { a1 } = await world.nodes();
    await world.statefulSet({ on: [a1] });
    const proxy = await world.proxy();
    proxy.pause('after', CORDON, () => running.signal('SIGINT'));
    const running = world.start(`relocate db --from-node ${a1} ${AGREED}`, { via: proxy });
    expect((await running.result).code).toBe(130);
    expect((await world.node(a1)).spec.unschedulable).toBeUndefined();
    await world.ready();
  });

  test('a second Ctrl-C exits at once and says what is left', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const proxy = await world.proxy();
    proxy.pause('after', AT_EVICTION, () => running.signal('SIGINT'));
    proxy.pause('before', atPhase('restoring'), async () => {
      // Sooner, it would count as the same one.
      await sleep(1000);
      running.signal('SIGINT');
      await running.result;
    });
    const running = world.start(MIGRATE, { via: proxy });
    const { code, stderr } = await running.result;
    expect(code).toBe(130);
    expect(stderr).toMatch(/db-0 may still be stopped and held[^]*resume db/);
    await succeeds(world, `resume db ${AGREED}`);
    await world.expectNoWriteLost();
  });
});

describe('the lock', () => {
  test('of two people, one runs and the other is told who', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const proxy = await world.proxy();
    let second;
    proxy.pause(
      'before',
      /"storage":"128Mi"}}}/,
      async () => (second = await world.run(`resize db --size 128Mi ${AGREED}`)),
    );
    const first = world.start(`resize db --size 128Mi ${AGREED}`, { via: proxy });
    expect((await first.result).code).toBe(0);
    expect(second.code).toBe(4);
    expect(second.stderr).toContain(`pid ${first.child.pid}`);
  });

  test('a holder that slept through a takeover gets no write through, not even the one in flight', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const proxy = await world.proxy();
    let asleepAfter;
    const inFlight = proxy.pause('before', AT_EVICTION, async () => {
      sleeper.signal('SIGSTOP');
      asleepAfter = proxy.requests.length;
      await succeeds(world, `rollback db ${AGREED}`);
      sleeper.signal('SIGCONT');
    });
    const before = await podUids(world);
    const sleeper = world.start(`${MIGRATE} --request-timeout 5m`, { via: proxy, watchdog: false });

    const { code, stderr } = await sleeper.result;
    expect([code, stderr]).toEqual([4, expect.stringContaining('taken over')]);
    expect([inFlight.request.status, (await world.pod('db-0')).metadata.deletionTimestamp]).toEqual([409, undefined]);
    expect(proxy.requests.slice(asleepAfter).filter(({ type, status }) => type === 'write' && status < 300)).toEqual(
      [],
    );
    expect(await podUids(world)).toEqual(before);
    await world.expectNothingLeft();
  });
});

describe('a journal is untrusted', () => {
  async function editedJournal(world, edit) {
    const where = world.path('configmaps', 'sts-storage-db');
    const { data } = await world.api.get(where);
    await world.api.patch(where, { data: { 'journal.json': edit(data['journal.json']) } });
    return () => world.api.patch(where, { data });
  }

  test("corrupt, newer, or naming another namespace's volume, it is refused and nothing is touched", async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const stranger = `${world.namespace}-stranger`;
    const spec = {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      csi: { driver: 'other.test', volumeHandle: 'x' },
    };
    await world.createGlobal('persistentvolumes', {
      metadata: { name: stranger },
      spec: { ...spec, claimRef: { namespace: 'kube-system', name: 'data-db-0' } },
    });
    const proxy = await world.proxy();
    proxy.kill('after', atPhase('fencing'));
    await world.run(MIGRATE, { via: proxy });

    const edits = [
      ['journal-corrupt', (text) => text.slice(0, -20)],
      ['journal-newer', (text) => text.replace('"version":3', '"version":4')],
      ['journal-corrupt', (text) => text.replace(/"newVolume":"[^"]+"/, `"newVolume":"${stranger}"`)],
      ['journal-corrupt', (text) => text.replace(/"oldVolume":"[^"]+"/, `"oldVolume":"${stranger}"`)],
    ];
    for (const [id, edit] of edits) {
      const restore = await editedJournal(world, edit);
      for (const command of ['resume db', 'rollback db']) await refused(world, command, id);
      await restore();
    }
    await succeeds(world, `resume db ${AGREED}`);
    await world.expectNoWriteLost();
  });

  test('a gate is never run from it: resume needs it given again', async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'fixed' });
    const log = path.join(world.dir, 'gate.log');
    const gate = `--gate 'echo $STS_MOMENT $STS_POD $STS_NAMESPACE >>${log}; [ $(wc -l <${log}) != 1 ]'`;
    await succeeds(world, `${MIGRATE} ${gate} --prepare`);
    expect(JSON.stringify(await world.api.get(world.path('configmaps', 'sts-storage-db')))).not.toContain('gate.log');
    await refused(world, 'resume db', 'command-needed');

    await succeeds(world, `resume db ${gate} ${AGREED}`);
    const moments = ['before-stop', 'before-stop', 'after-start'];
    expect(fs.readFileSync(log, 'utf8')).toBe(moments.map((moment) => `${moment} db-0 ${world.namespace}\n`).join(''));
  });
});
