import fs from 'node:fs';
import { hasRealUsers } from '../../scripts/bench/copy-rig.ts';
import { expectDone, expectFinding, expectMigrated, GO, moversSeen, remember } from '../support/copying.ts';
import { describeTree, expectSameTrees, plantEverything, sh } from '../support/file-tree.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { AT_EVICTION } from '../support/shorthand.ts';

const TO_FAST = `migrate db --to-class fast ${GO}`;
const restrict = (world) =>
  world.api.patch(pathOf('namespaces', undefined, world.namespace), {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
const ownerAndMode = (root: string) => describeTree(root).entries['.'].split(' ').slice(0, 3);

test('every entry, owner and mode is kept, with the changes made just before the stop', async ({ world }) => {
  await world.statefulSet({
    replicas: 1,
    pod: { securityContext: { fsGroup: 2000, fsGroupChangePolicy: 'OnRootMismatch' } },
  });
  const old = await world.files('data-db-0');
  fs.mkdirSync(`${old}/tree`);
  plantEverything(`${old}/tree`);
  sh(
    `${old}/tree`,
    'mkdir left right; echo l >left/f; echo r >right/f; echo aaa >same; touch -d @1 left/f right/f same',
  );
  const via = await world.proxy();
  via.pause('before', AT_EVICTION, () =>
    sh(`${old}/tree`, 'echo bbb >same; touch -d @1 same; mv left x; mv right left; mv x right; rm dangling'),
  );

  expectDone(await world.run(TO_FAST, { via }));

  const fresh = await world.files('data-db-0');
  expect(fresh).not.toBe(old);
  expectSameTrees({ source: `${old}/tree`, target: `${fresh}/tree` });
  expect(ownerAndMode(fresh)).toEqual(ownerAndMode(old));
  expect(ownerAndMode(`${fresh}/lost+found`)).toEqual(ownerAndMode(`${old}/lost+found`));
  expect(fs.statSync(`${fresh}/tree/sparse`).blocks).toBeLessThan(100);
  expect(moversSeen(world).map(({ metadata }) => metadata.labels['sts-storage/role'])).toEqual(['inspector', 'source']);
  await expectMigrated(world, 'fast');
});

test('a local disk is copied to another zone over TLS, with its own key and NetworkPolicy', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1], class: 'local' });
  const via = await world.proxy();
  via.pause('before', AT_EVICTION, async () => {
    const [policy] = await world.api.list(`/apis/networking.k8s.io/v1/namespaces/${world.namespace}/networkpolicies`);
    const rule = { ports: [{ port: 2222, protocol: 'TCP' }] };
    const peers = [{ podSelector: policy.spec.podSelector }];
    expect(policy.spec).toMatchObject({ ingress: [{ ...rule, from: peers }], egress: [{ ...rule, to: peers }] });
    for (const { metadata } of moversSeen(world))
      expect(metadata.labels).toMatchObject(policy.spec.podSelector.matchLabels);
    expect((await world.pod('db-0')).metadata.labels).not.toMatchObject(policy.spec.podSelector.matchLabels);
  });

  expectDone(await world.run(`relocate db --to-node ${b1} --allow-copy --verify full ${GO}`, { via }));

  expect((await world.pod('db-0')).spec.nodeName).toBe(b1);
  expect(moversSeen(world).map(({ spec }) => spec.nodeName)).toEqual([b1, b1, a1]);
  expect(moversSeen(world, 'source')[0].metadata.annotations['sts-storage/signal']).toMatch(/^final \S+ full$/);
  await expectMigrated(world, 'local');
});

test.for(['on one node', 'across zones'])(
  'under the restricted level the mover is the application’s user, %s',
  { tags: 'real-nodes' },
  async (way, { world, skip }) => {
    if (world.sandbox && !hasRealUsers) skip('needs real users');
    const { a1, b1 } = await world.nodes();
    await restrict(world);
    await world.statefulSet({
      on: [a1],
      user: 999,
      onStart: 'mkdir -p /data/own; chmod 700 /data/own; echo x >>/data/own/f',
    });

    expectDone(await world.run(way === 'across zones' ? `${TO_FAST} --to-node ${b1}` : TO_FAST));

    expect(moversSeen(world).map(({ spec }) => spec.securityContext.runAsUser)).toEqual([999, 999, 999]);
    expect(moversSeen(world, 'source')[0].spec.securityContext.fsGroup).toBeUndefined();
    if (world.sandbox) expect(fs.readFileSync(`${await world.files('data-db-0')}/own/f`, 'utf8')).toBe('x\nx\n');
    await expectMigrated(world, 'fast');
  },
);

test.skipIf(!hasRealUsers)('under the restricted level a file of another user stops the copy', async ({ world }) => {
  await restrict(world);
  await world.statefulSet({ replicas: 1, user: 999 });
  sh(await world.files('data-db-0'), 'echo secret >theirs; chown 5:5 theirs; chmod 600 theirs');
  const replica = await remember(world);

  expectFinding(await world.run(TO_FAST), 1, 'mover-permission', /theirs belongs to 5:5/);

  await replica.expectNeverStopped();
});

test('several templates, a subPath, a long name and ordinals.start take one restart', async ({ world }) => {
  const name = 'a-rather-long-name-for-a-statefulset-of-52-characters'.slice(0, 52);
  const volumes = { 'write-ahead-log': {}, data: { subPath: 'inner' } };
  await world.statefulSet({ name, replicas: 1, volumes, spec: { ordinals: { start: 7 } } });
  const via = await world.proxy();

  expectDone(await world.run(`migrate ${name} --to-class fast --volume data --volume write-ahead-log ${GO}`, { via }));

  expect(via.writes.filter(({ path }) => path.includes('/eviction'))).toHaveLength(1);
  await expectMigrated(world, 'fast', name);
});

test.for([
  ['ReadWriteOncePod', {}, 'a1'],
  ['ReadWriteOncePod block', { volumeMode: 'Block' }, 'b1'],
] as const)(
  'a %s volume is copied while its replica is down, as the plan warns',
  { tags: 'real-nodes' },
  async ([, claim, to], { world }) => {
    const nodes = await world.nodes();
    await world.statefulSet({ on: [nodes.a1], size: '16Mi', claim: { ...claim, accessModes: ['ReadWriteOncePod'] } });

    const result = await world.run(to === 'a1' ? TO_FAST : `${TO_FAST} --to-node ${nodes[to]}`);

    expectFinding(result, 0, 'cold-copy');
    expect(moversSeen(world, 'probe')).toHaveLength(1);
    await expectMigrated(world, 'fast');
  },
);

test('the claims of a StatefulSet scaled to zero are copied side by side', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await world.scale(0);

  expectDone(await world.run(`${TO_FAST} --parallel 2`));

  expect(moversSeen(world, 'source').map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined, undefined]);
  await world.scale(2);
  await expectMigrated(world, 'fast');
});

test("the claim's labels and annotations are kept, and its dataSource is not used again", async ({ world }) => {
  const dataSource = { kind: 'PersistentVolumeClaim', name: 'last-year' };
  const metadata = { name: 'data-db-0', labels: { team: 'a' }, annotations: { 'example.com/backup': 'daily' } };
  const spec = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'standard',
    resources: { requests: { storage: '64Mi' } },
  };
  world.needsSandbox();
  const claims = world.path('persistentvolumeclaims');
  await world.api.create(claims, { metadata: { name: 'last-year' }, spec: { ...spec, storageClassName: 'immediate' } });
  await until('the source to be bound', async () => (await world.claim('last-year')).status.phase === 'Bound');
  await world.api.create(claims, { metadata, spec: { ...spec, dataSource } });
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();

  expectDone(await world.run(TO_FAST, { via }));

  expect((await world.claim('data-db-0')).metadata).toMatchObject(metadata);
  const staging = via.writes.find(({ method, body }) => method === 'POST' && body.includes('"staging"'));
  expect(staging.body).not.toMatch(/last-year|"team"/);
  await world.expectNoWriteLost();
});

test('a volume that binds at once in another zone takes its replica there', async ({ world }) => {
  const { a1, a2, b1 } = await world.nodes();
  await world.statefulSet({ on: [b1] });

  expectDone(await world.run(`migrate db --to-class immediate --accept immediate-binding ${GO}`));

  expect([a1, a2]).toContain((await world.pod('db-0')).spec.nodeName);
  await expectMigrated(world, 'immediate');
});

test('a volume that binds at once where the replica may not run is never swapped in', async ({ world }) => {
  const { b1 } = await world.nodes();
  await world.statefulSet({ on: [b1], pod: { nodeSelector: { 'topology.kubernetes.io/zone': 'zone-b' } } });
  const replica = await remember(world);

  const result = await world.run(`migrate db --to-class immediate --accept immediate-binding ${GO}`);

  expectFinding(result, 1, 'volume-unreachable', /zone-a/);
  await replica.expectNeverStopped();
});

test('an injected sidecar that never ends does not hold the copy up', async ({ world }) => {
  world.needsSandbox();
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  // What a mesh's webhook would do to the request.
  const inject = async (request) => {
    const pod = JSON.parse(request.body);
    expect(pod.metadata.labels['sidecar.istio.io/inject']).toBe('false');
    const command = ['sh', '-c', 'trap exit TERM; sleep 3600 & wait'];
    pod.spec.containers.unshift({ name: 'proxy', image: 'lab.test/tools:1', command });
    await world.api.create(world.path('pods'), pod);
  };
  for (const role of ['inspector', 'source'])
    via.pause('before', new RegExp(`^POST \\S+/pods\\?\\S* .*-${role}"`), inject);

  expectDone(await world.run(TO_FAST, { via }));

  expect(moversSeen(world).map(({ spec }) => spec.containers.length)).toEqual([2, 2]);
  await expectMigrated(world, 'fast');
});

test("a mover stays on its node where admission widens the affinity of pods that can't be evicted", async ({
  world,
}) => {
  world.needsSandbox();
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  // As GKE Autopilot does.
  via.mutate = ({ method, path, body }) => {
    if (method !== 'POST' || !/\/pods\?/.test(path) || !body.includes('safe-to-evict')) return undefined;
    const pod = JSON.parse(body);
    const matchExpressions = [{ key: 'kubernetes.io/os', operator: 'Exists' }];
    pod.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.push({
      matchExpressions,
    });
    return JSON.stringify(pod);
  };

  expectDone(await world.run(TO_FAST, { via }));

  const termsOf = ({ spec }) =>
    spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
  expect(moversSeen(world).map((pod) => termsOf(pod).length)).toEqual([1, 1]);
  await expectMigrated(world, 'fast');
});
