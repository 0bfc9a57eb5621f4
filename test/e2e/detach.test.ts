import { gzipSync } from 'node:zlib';
import { loadAll } from 'js-yaml';
import { describe } from 'vitest';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { runnerRoles } from '../support/leftovers.ts';
import { nodesOf } from '../support/placement.ts';
import {
  detach,
  ends,
  expectRunnerGone,
  killRunner,
  podPath,
  processesOf,
  runnerProxies,
  senderOf,
} from '../support/runner.ts';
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
  podUids,
  refused,
  succeeds,
} from '../support/shorthand.ts';
import { PROMETHEUS, startOperator } from './fixtures/owners/operator.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

async function expectAtRest(world, wanted) {
  await world.ready();
  expect(await classes(world)).toEqual(wanted);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
}

const evictions = (proxy) => proxy.writes.filter(({ path }) => /\/eviction/.test(path));
/** Its rights come a moment after its pods, and go before them. */
function forbidden(world, { requests }) {
  // Asked for only in case that it is allowed: usage, a volume's events, and the journal behind another run's mark on a node.
  const isOptional = (path) =>
    /nodes\/[^/]+\/proxy|namespaces\/default\/events/.test(path) ||
    (/configmaps\/sts-storage-db/.test(path) && !path.includes(world.namespace));
  const isAt =
    (pattern) =>
    ({ method, path, status }) =>
      status < 300 && pattern.test(`${method} ${path}`);
  const removal = requests.findIndex(isAt(/^DELETE \S+\/clusterroles\//));
  return requests
    .slice(requests.findIndex(isAt(/^PATCH \S+-state\b/)), removal < 0 ? undefined : removal)
    .filter(({ status, path }) => status === 403 && !isOptional(path))
    .map(({ method, path }) => `${method} ${path}`);
}

/** Whether the runner's account may do this. */
async function may(world, { namespace, job }, verb, resource, where?) {
  const scope = where ? ['-n', where] : ['-A'];
  const { stdout } = await world.exec([
    'kubectl',
    'auth',
    'can-i',
    verb,
    resource,
    ...scope,
    `--as=system:serviceaccount:${namespace}:${job}`,
  ]);
  return stdout.trim() === 'yes';
}

describe('--detach', () => {
  test('a Job migrates, status shows what a local run would, and only the record is left', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const runner = await detach(world, MIGRATE);
    const lease = await world.api.get(world.path('leases', 'sts-storage-db'));
    expect(lease.spec.holderIdentity).toContain(runner.job);
    const { metadata } = await world.api.get(pathOf('namespaces', undefined, runner.namespace));
    expect(metadata.labels['pod-security.kubernetes.io/enforce']).toBe('restricted');

    const { code, output } = await world.run('status db --watch');
    expect(code, output).toBe(0);
    expect(output).toMatch(
      /db-1: down\n[^]*db-1: back in [^]*db-0: back in [^]*Done: migrate[^]*2 old volumes[^]*sts-storage cleanup db/,
    );
    await expectAtRest(world, ['fast', 'fast']);
    await expectRunnerGone(world, runner);
    const kept = (await world.api.list(world.path('configmaps'))).map((each) => each.metadata.name);
    expect(kept.filter((name) => name.startsWith('sts-'))).toEqual([
      'sts-storage-db',
      'sts-storage.progress.db',
      'sts-storage.trail.db',
    ]);
    const { entries } = (await succeeds(world, 'history db')).json;
    expect(entries).toMatchObject([
      { command: 'migrate', outcome: 'done', runner: `${runner.namespace}/${runner.job}` },
    ]);
    expect(entries[0].user).toMatch(new RegExp(`^system:serviceaccount:${world.namespace}:user-`));
  });

  test(
    'resize, rollback, cleanup, resume and abandon each run in a Job, and are forbidden nothing',
    { timeout: 600_000 },
    async ({ world }) => {
      await world.statefulSet({ replicas: 1 });
      async function finish(command) {
        const { via, runner } = await runnerProxies(world);
        await detach(world, command, { via });
        await ends(world, 0);
        expect(forbidden(world, runner), command).toEqual([]);
      }
      await finish(`resize db --size 128Mi ${AGREED}`);
      expect(await capacities(world)).toEqual(['128Mi']);
      await killed(world, MIGRATE, 'after', AT_OLD_CLAIM_DELETE);
      await finish('abandon db --yes');
      await killed(world, MIGRATE, 'after', AT_OLD_CLAIM_DELETE);
      await finish(`resume db ${AGREED}`);
      await expectAtRest(world, ['fast']);
      await finish(`rollback db ${AGREED}`);
      await expectAtRest(world, ['standard']);
      world.watcher.cleanups++;
      await finish('cleanup db --yes --confirm db');
      expect(await world.volumes()).toHaveLength(1);
      await world.expectNothingLeft();
    },
  );

  test('an evacuation keeps its runner off the nodes that it empties', async ({ ownCluster: world }) => {
    const nodes = (await world.api.list(pathOf('nodes'))).map(({ metadata }) => metadata.name);
    for (const name of ['db', 'logs']) await world.statefulSet({ name, replicas: 1, class: 'shared' });
    const used = [...(await nodesOf(world)), ...(await nodesOf(world, 'logs'))];
    const spared = nodes.find((node) => !used.includes(node));
    const from = nodes.filter((node) => node !== spared);
    const runner = await detach(world, `evacuate --from-node ${from.join()} ${AGREED}`);
    const pods = await world.api.list(pathOf('pods', runner.namespace));
    expect(pods.map(({ spec }) => spec.nodeName)).toEqual([spared, spared]);
    expect((await ends(world, 0)).output).toMatch(/db-0: back in[^]*logs-0: back in[^]*Done: evacuate 2 StatefulSets/);
    expect([await nodesOf(world), await nodesOf(world, 'logs')]).toEqual([[spared], [spared]]);
    await world.expectNothingLeft();
  });

  test('it pauses the operator, with rights over that one resource', async ({ world }) => {
    const operator = world.companions.use(await startOperator(world, PROMETHEUS));
    await detach(world, `resize db --size 128Mi --pause-owner ${AGREED}`);
    expect((await ends(world, 0)).output).toContain('Waiting for you');
    await operator.resize('128Mi');
    await detach(world, `resume db ${AGREED}`);
    await ends(world, 0);
    expect([PROMETHEUS.isPaused(await world.api.get(operator.path)), operator.acts]).toEqual([false, ['created']]);
  });

  test('--start-at copies a whole fleet ahead, and stops no replica before the window', async ({ world }) => {
    for (const name of ['db', 'logs']) await world.statefulSet({ name, replicas: 1, labels: { tier: 'data' } });
    const { via, runner } = await runnerProxies(world);
    const startAt = Date.now() + 60_000;
    let firstStop;
    runner.pause(
      'before',
      AT_EVICTION,
      async () => (firstStop = { at: Date.now(), claims: (await world.claims()).length }),
    );
    await detach(
      world,
      `migrate -l tier=data --to-class fast --start-at ${new Date(startAt).toISOString()} --deadline 1h ${AGREED}`,
      { via },
    );
    await ends(world, 0, 'logs');
    expect([firstStop.at >= startAt, firstStop.claims]).toEqual([true, 4]);
    await expectAtRest(world, ['fast', 'fast']);
  });

  test('a window that is missed leaves the copies prepared', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const before = await podUids(world);
    await detach(world, `migrate db --to-class fast --start-at 0 --deadline 1ms ${AGREED}`);
    expect((await ends(world, 0)).output).toContain('--deadline had passed');
    expect(await podUids(world)).toEqual(before);
  });

  test('a user who may only read prints manifests, and applying them does the work and removes them', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const as = await world.user([
      {
        apiGroups: ['', 'apps', 'policy', 'storage.k8s.io', 'coordination.k8s.io'],
        resources: ['*'],
        verbs: ['get', 'list'],
      },
    ]);
    const via = await world.proxy();
    const printed = await world.run(`${MIGRATE} --detach --dry-run -o manifests`, { as, via });
    expect([printed.code, via.writes], printed.stderr).toEqual([0, []]);
    const job = loadAll(printed.stdout).at(-1);
    expect((await world.exec(['kubectl', 'create', '-f', '-'], { input: printed.stdout })).stderr).toBe('');
    await until('the runner to report', () => world.api.find(world.path('configmaps', 'sts-storage.progress.db')));
    await ends(world, 0);
    await expectAtRest(world, ['fast']);
    expect((await world.api.get(world.path('configmaps', 'sts-storage-db'))).data['journal.json']).not.toContain(
      'permission',
    );
    await expectRunnerGone(world, job.metadata);
  });

  test('--runner-namespace is used, and left as it was', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const home = `${world.namespace}-runners`;
    await world.createGlobal('namespaces', { metadata: { name: home } });
    const runner = await detach(world, `resize db --size 128Mi --runner-namespace ${home} ${AGREED}`);
    expect(runner.namespace).toBe(home);
    await ends(world, 0);
    const kinds = ['jobs', 'pods', 'secrets', 'configmaps', 'leases', 'roles', 'rolebindings', 'serviceaccounts'];
    const left = async () => (await Promise.all(kinds.map((kind) => world.api.list(pathOf(kind, home))))).flat();
    await until('its objects to go', async () =>
      (await left()).every(({ metadata }) => !metadata.name.startsWith('sts-')),
    );
    expect((await world.api.get(pathOf('namespaces', undefined, home))).status.phase).toBe('Active');
  });

  test('what stands against it is said before anything changes', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const gate = await world.run(`${MIGRATE} --detach --gate true`);
    expect([gate.code, gate.stderr]).toEqual([2, expect.stringContaining('--app')]);
    for (const flags of [
      '--start-at 1h',
      '--dry-run -o manifests',
      '--detach --start-at 2027-01-02T00:00Z --deadline 2027-01-01T00:00Z',
    ])
      expect((await world.run(`${MIGRATE} ${flags}`)).code, flags).toBe(2);
    await refused(
      world,
      `migrate db --to-class fast --detach --runner-namespace ${world.namespace}`,
      'runner-namespace',
    );
    await refused(world, 'migrate db --to-class fast --detach --runner-namespace nowhere', 'runner-namespace');
    const as = await world.user([
      { apiGroups: ['', 'apps', 'policy', 'storage.k8s.io', 'coordination.k8s.io'], resources: ['*'], verbs: ['*'] },
    ]);
    expect((await refused(world, 'resize db --size 128Mi --detach', 'permission', { as })).message).toContain(
      'create jobs.batch',
    );

    const { code, json } = await world.run(`${MIGRATE} --detach --runner-image example.test/none -o json`);
    expect([code, json.failure]).toMatchObject([
      1,
      { id: 'runner-not-started', fix: expect.stringContaining('--runner-image') },
    ]);
    expect([await runnerRoles(world), await world.api.find(world.path('configmaps', 'sts-storage-db'))]).toEqual([
      [],
      undefined,
    ]);
  });

  test('a long plan suggests it', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const findings = async (flags) =>
      ids((await succeeds(world, `migrate db --to-class fast --dry-run ${flags}`)).json);
    expect(await findings('--bwlimit 10Ki')).toContain('long-run');
    expect([...(await findings('')), ...(await findings('--bwlimit 10Ki --detach'))]).not.toContain('long-run');
  });
});

describe('a runner that is lost mid-turn', () => {
  test('evicted: it ends the outage, and the other pod goes on', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const { via, runner } = await runnerProxies(world);
    runner.pause('after', atPhase('fencing'), (request) => {
      const { name } = senderOf(request);
      return world.api.create(`${podPath(senderOf(request))}/eviction`, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name },
      });
    });
    await detach(world, MIGRATE, { via });
    await ends(world, 0);
    expect([evictions(runner).length, new Set(evictions(runner).map((each) => senderOf(each).name)).size]).toEqual([
      2, 2,
    ]);
    await expectAtRest(world, ['fast', 'fast']);
  });

  test('cut off with its node: the other pod takes over, and the first writes no more when it is back', async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const { via, runner } = await runnerProxies(world);
    const reconnected = Promise.withResolvers();
    let lost;
    runner.killWith('before', AT_NEW_CLAIM_CREATE, (request) => {
      lost = senderOf(request).uid;
      runner.killWith(
        'before',
        (each) => senderOf(each).uid === lost && !reconnected.at,
        () => reconnected.promise,
        Infinity,
      );
    });
    runner.pause('before', atPhase('done'), async () => {
      reconnected.at = runner.requests.length;
      reconnected.resolve();
      await until('the first pod to be heard again', () =>
        runner.requests.slice(reconnected.at).some((each) => senderOf(each).uid === lost),
      );
    });
    await detach(world, MIGRATE, { via });
    await ends(world, 0);
    const late = runner.requests
      .slice(reconnected.at)
      .filter((each) => senderOf(each).uid === lost && each.type === 'write');
    expect(late.filter(({ status }) => status < 300)).toEqual([]);
    await expectAtRest(world, ['fast']);
  });

  test('killed again and again: it brings the replica back, says so, and goes', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { via, runner } = await runnerProxies(world);
    const isFatal = ({ type, path, body }) =>
      type === 'write' &&
      /persistentvolumeclaims/.test(path) &&
      /"name":"data-db-0"/.test(body) &&
      /"storageClassName":"fast"/.test(body);
    killRunner(world, runner, 'before', isFatal, Infinity);
    const started = await detach(world, MIGRATE, { via });
    expect((await ends(world, 1)).output).toMatch(/died 5 times[^]*its original PV[^]*sts-storage resume db/);
    await world.ready();
    expect((await world.claim('data-db-0')).spec.storageClassName).toBe('standard');
    await expectRunnerGone(world, started);
    await succeeds(world, `resume db ${AGREED}`);
    await expectAtRest(world, ['fast']);
  });

  test('killed in a cleanup: the next pod deletes the rest', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    await succeeds(world, MIGRATE);
    const { via, runner } = await runnerProxies(world);
    let orders = 0;
    killRunner(
      world,
      runner,
      'before',
      ({ body }) => /"persistentVolumeReclaimPolicy":"Delete"/.test(body) && ++orders === 2,
    );
    world.watcher.cleanups++;
    await detach(world, 'cleanup db --yes --confirm db', { via });
    await ends(world, 0);
    expect(await world.volumes()).toHaveLength(2);
  });

  test('refused for a while: it keeps trying to bring the replica back', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { via, runner } = await runnerProxies(world);
    runner.reject(/^POST \S+\/persistentvolumeclaims\b(?=.*"name":"data-db-0")/, 422, 5);
    await detach(world, MIGRATE, { via });
    await ends(world, 1);
    await world.ready();
    await world.expectNoWriteLost();
  });

  test('refused for good: it brings the replica back, and tries no more', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { via, runner } = await runnerProxies(world);
    runner.reject(
      /^POST \S+\/persistentvolumeclaims\b(?=.*"name":"data-db-0")(?=.*"storageClassName":"fast")/,
      422,
      Infinity,
    );
    const started = await detach(world, MIGRATE, { via });
    await ends(world, 1);
    await world.ready();
    await expectRunnerGone(world, started);
    expect(evictions(runner)).toHaveLength(1);
    await world.expectNoWriteLost();
  });
});

describe('stop', () => {
  const askedToStop = (world) =>
    until(
      'the request to stop',
      async () =>
        (await world.api.get(world.path('leases', 'sts-storage-db'))).metadata.annotations['sts-storage/stop'],
    );

  test('ends a runner mid-turn with the replica back, and resume --detach goes on', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const { via, runner } = await runnerProxies(world);
    const stopping = Promise.withResolvers();
    runner.pause('after', AT_EVICTION, async () => {
      stopping.resolve(world.run('stop db -o json'));
      await askedToStop(world);
      await until('the runner to hear', () =>
        runner.requests.some(({ type, status }) => type === 'renewal' && status === 409),
      );
    });
    await detach(world, MIGRATE, { via });
    const { code, json, output } = await stopping.promise;
    expect([code, json.outcome, json.findings[0].fix], output).toEqual([
      0,
      'done',
      expect.stringContaining('resume db'),
    ]);
    expect((await ends(world, 130)).output).toMatch(/Stopped by system:serviceaccount/);
    await world.ready();
    expect((await world.claim('data-db-0')).spec.storageClassName).toBe('standard');

    await detach(world, `resume db ${AGREED}`);
    expect((await world.run('status db --watch -o json')).code).toBe(0);
    await expectAtRest(world, ['fast', 'fast']);
    expect((await succeeds(world, 'stop db')).json.outcome).toBe('unchanged');
  });

  test("ends a run on another machine, and a fleet's by the name of one that still waits", async ({ world }) => {
    for (const name of ['db', 'logs']) await world.statefulSet({ name, replicas: 1, labels: { tier: 'data' } });
    const local = world.start('migrate db --to-class fast --yes --gate false');
    await local.printed(/--gate/);
    await succeeds(world, 'stop db');
    expect((await local.result).code).toBe(130);
    await succeeds(world, 'abandon db --yes');

    await detach(world, `resize -l tier=data --size 128Mi --start-at 1h ${AGREED}`);
    await succeeds(world, 'stop logs');
    await ends(world, 130, 'logs');
    expect(await capacities(world)).toEqual(['64Mi', '64Mi']);
  });

  test('reaches a runner that is at another StatefulSet, though its reports have been deleted', async ({ world }) => {
    for (const name of ['db', 'logs']) await world.statefulSet({ name, replicas: 1, labels: { tier: 'data' } });
    await detach(world, `resize -l tier=data --size 128Mi --start-at 1h ${AGREED}`);
    await world.api.delete(world.path('configmaps', 'sts-storage.progress.logs'));
    expect((await succeeds(world, 'stop logs')).json.findings[0].message).toContain('The run has ended');
    await ends(world, 130);
  });

  test('removes what a command left when it died before its Job', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    await killed(world, `${MIGRATE} --detach`, 'before', /^POST \S+\/jobs/);
    expect(await runnerRoles(world)).toHaveLength(1);
    await succeeds(world, 'stop db');
    await world.expectNothingLeft();
  });
});

describe('a tenant who can edit the namespace', () => {
  async function tenant(world) {
    const subjects = [{ kind: 'User', name: world.namespace }];
    await world.api.create(world.path('rolebindings'), {
      metadata: { name: 'tenant' },
      subjects,
      roleRef: { kind: 'ClusterRole', name: 'admin' },
    });
    return (...words) => world.exec(['kubectl', `--as=${world.namespace}`, ...words]);
  }

  test("can't reach the runner or take its rights, which are few and end with it", async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const kubectl = await tenant(world);
    const runner = await detach(world, `${MIGRATE} --start-at 1h`, { as: 'admin' });
    const attempts = [
      ['get', 'secret', `${runner.job}-orders`, '-n', runner.namespace],
      ['run', 'beside', '--image=busybox', '-n', runner.namespace],
      ['create', 'token', runner.job, '-n', runner.namespace],
      ['delete', 'configmap', `${runner.job}-code`, '-n', runner.namespace],
      ['create', 'clusterrolebinding', world.namespace, `--clusterrole=${runner.job}`, `--user=${world.namespace}`],
    ];
    for (const words of attempts) expect((await kubectl(...words)).stderr, words.join(' ')).toMatch(/forbidden/i);
    const here = await Promise.all(
      ['serviceaccounts', 'pods', 'secrets'].map((kind) => world.api.list(world.path(kind))),
    );
    expect(here.flat().filter(({ metadata }) => metadata.labels?.['sts-storage/run'])).toEqual([]);

    const rights = () =>
      Promise.all([
        may(world, runner, 'patch', 'persistentvolumes'),
        may(world, runner, 'delete', 'persistentvolumeclaims', world.namespace),
        may(world, runner, 'delete', 'persistentvolumeclaims', 'default'),
        may(world, runner, 'get', 'secrets', world.namespace),
        may(world, runner, 'delete', 'persistentvolumes'),
      ]);
    expect(await rights()).toEqual([true, true, false, false, false]);
    await succeeds(world, 'stop db');
    await succeeds(world, 'abandon db --yes');
    await world.expectNothingLeft();
    expect(await rights()).not.toContain(true);
  });

  test("can't give it orders through the journal", async ({ world }) => {
    const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
    await world.statefulSet({ on: [a1] });
    const kubectl = await tenant(world);
    const { via, runner } = await runnerProxies(world);
    await detach(world, `${MIGRATE} --start-at 45s`, { as: 'admin', via });
    await until('the copy to begin', async () => (await world.claims()).length > 1);
    let writesBefore;
    // The next pod would go by the journal: it is to cordon nodes, and to run the tenant's image.
    const edited = Promise.withResolvers();
    runner.pause(
      'before',
      ({ type }) => type === 'renewal',
      async (request) => {
        await world.api.delete(podPath(senderOf(request)), { gracePeriodSeconds: 0 });
        await until('the pod to die', () => processesOf(world, senderOf(request).uid).length === 0);
      },
    );
    runner.pause(
      'before',
      ({ method, path }) => method === 'PATCH' && /-state\b/.test(path),
      async () => {
        const { data } = await world.api.get(world.path('configmaps', 'sts-storage-db'));
        const journal = JSON.parse(data['journal.json']);
        journal.operation.plan.replicas[0].to = { node: a2, allowed: [a2] };
        journal.operation.settings.moverImage = 'lab.test/theirs:1';
        edited.resolve(
          await kubectl(
            'patch',
            'configmap',
            'sts-storage-db',
            '-p',
            JSON.stringify({ data: { 'journal.json': JSON.stringify(journal) } }),
          ),
        );
        writesBefore = runner.writes.length;
      },
    );
    expect((await edited.promise).code).toBe(0);
    expect((await ends(world, 4)).output).toContain('edited its journal');
    const after = runner.writes.slice(writesBefore).filter(({ path }) => !/sts-storage[-.](\w{8}|progress)/.test(path));
    expect([after, await nodesOf(world)]).toEqual([[], [a1]]);
  });

  test('and code that is not what the Job names is never run', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const via = await world.proxy();
    via.mutate = ({ body }) =>
      /"code\.gz"/.test(body)
        ? body.replace(/"code\.gz":"[^"]*"/, `"code.gz":"${gzipSync('').toString('base64')}"`)
        : undefined;
    const { code, json } = await world.run(`${MIGRATE} --detach -o json`, { via });
    expect([code, json.failure.clusterSaid]).toEqual([1, expect.stringContaining('match the digests in its Job')]);
    await world.expectNothingLeft();
  });
});
