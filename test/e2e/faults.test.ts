import fs from 'node:fs';
import { load } from 'js-yaml';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import {
  AGREED,
  AT_EVICTION,
  AT_NEW_CLAIM_CREATE,
  AT_OLD_CLAIM_DELETE,
  atPhase,
  budget,
  classes,
  ids,
  podUids,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const rulesOf = (role) => load(fs.readFileSync(`plugin/rbac/${role}.yaml`, 'utf8')).rules;
const seed = parseInt(process.env.STS_SWEEP_SEED || '1', 16);

async function expectMigrated(world, replicas = 1) {
  expect(await classes(world)).toEqual(Array(replicas).fill('fast'));
  await world.ready();
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
}

/** Runs `command` through a proxy, holding one write back while something happens. */
async function disturbed(world, command, moment, match, meanwhile) {
  const proxy = await world.proxy();
  proxy.pause(moment, match, meanwhile);
  return world.run(`${command} --request-timeout 5m -o json`, { via: proxy });
}

async function stripHold(world, pod = 'db-0') {
  const { uid } = (await world.pod(pod)).metadata;
  await world.api.patch(world.path('pods', pod), { metadata: { finalizers: null } });
  await until('the held pod to go', async () => (await world.api.find(world.path('pods', pod)))?.metadata.uid !== uid);
}

describe('the API server misbehaves, and the run goes on', () => {
  test('409, 429 and 5xx, with dropped and expired watches', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const proxy = await world.proxy();
    proxy.dropWatches(/configmaps/, 3);
    proxy.expireWatches(/persistentvolumes/, 3);
    proxy.injectErrors({ seed, rate: 0.08 });
    await succeeds(world, MIGRATE, { via: proxy });
    await expectMigrated(world);
  });

  test('the reply to every write is lost once', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const proxy = await world.proxy();
    const seen = new Set();
    const isFirstTry = ({ type, method, path, body }) => {
      const key = `${method} ${path} ${body.replace(/"(resourceVersion|renewTime|sts-storage\/nudge)":"[^"]*"/g, '')}`;
      return type === 'write' && !seen.has(key) && seen.add(key);
    };
    const faults = Array.from({ length: 150 }, () => Object.assign(proxy.loseReply(isFirstTry), { optional: true }));
    await succeeds(world, MIGRATE, { via: proxy });
    expect(faults.filter(({ fired }) => fired).length).toBeGreaterThan(30);
    await expectMigrated(world);
  });

  test('it restarts while a replica is held', async ({ ownCluster: world }) => {
    await world.statefulSet({ replicas: 1 });
    let restart;
    const { code, output } = await disturbed(
      world,
      MIGRATE,
      'after',
      AT_OLD_CLAIM_DELETE,
      () => void (restart = world.sandbox.restartApiServer()),
    );
    await restart;
    expect(code, output).toBe(0);
    await expectMigrated(world);
  });
});

describe('someone interferes', () => {
  test('the hold is stripped after the final pass: that copy is never swapped in as it stands', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { code, output } = await disturbed(world, MIGRATE, 'after', atPhase('fencing'), () =>
      stripHold(world).then(() => world.ready()),
    );
    expect(code, output).toBe(0);
    await expectMigrated(world);
  });

  test('the hold is stripped, and the replica writes again, just as its claim is deleted', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const atCondemning = /^PATCH \S+\/persistentvolumeclaims\/data-db-0.*sts-storage\/hold/;
    const { code, output } = await disturbed(world, MIGRATE, 'before', atCondemning, () =>
      stripHold(world).then(() => world.ready()),
    );
    expect(code, output).toBe(0);
    await expectMigrated(world);
  });

  for (const then of ['resume', 'rollback']) {
    test(`the process dies with the claim gone, and someone strips the hold; then ${then}`, async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      const proxy = await world.proxy();
      proxy.kill('before', AT_NEW_CLAIM_CREATE);
      await world.run(MIGRATE, { via: proxy });
      await stripHold(world);
      await world.ready();

      await succeeds(world, `${then} db ${AGREED}`);
      expect(await classes(world)).toEqual([then === 'resume' ? 'fast' : 'standard']);
      await world.expectNoWriteLost();
      await world.expectNothingLeft();
    });
  }

  test('the new volume is deleted during the swap: the replica returns to its old one', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const { code } = await disturbed(world, MIGRATE, 'after', AT_OLD_CLAIM_DELETE, async () => {
      const copy = (await world.volumes()).find(({ metadata }) => metadata.name !== old);
      await world.api.delete(pathOf('persistentvolumes', undefined, copy.metadata.name));
    });
    expect([code, await volumeNameOf(world, 'data-db-0')]).toEqual([1, old]);
    await world.ready();
    await world.expectNoWriteLost();
  });

  test('the pod is deleted just before its eviction', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const atHold = /^PATCH \S+\/pods\/db-0.*sts-storage\/hold/;
    const { code, output } = await disturbed(world, MIGRATE, 'before', atHold, () => world.deletePod('db-0'));
    expect(code, output).toBe(0);
    await expectMigrated(world);
  });

  test('it is scaled up and edited mid-run: the new replica follows, and the edit survives', async ({ world }) => {
    await world.statefulSet({ replicas: 1, parallel: true });
    const edit = { metadata: { labels: { edited: 'yes' } }, spec: { replicas: 2 } };
    const { code, output } = await disturbed(world, MIGRATE, 'before', atPhase('releasing'), () =>
      world.api.patch(world.path('statefulsets', 'db'), edit),
    );
    expect(code, output).toBe(0);
    expect((await world.set()).metadata.labels.edited).toBe('yes');
    await expectMigrated(world, 2);
  });

  test('it is scaled down while the highest replica is held', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const { code, output } = await disturbed(world, MIGRATE, 'after', AT_EVICTION, () =>
      world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 1 } }),
    );
    expect(code, output).toBe(0);
    await world.scale(2);
    await expectMigrated(world, 2);
  });

  test('it is deleted while a replica is held: the run stops, and no data is gone', async ({ world }) => {
    const { metadata, spec } = await world.statefulSet({ replicas: 1 });
    const old = await volumeNameOf(world, 'data-db-0');
    const { code, json } = await disturbed(world, MIGRATE, 'after', AT_EVICTION, () =>
      world.api.delete(world.path('statefulsets', 'db')),
    );
    expect([code, ids(json)]).toEqual([1, expect.arrayContaining(['statefulset-gone'])]);
    expect(await volumeNameOf(world, 'data-db-0')).toBe(old);
    await refused(world, 'resume db', 'statefulset-gone');

    await succeeds(world, `rollback db ${AGREED}`);
    await world.api.create(world.path('statefulsets'), { metadata: { name: metadata.name }, spec });
    await world.ready();
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });
});

describe('a node is lost', () => {
  const moments = {
    'before its replica has stopped': ['before', AT_EVICTION],
    'while its replica is held': ['before', /"sts-storage\/signal":"final/],
  };
  for (const [when, [moment, match]] of Object.entries(moments)) {
    test(`${when}: nothing is swapped, and resume finishes once it is back`, async ({ world }) => {
      const { a1 } = await world.nodes({ a1: { zone: 'zone-a' } });
      await world.statefulSet({ on: [a1] });
      const old = await volumeNameOf(world, 'data-db-0');
      await succeeds(world, `${MIGRATE} --prepare`);

      const { code } = await disturbed(world, 'resume db --yes --timeout 15s', moment, match, () =>
        world.setNodeState(a1, 'not-ready'),
      );
      expect([code, await volumeNameOf(world, 'data-db-0')]).toEqual([1, old]);
      await world.setNodeState(a1, 'ready');
      await succeeds(world, `resume db ${AGREED}`);
      await expectMigrated(world);
    });
  }
});

describe('replicas and budgets', () => {
  async function movable(world, options = {}) {
    const nodes = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' }, a3: { zone: 'zone-a' } });
    await world.statefulSet({ on: [nodes.a1, nodes.a2], probe: true, ...options });
    return `relocate db --replica 1 --to-node ${nodes.a3} --settle 0s`;
  }

  test('a budget that can never pass, two budgets, and an unready peer are refused', async ({ world }) => {
    const move = await movable(world);
    await world.setReady('db-0', false);
    expect((await refused(world, move, 'unready-replica')).message).toContain('db-0');
    await world.setReady('db-0', true);
    await budget(world, { minAvailable: '100%' });
    expect((await refused(world, move, 'budget')).message).toContain('never');
    await budget(world, { minAvailable: 1 });
    await budget(world, { minAvailable: 1 }, 'another');
    expect((await refused(world, move, 'budget')).message).toContain('another, db');
  });

  test('a budget that allows none for now is waited for, with no hold on the live pod', async ({ world }) => {
    const move = await movable(world, { labels: { tier: 'data' } });
    await world.statefulSet({ name: 'other', replicas: 1, probe: true, labels: { tier: 'data' } });
    await world.setReady('other-0', false);
    await budget(world, { maxUnavailable: 1, selector: { matchLabels: { tier: 'data' } } });

    const running = world.start(`${move} --group none --yes`);
    await running.printed(/a PodDisruptionBudget to allow the eviction/);
    expect((await world.pod('db-1')).metadata.finalizers).toBeUndefined();
    await world.setReady('other-0', true);
    expect((await running.result).code).toBe(0);
  });

  test('when a peer turns unready, the hold is undone, though OrderedReady would not replace the pod', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 2, probe: true });
    const [[peer], old] = [await podUids(world), await volumeNameOf(world, 'data-db-1')];
    const { code, json } = await disturbed(world, MIGRATE, 'after', AT_EVICTION, () => world.setReady('db-0', false));

    expect([code, ids(json)]).toEqual([1, expect.arrayContaining(['unready-replica'])]);
    expect([(await podUids(world))[0], await volumeNameOf(world, 'data-db-1')]).toEqual([peer, old]);
    expect((await world.pod('db-1')).status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status: 'True' }),
    );
    await world.setReady('db-0', true);
    await world.ready();
    expect((await world.pod('db-1')).metadata.ownerReferences[0].kind).toBe('StatefulSet');
    await world.expectNoWriteLost();
  });

  test('if we may not start that pod either, the deadlock and the way out are named', async ({ world }) => {
    const { a1 } = await world.nodes();
    await world.statefulSet({ on: [a1, a1], probe: true });
    const { metadata } = await world.pod('db-1');
    const rules = rulesOf('relocate').map((rule) =>
      rule.resources.includes('pods') ? { ...rule, verbs: rule.verbs.filter((verb) => verb !== 'create') } : rule,
    );
    const via = await world.proxy();
    via.pause('after', AT_EVICTION, () => world.setReady('db-0', false));
    const running = world.start(`relocate db --replica 1 --from-node ${a1} --accept permission ${AGREED}`, {
      via,
      as: await world.user(rules),
    });

    await running.printed(/db-0 to be Ready, which OrderedReady requires before it starts db-1: fix that pod/);
    await world.setReady('db-0', true);

    expect((await running.result).code, running.output).toBe(0);
    expect((await world.pod('db-1')).metadata.uid).not.toBe(metadata.uid);
  });

  test('no further replica stops while one is unready; the one that is down goes first', async ({ world }) => {
    const { a1, a2, a3, a4 } = await world.nodes(
      Object.fromEntries(['a1', 'a2', 'a3', 'a4'].map((name) => [name, { zone: 'zone-a' }])),
    );
    await world.statefulSet({ on: [a1, a2], probe: true, parallel: true });
    await world.setReady('db-0', false);
    const proxy = await world.proxy();
    let untouched;
    proxy.pause('before', atPhase('done'), async () => {
      await world.setReady('db-0', false);
      untouched = (await podUids(world))[1];
    });
    const running = world.start(`relocate db --to-node ${a3} --to-node ${a4} ${AGREED}`, { via: proxy });
    await running.printed(/waiting .* for db-0 to be Ready/);
    expect((await podUids(world))[1]).toBe(untouched);
    await world.setReady('db-0', true);
    expect((await running.result).code).toBe(0);
  });

  test('the plan warns of a single replica, and reminds of a backup', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { json } = await succeeds(world, 'migrate db --to-class fast --dry-run');
    expect(ids(json)).toEqual(expect.arrayContaining(['single-replica', 'backup']));
  });
});

describe('permissions', () => {
  test('every missing verb and resource is listed', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { message } = await refused(world, 'migrate db --to-class fast', 'permission', {
      as: await world.user(rulesOf('status')),
    });
    for (const missing of [
      /create pods\/eviction/,
      /patch persistentvolumes cluster-wide/,
      /create, delete, patch statefulsets.apps/,
    ]) {
      expect(message).toMatch(missing);
    }
    const nobody = await refused(world, 'resize db --size 1Gi', 'permission', { as: await world.user([]) });
    expect(nobody.message).toMatch(/get, list, watch.* statefulsets.apps[^]*leases/);
  });

  test('--allow-restart needs the right to evict before any claim grows', async ({ world }) => {
    await world.statefulSet({ replicas: 1, class: 'offline' });
    const rules = rulesOf('resize').filter(({ resources }) => !resources.includes('pods/eviction'));
    const as = await world.user(rules);
    const { message } = await refused(world, 'resize db --size 1Gi --allow-restart', 'permission', { as });
    expect(message).toContain('create pods/eviction');
  });

  test('each command runs with its own role alone', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    await world.statefulSet({ on: [a1], class: 'offline' });
    const commands = [
      ['relocate', `relocate db --to-node ${a2} ${AGREED}`],
      ['resize', `resize db --size 128Mi --allow-restart ${AGREED}`],
      ['migrate', `migrate db --to-class fast --to-zone zone-b ${AGREED}`],
      ['migrate', `rollback db --prepare ${AGREED}`],
      ['migrate', `resume db ${AGREED}`],
      ['status', 'status db'],
      ['cleanup', 'cleanup db --yes --confirm db'],
      ['relocate', `evacuate --from-node ${a2} --to-node ${a1} ${AGREED}`],
    ];
    world.cordoned.add(a2);
    for (const [role, command] of commands) {
      const proxy = await world.proxy();
      await succeeds(world, command, { as: await world.user(rulesOf(role)), via: proxy });
      const denied = proxy.requests.filter(({ status, path }) => status === 403 && !path.includes('/proxy/'));
      expect(denied.map(({ method, path }) => `${role}: ${method} ${path}`)).toEqual([]);
    }
  });
});

test('bad input names the cause and the near matches, and changes nothing', async ({ world }) => {
  await world.statefulSet({ replicas: 1, volumes: { data: {}, wal: {} } });
  const proxy = await world.proxy();
  const mistakes = {
    'resize bd --size 1Gi': /no StatefulSet bd[^]*Did you mean db/,
    'resize db-0 --size 1Gi': /pod's name. Did you mean db\?/,
    'resume data-db-0': /PVC's name. Did you mean db\?/,
    'resize db --size 1Gi': /several volumeClaimTemplates: data, wal/,
    'resize db --size 1Gi --volume dta': /Did you mean data\?/,
    'resize db --size 1GB --volume data': /Write 1Gi/,
    'migrate db --volume data --to-class fats': /no StorageClass fats[^]*fast/,
    'relocate db --to-node a7': /no node "a7"/,
    'relocate db --to-node a1 --replica 4': /no replica 4/,
    'resize db --szie 1Gi': /Did you mean --size\?/,
  };
  for (const [command, cause] of Object.entries(mistakes)) {
    const { code, stderr } = await world.run(`${command} --yes`, { via: proxy });
    expect([command, code, stderr]).toEqual([command, 2, expect.stringMatching(cause)]);
    expect(stderr).not.toMatch(/^\s+at /m);
  }
  expect(proxy.writes).toEqual([]);
});
