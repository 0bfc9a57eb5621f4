import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  AT_OLD_CLAIM_DELETE,
  atPhase,
  capacities,
  classes,
  ids,
  killed,
  refused,
  requests,
  retire,
  succeeds,
  templateOf,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

/** Runs the printed command that begins with these words. */
function follow(world, text, words) {
  const command = text.split('\n').find((line) => line.startsWith(`kubectl sts-storage ${words}`));
  expect(command, text).toBeDefined();
  return succeeds(
    world,
    `${command.replace('kubectl sts-storage ', '')} --yes${words === 'abandon' ? '' : ' --settle 0s'}`,
  );
}

async function expectClosed(world) {
  await world.ready();
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
  expect((await succeeds(world, 'status db')).json.statefulSets[0].operation).toBeUndefined();
}

describe('abandon', () => {
  const moments = {
    'with the replica held': ['after', AT_EVICTION, 'standard'],
    'with its claim condemned': ['after', AT_OLD_CLAIM_DELETE, 'standard'],
    'with its claim gone': ['before', AT_NEW_CLAIM_CREATE, 'standard'],
    'with its claim on the copy': ['after', atPhase('releasing'), 'standard'],
    'past the commit point': ['before', atPhase('starting'), 'fast'],
  };
  for (const [when, [moment, match, storageClass]] of Object.entries(moments)) {
    test(`${when}, it brings the replica back and closes the operation`, async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      await killed(world, MIGRATE, moment, match);

      const { json } = await succeeds(world, 'abandon db --yes');

      expect(await classes(world)).toEqual([storageClass]);
      expect(json.replicas[0].downtimeSeconds).toBeGreaterThan(0);
      await expectClosed(world);
      await until(
        'no disk to be leaked',
        async () => (await world.volumes()).length === (storageClass === 'fast' ? 2 : 1),
      );
    });

    test(`${when} and the journal spoilt, it does so by the marks, and keeps every volume`, async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      await killed(world, MIGRATE, moment, match);
      const journal = world.path('configmaps', 'sts-storage-db');
      await world.api.patch(journal, { data: { 'journal.json': '{"spoilt' } });

      const { json } = await world.run('resume db --yes -o json');
      await follow(world, json.failure.fix, 'abandon');

      expect(await classes(world)).toEqual([storageClass]);
      await expectClosed(world);
      expect(await world.volumes()).toHaveLength(2);
      expect((await world.api.get(journal)).data['spoilt.txt']).toBe('{"spoilt');
    });
  }

  test('killed itself with the journal spoilt, it goes on, and still has what was spoilt', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await killed(
      world,
      MIGRATE,
      'before',
      /^PATCH \S+\/persistentvolumeclaims\/data-db-0\S* \{"metadata":\{"finalizers":\[\]/,
    );
    const journal = world.path('configmaps', 'sts-storage-db');
    await world.api.patch(journal, { data: { 'journal.json': '{"spoilt' } });
    await killed(world, 'abandon db --yes', 'before', AT_NEW_CLAIM_CREATE);

    await succeeds(world, 'abandon db --yes');

    expect([await classes(world), (await world.api.get(journal)).data['spoilt.txt']]).toEqual([
      ['standard'],
      '{"spoilt',
    ]);
    await expectClosed(world);
  });

  test('half done, with the old class gone, it is what a refused rollback advises', async ({ world }) => {
    const old = await world.storageClass();
    await world.statefulSet({ replicas: 2, parallel: true, class: old });
    await killed(world, MIGRATE, 'after', atPhase('done'));
    await world.api.delete(pathOf('storageclasses', undefined, old));

    const { code, json } = await world.run('rollback db --yes -o json');
    expect(code).toBe(3);
    await follow(world, json.next[0].command, 'abandon');

    expect(await classes(world)).toEqual([old, 'fast']);
    await expectClosed(world);
  });

  test('with the namespace stuck terminating, status finds the hold, and it lifts that and the guard', async ({
    world,
  }) => {
    const { a1 } = await world.nodes({ a1: { zone: 'zone-a' } });
    await world.statefulSet({ on: [a1] });
    await killed(world, MIGRATE, 'after', AT_OLD_CLAIM_DELETE);
    const old = await volumeNameOf(world, 'data-db-0');
    const namespace = pathOf('namespaces', undefined, world.namespace);
    await world.api.delete(namespace);
    await until('the movers to go', async () => (await world.api.list(world.path('pods'))).length === 1);
    // The test's user is one of the namespace's service accounts.
    const admin = { as: 'admin' };

    await until('the lock to run out', async () =>
      ids((await succeeds(world, 'status db', admin)).json).includes('hold-left'),
    );
    // Newer versions of Kubernetes delete nothing else until the pods have gone.
    if (await world.api.find(world.path('configmaps', 'sts-storage-db'))) {
      expect((await world.run('resume db --yes -o json', admin)).json.failure.fix).toContain('abandon db');
    }
    await succeeds(world, 'abandon db --yes', admin);

    await until('the namespace to go', async () => !(await world.api.find(namespace)));
    expect((await world.node(a1)).metadata.annotations).not.toHaveProperty(['sts-storage/guarded-by']);
    const { metadata, spec } = await world.api.get(pathOf('persistentvolumes', undefined, old));
    expect([spec.persistentVolumeReclaimPolicy, metadata.labels['sts-storage/kept']]).toEqual([
      'Retain',
      world.namespace,
    ]);
  });

  test('the marks of a namespace that is gone are lifted by it, or else by a later run', async ({ world }) => {
    const { a1, a2, b1 } = await world.nodes();
    await world.statefulSet({ on: [a1] });
    const gone = `${world.namespace}-gone`;
    const key = 'karpenter.sh/do-not-disrupt';
    const guard = { [key]: 'true', 'sts-storage/guarded-by': JSON.stringify({ holders: [`${gone}/db`], keys: [key] }) };
    const mark = (node, annotations, spec) =>
      world.api.patch(pathOf('nodes', undefined, node), { metadata: { annotations }, spec });
    await mark(a1, guard);
    // An empty node may have been drained since, so it stays cordoned.
    world.cordoned.add(b1);
    await mark(b1, { ...guard, 'sts-storage/cordoned-by': `["${gone}/db"]` }, { unschedulable: true });

    await succeeds(world, `relocate db --to-node ${a2} ${AGREED}`);
    expect((await world.node(a1)).metadata.annotations).not.toHaveProperty([key]);

    const { json } = await succeeds(world, `status db -n ${gone}`);
    expect(ids(json)).toEqual(expect.arrayContaining(['cordon-left', 'guard-left']));
    await follow(world, json.findings.find(({ id }) => id === 'guard-left').fix, 'abandon');
    await world.expectNothingLeft();
  });

  test('with nothing to give up it changes nothing, and it doubts a name that has left nothing', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const via = await world.proxy();
    expect((await succeeds(world, 'abandon db --yes', { via })).json.outcome).toBe('unchanged');
    const { code, stderr } = await world.run('abandon bd --yes', { via });
    expect([code, stderr, via.writes]).toEqual([2, expect.stringContaining('Did you mean db'), []]);
  });
});

test('a rollback whose data has outgrown the old size advises one that fits', async ({ world }) => {
  await world.statefulSet({ replicas: 1, class: 'limited', size: '16Mi' });
  await succeeds(world, `${MIGRATE} --size 64Mi`);
  fs.writeFileSync(`${await world.files('data-db-0')}/grown`, randomBytes(30 * 2 ** 20));

  const { json } = await world.run(`rollback db ${AGREED} -o json`);
  expect([json.failure.id, json.failure.fix]).toEqual(['wont-fit', expect.not.stringContaining('resume')]);
  await follow(world, json.failure.fix, 'rollback db --size 64Mi');

  expect([await classes(world), await capacities(world)]).toEqual([['limited'], ['64Mi']]);
  expect((await templateOf(world)).resources.requests.storage).toBe('64Mi');
  await expectClosed(world);
});

test('a full disk is grown beside a migration that died mid-swap, which then finishes at the new size', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  await killed(world, MIGRATE, 'before', AT_NEW_CLAIM_CREATE);

  await succeeds(world, `resize db --size 128Mi --claims-only ${AGREED}`);
  expect((await world.claim('data-db-0')).status.capacity.storage).toBe('128Mi');

  await succeeds(world, `resume db ${AGREED}`);
  expect([await classes(world), await capacities(world)]).toEqual([['fast'], ['128Mi']]);
  await expectClosed(world);
});

test("a prepared copy whose disk doesn't follow such a growth is made anew", async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, `migrate db --to-class no-resizer --prepare ${AGREED}`);
  await succeeds(world, `resize db --size 128Mi --claims-only ${AGREED}`);

  await succeeds(world, 'resume db --yes --settle 0s --timeout 50s');

  expect([await classes(world), await capacities(world)]).toEqual([['no-resizer'], ['128Mi']]);
  await expectClosed(world);
});

test('a quota that has retired the old class is named before any stop, and when it keeps a replica down', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 1 });
  const old = await volumeNameOf(world, 'data-db-0');
  const allow = await retire(world, 'standard');
  const { code, json: plan } = await world.run('migrate db --to-class fast --dry-run -o json');
  expect([code, plan.findings.find(({ id }) => id === 'no-way-back').message]).toEqual([
    3,
    expect.stringContaining('quota retired'),
  ]);

  await killed(
    world,
    `${MIGRATE} --accept no-way-back`,
    'after',
    /^DELETE \S+\/persistentvolumeclaims\/data-db-0-\S+-new/,
  );
  const copy = (await world.volumes()).find(({ metadata }) => metadata.name !== old);
  await world.api.delete(pathOf('persistentvolumes', undefined, copy.metadata.name));
  for (const command of ['resume', 'rollback']) {
    const { json } = await world.run(`${command} db --yes --timeout 15s -o json`, { watchdog: false });
    expect([json.failure.id, json.failure.clusterSaid]).toEqual([
      'replica-held',
      expect.stringContaining('quota retired'),
    ]);
  }

  await allow();
  await succeeds(world, `rollback db ${AGREED}`);
  expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
  await expectClosed(world);
});

test('giving a preparation up leaves the rollback of the operation before it', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, MIGRATE);
  await succeeds(world, `migrate db --to-class fixed --prepare ${AGREED}`);

  await succeeds(world, `rollback db ${AGREED}`);
  expect(await classes(world)).toEqual(['fast']);
  await refused(world, 'rollback db --discard-writes --confirm db', 'earlier-operation');
  await succeeds(world, `rollback db ${AGREED}`);

  expect(await classes(world)).toEqual(['standard']);
  await expectClosed(world);
});

test.for(['rollback b', 'abandon a'])(
  'after %s, the command that began a batch begins anew',
  async (command, { world }) => {
    const labels = { tier: 'x' };
    await world.statefulSet({ name: 'a', replicas: 1, labels });
    await world.statefulSet({ name: 'b', replicas: 1, labels, class: 'no-resizer' });
    const RESIZE = 'resize -l tier=x --size +10Mi --claims-only';
    expect((await world.run(`${RESIZE} --yes --timeout 20s`)).code).toBe(1);
    expect(await requests(world)).toEqual(['74Mi', '74Mi']);
    const outcomeOfA = async () => (await world.run(`${RESIZE} --dry-run -o json`)).json.statefulSets[0].outcome;
    expect(await outcomeOfA()).toBe('unchanged');

    await succeeds(world, `${command} --yes`);

    expect(await outcomeOfA()).toBe('planned');
  },
);

test.for(['while prepared', 'during its turn'])(
  'a replica that is scaled away %s is skipped, while its PVC is still Terminating',
  async (when, { world }) => {
    const persistentVolumeClaimRetentionPolicy = { whenScaled: 'Delete' };
    await world.statefulSet({ replicas: 2, parallel: true, spec: { persistentVolumeClaimRetentionPolicy } });
    await succeeds(world, `${MIGRATE} --prepare`);
    // The StatefulSet's own policy deletes that disk.
    world.watcher.waive('volumes-kept');
    const setFinalizers = (finalizers) =>
      world.api.patch(world.path('persistentvolumeclaims', 'data-db-1'), { metadata: { finalizers } });
    async function scaleAway() {
      await setFinalizers(['kubernetes.io/pvc-protection', 'example.test/slow']);
      await world.scale(1);
      await until('the PVC to be Terminating', async () => (await world.claim('data-db-1')).metadata.deletionTimestamp);
    }
    const via = await world.proxy();
    if (when === 'while prepared') await scaleAway();
    else via.pause('before', /"sts-storage\/signal":"catch-up/, scaleAway);

    const { json } = await succeeds(world, `resume db --request-timeout 3m ${AGREED}`, { via });

    expect(json.replicas.map(({ name, state }) => `${name} ${state}`)).toEqual(['db-1 unchanged', 'db-0 done']);
    await until('no pod to use the PVC', async () => (await world.claim('data-db-1')).metadata.finalizers.length === 1);
    await setFinalizers([]);
    await expectClosed(world);
  },
);

describe('a large pod template', () => {
  const withEnv = (length, value) => ({
    replicas: 1,
    container: { env: Array.from({ length }, (_, index) => ({ name: `OPTION_${index}`, value: value() })) },
  });

  test('leaves the journal small', async ({ world }) => {
    await world.statefulSet(withEnv(2000, () => 'x'.repeat(66)));
    await succeeds(world, `resize db --size 128Mi ${AGREED}`);

    const { data, binaryData } = await world.api.get(world.path('configmaps', 'sts-storage-db'));
    expect(JSON.stringify({ data, binaryData }).length).toBeLessThan(50_000);
    expect((await world.run('status db --saved-manifest')).stdout).toContain('OPTION_1999');
  });

  test("with claims so bulky that the journal can't fit is refused", async ({ world }) => {
    await world.statefulSet({
      replicas: 1,
      volumes: Object.fromEntries(['a', 'b', 'c', 'd', 'e'].map((name) => [name, {}])),
    });
    for (const { metadata } of await world.claims()) {
      await world.api.patch(world.path('persistentvolumeclaims', metadata.name), {
        metadata: { annotations: { bulk: 'x'.repeat(250_000) } },
      });
    }
    await refused(
      world,
      'migrate db --to-class fast --volume a --volume b --volume c --volume d --volume e',
      'journal-too-large',
    );
  });
});

test('a pin that only some pods have taken is finished by the printed command, with no journal to go by', async ({
  world,
}) => {
  const { a1, a2, b1 } = await world.nodes({
    a1: { zone: 'zone-a', pool: 'old' },
    a2: { zone: 'zone-a', pool: 'old' },
    a3: { zone: 'zone-a', pool: 'new' },
    b1: { zone: 'zone-b', pool: 'new' },
  });
  await world.statefulSet({ on: [a1, a2], parallel: true });
  expect((await world.run('relocate db --pin --yes')).code).toBe(2);
  await killed(
    world,
    `relocate db --to-node-selector ${world.selector('pool=new')} --pin --allow-copy ${AGREED}`,
    'after',
    atPhase('done'),
  );
  await world.api.delete(world.path('configmaps', 'sts-storage-db'));

  const { json } = await succeeds(world, 'abandon db --yes');
  expect((await refused(world, 'migrate db --to-class fast', 'rollout')).fix).toContain('relocate db --pin');
  await follow(world, json.next[0].command, 'relocate db --pin');

  expect((await world.pods()).map(({ spec }) => spec.nodeName).sort()).toEqual([expect.stringMatching(/a3$/), b1]);
  expect((await world.set()).spec.updateStrategy.type).toBe('RollingUpdate');
  await expectClosed(world);
});
