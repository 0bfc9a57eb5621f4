// A pod is stopped only if it can start again. Each row changes the world twice: before the plan, and just before the stop.
import { setTimeout as sleep } from 'node:timers/promises';
import { expectFinding, expectMigrated, remember } from '../support/copying.ts';
import { expect, pathOf, test, until } from '../support/fixture.ts';
import { AGREED, AT_EVICTION, capacities, ids, refused, requests, retire, succeeds } from '../support/shorthand.ts';
import { snapshotClass } from '../support/snapshots.ts';
import { startWebhook } from './fixtures/owners/admission.ts';

const MIGRATE = 'migrate db --to-class fast';
const IDLE = { name: 'idle', image: 'lab.test/tools:1', command: ['sh', '-c', 'trap exit TERM; sleep 9999 & wait'] };

/** Matches the last write of a turn before its final check: the one that sets the new PV to Retain. */
function atLastCheck() {
  let retained = 0;
  return ({ type, path, body }) =>
    type === 'write' && path.includes('/persistentvolumes/') && body.includes('"Retain"') && ++retained === 2;
}

/** A row for an object that the pod needs, and that is deleted. */
const needing = (resource, object, set, isGlobal = false) => ({
  async setUp(world) {
    const name = world.namespace;
    const collection = isGlobal ? pathOf(resource) : world.path(resource);
    const create = () => world.api.create(collection, { metadata: { name }, ...object });
    await (isGlobal ? world.createGlobal(resource, { metadata: { name }, ...object }) : create());
    await world.statefulSet({ replicas: 1, ...set(name) });
    return () => world.api.delete(`${collection}/${name}`).then(() => create);
  },
});

/** A row for a merge patch, and the one that undoes it. */
const patching = (pathIn, change, undo, before = (world) => world.statefulSet({ replicas: 1 })) => ({
  async setUp(world) {
    await before(world);
    const path = await pathIn(world);
    return () => world.api.patch(path, change).then(() => () => world.api.patch(path, undo));
  },
});

/** A row for a webhook's answer to some requests. */
const admitting = (resource, review) => ({
  async setUp(world) {
    await world.statefulSet({ replicas: 1 });
    const webhook = world.companions.use(await startWebhook(world, { resources: [resource] }));
    const isMeant = ({ userInfo, kind }) => userInfo.username.includes(world.namespace) && kind.kind !== 'StatefulSet';
    return () => {
      webhook.review = (request) => isMeant(request) && review(request);
      return () => (webhook.review = undefined);
    };
  },
});

const denying = (resource, matches) =>
  admitting(resource, (request) => matches(request) && { deny: 'not in this cluster' });
const isReplica = ({ object }) => /^db-0/.test(object?.metadata.name) && !object.metadata.labels['sts-storage/role'];
const creates =
  (storageClass) =>
  ({ operation, object }) =>
    operation === 'CREATE' && object.spec.volumeName && object.spec.storageClassName === storageClass;
const finalizersAdded = ({ object, oldObject }) =>
  (object?.metadata.finalizers?.length ?? 0) - (oldObject?.metadata.finalizers?.length ?? 0);
const fromSecret = (name) => ({ container: { env: [{ name: 'A', valueFrom: { secretKeyRef: { name, key: 'a' } } }] } });
const claimPath = (world) => world.path('persistentvolumeclaims', 'data-db-0');
const volumePath = async (world) =>
  pathOf('persistentvolumes', undefined, (await world.volume('data-db-0')).metadata.name);
const PROTECTED = ['kubernetes.io/pvc-protection'];

async function onOneNode(world, options = {}) {
  await world.nodes({ a1: { zone: 'zone-a' } });
  await world.statefulSet({ replicas: 1, ...options });
}

const quotaOf = (hard) => ({
  async setUp(world) {
    await world.statefulSet({ replicas: 1 });
    return async () => {
      await world.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'tight' }, spec: { hard } });
      await until(
        'the quota to be counted',
        async () => (await world.api.get(world.path('resourcequotas', 'tight'))).status?.used,
      );
      return () => world.api.delete(world.path('resourcequotas', 'tight'));
    };
  },
});

// What happens; the check that refuses the plan; its words; and how to make it happen, which returns how to undo it.
const MAY_CLEAR = [
  [
    'its PriorityClass is deleted',
    'pod-admission',
    /no PriorityClass/,
    needing('priorityclasses', { value: 10 }, (priorityClassName) => ({ pod: { priorityClassName } }), true),
  ],
  [
    'its ServiceAccount is deleted',
    'pod-admission',
    /serviceaccount .* not found/,
    needing('serviceaccounts', {}, (serviceAccountName) => ({
      pod: { serviceAccountName, automountServiceAccountToken: false },
    })),
  ],
  [
    'Pod Security is tightened',
    'pod-admission',
    /violates PodSecurity.*IPC_LOCK/,
    patching(
      (world) => pathOf('namespaces', undefined, world.namespace),
      { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } } },
      { metadata: { labels: null } },
      (world) =>
        world.statefulSet({ replicas: 1, container: { securityContext: { capabilities: { add: ['IPC_LOCK'] } } } }),
    ),
  ],
  ['the quota of pods is used up', 'pod-admission', /quota tight limits pods to 0/, quotaOf({ pods: '0' })],
  [
    'its Secret is deleted',
    'pod-reference',
    /the Secret \S+, which doesn't exist/,
    needing('secrets', { stringData: { a: 'b' } }, fromSecret),
  ],
  [
    'a key of its Secret is removed',
    'pod-reference',
    /the key a, which the Secret db doesn't have/,
    patching(
      (world) => world.path('secrets', 'db'),
      { data: { a: null } },
      { data: { a: btoa('b') } },
      async (world) => {
        await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData: { a: 'b', c: 'd' } });
        await world.statefulSet({ replicas: 1, ...fromSecret('db') });
      },
    ),
  ],
  [
    'its ConfigMap is deleted',
    'pod-reference',
    /the ConfigMap \S+, which/,
    needing('configmaps', { data: { a: 'b' } }, (name) => ({ container: { envFrom: [{ configMapRef: { name } }] } })),
  ],
  [
    'a webhook would send its next pod to a pool with no node',
    'next-node',
    /outside the pod's nodeSelector pool=none/,
    admitting(
      'pods',
      (request) =>
        request.operation === 'CREATE' &&
        isReplica(request) && { patch: [{ op: 'add', path: '/spec/nodeSelector', value: { pool: 'none' } }] },
    ),
  ],
  [
    'its only node is cordoned',
    /no-node|next-node/,
    /a1: cordoned/,
    {
      async setUp(world) {
        await onOneNode(world);
        return () => world.cordon(world.ownNodes[0]).then(() => () => world.uncordon(world.ownNodes[0]));
      },
    },
  ],
  [
    'a Pending pod waits for its room',
    'pending-pods',
    /Pending pod \S+\/batch would take db-0's room/,
    {
      async setUp(world) {
        const resources = { requests: { cpu: '9' } };
        await onOneNode(world, { container: { resources } });
        return async () => {
          await world.api.create(world.path('pods'), {
            metadata: { name: 'batch' },
            spec: world.confine({ containers: [{ ...IDLE, resources }] }),
          });
          await until('batch to be unschedulable', async () => (await world.pod('batch')).status.conditions);
          return () => world.api.delete(world.path('pods', 'batch'));
        };
      },
    },
  ],
  [
    'its pod may get no finalizer',
    'admission',
    /add a finalizer to the pod db-0/,
    denying('pods', (request) => finalizersAdded(request) > 0),
  ],
  ['its pod may not be evicted', 'admission', /not in this cluster/, denying('pods/eviction', () => true)],
  [
    'its PVC may get no finalizer',
    'admission',
    /add a finalizer to the PVC/,
    denying('persistentvolumeclaims', (request) => request.operation === 'UPDATE' && finalizersAdded(request) > 0),
  ],
  [
    'its PVC may not be deleted',
    'admission',
    /delete the old PVC/,
    denying('persistentvolumeclaims', ({ operation }) => operation === 'DELETE'),
  ],
  [
    'its PVC must keep its protection',
    'admission',
    /remove the finalizers/,
    denying('persistentvolumeclaims', (request) => request.operation === 'UPDATE' && finalizersAdded(request) < 0),
  ],
  [
    'a new PVC may not name its PV',
    'admission',
    /create the new PVC data-db-0: .*not in this cluster/,
    denying('persistentvolumeclaims', creates('fast')),
  ],
  [
    'the old PVC may not be created again',
    'no-way-back',
    /again on its old PV: .*not in this cluster/,
    denying('persistentvolumeclaims', creates('standard')),
  ],
  [
    'a quota retires the old StorageClass',
    'no-way-back',
    /quota retired limits/,
    { setUp: (world) => world.statefulSet({ replicas: 1 }).then(() => () => retire(world, 'standard')) },
  ],
  [
    'a webhook would give the new PVC another StorageClass',
    'admission',
    /storageClassName from .*fast.* to .*fixed/,
    admitting(
      'persistentvolumeclaims',
      (request) =>
        creates('fast')(request) && { patch: [{ op: 'replace', path: '/spec/storageClassName', value: 'fixed' }] },
    ),
  ],
  [
    'a PV may not be bound to another PVC',
    'admission',
    /bind the PV of data-db-0/,
    denying('persistentvolumes', ({ object }) => !object.spec.claimRef.uid),
  ],
  [
    'another controller puts a finalizer on its PVC',
    'claim-finalizer',
    /has the finalizer example.test\/clone/,
    patching(
      claimPath,
      { metadata: { finalizers: [...PROTECTED, 'example.test/clone'] } },
      { metadata: { finalizers: PROTECTED } },
    ),
  ],
];

const LASTING = [
  [
    'its PV is a placeholder of a virtual cluster',
    'stand-in-volume',
    /only a placeholder/,
    patching(
      volumePath,
      { metadata: { labels: { 'vcluster.loft.sh/fake-pv': 'true' } } },
      { metadata: { labels: null } },
    ),
  ],
  [
    'a webhook keeps its PV from being Retain',
    'stand-in-volume',
    /back from Retain/,
    admitting('persistentvolumes', () => ({
      patch: [{ op: 'replace', path: '/spec/persistentVolumeReclaimPolicy', value: 'Delete' }],
    })),
  ],
];

/** Sees the plan refused, undoes the change, and makes it again at the last moment of a run. */
async function refusedThenStarted(world, id, words, { setUp }) {
  const change = await setUp(world);
  // Admission hears of a change through its own watch.
  const settled = async (work) => (await Promise.all([work, Promise.resolve(work).then(() => sleep(500))]))[0];
  const replica = await remember(world);

  let undo = await settled(change());
  const dry = await world.proxy();
  const { code, json, output } = await world.run(`${MIGRATE} ${AGREED} -o json`, { via: dry });
  expect([code, dry.writes], output).toEqual([3, []]);
  expect(json.findings, output).toContainEqual(
    expect.objectContaining({
      id: expect.stringMatching(id),
      severity: 'error',
      message: expect.stringMatching(words),
    }),
  );
  await settled(undo());

  const via = await world.proxy();
  via.pause('after', atLastCheck(), async () => (undo = await settled(change())));
  return { run: world.start(`${MIGRATE} ${AGREED}`, { via }), replica, undo: () => undo() };
}

test.for(MAY_CLEAR)('a replica is not stopped while %s', async ([, id, words, row], { world }) => {
  const { run, replica, undo } = await refusedThenStarted(world, id, words, row);

  await run.printed(new RegExp(`db-0: waiting [^]*(?:${words.source})`));
  await replica.expectNeverStopped();
  // One row for each check shows that the run then goes on.
  if (MAY_CLEAR.find((each) => each[1] === id)[3] !== row) return;
  await undo();

  expect((await run.result).code, run.output).toBe(0);
  await expectMigrated(world, 'fast');
});

test.for(LASTING)('the run ends with the replica running when %s', async ([, id, words, row], { world }) => {
  const { run, replica } = await refusedThenStarted(world, id, words, row);

  expect([(await run.result).code, run.output]).toEqual([1, expect.stringMatching(words)]);
  await replica.expectNeverStopped();
});

test('the run ends with the replica running when its PVC is deleted just before the stop', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const { metadata } = await world.pod('db-0');
  const via = await world.proxy();
  via.pause('after', atLastCheck(), () => world.api.delete(claimPath(world)));

  expectFinding(await world.run(`${MIGRATE} ${AGREED} -o json`, { via }), 1, 'claim-terminating');
  expect((await world.pod('db-0')).metadata).toMatchObject({ uid: metadata.uid, resourceVersion: expect.any(String) });
  expect(via.writes.filter(({ path }) => path.includes('/eviction'))).toEqual([]);
});

test.for([
  ['relocate', (world) => `relocate db --to-node ${world.ownNodes.find((node) => node.endsWith('a2'))}`],
  ['a resize that may restart', () => 'resize db --size 128Mi --allow-restart'],
])('%s is refused too when the pod would not be admitted again', async ([, command], { world }) => {
  const { a1 } = await world.nodes();
  await world.api.create(world.path('serviceaccounts'), { metadata: { name: 'db' } });
  await world.statefulSet({ on: [a1], pod: { serviceAccountName: 'db' } });
  await world.api.delete(world.path('serviceaccounts', 'db'));

  await refused(world, command(world), 'pod-admission');
  await succeeds(world, 'resize db --size 128Mi --dry-run');
});

test('resume refuses a prepared migration whose node has been cordoned since', async ({ world }) => {
  await onOneNode(world, { class: 'local' });
  const replica = await remember(world);
  const local = await world.storageClass({ scope: 'node' });
  await succeeds(world, `migrate db --to-class ${local} --prepare ${AGREED}`);
  await world.cordon(world.ownNodes[0]);

  expect((await refused(world, 'resume db', 'next-node')).message).toMatch(/a1: cordoned/);

  await replica.expectNeverStopped();
  await world.uncordon(world.ownNodes[0]);
  await succeeds(world, `resume db ${AGREED}`);
  await expectMigrated(world, local);
});

test("a backup's snapshot that begins during the copy is waited for with the replica running", async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);
  const spec = {
    volumeSnapshotClassName: await snapshotClass(world, { fullSeconds: '12' }),
    source: { persistentVolumeClaimName: 'data-db-0' },
  };
  const via = await world.proxy();
  via.pause('after', atLastCheck(), async () => {
    await world.apply({
      apiVersion: 'snapshot.storage.k8s.io/v1',
      kind: 'VolumeSnapshot',
      metadata: { name: 'nightly' },
      spec,
    });
    await until('the finalizer', async () => (await world.claim('data-db-0')).metadata.finalizers.length > 1);
  });
  let atStop;
  via.pause(
    'before',
    AT_EVICTION,
    async () => (atStop = await world.api.get(world.path('volumesnapshots', 'nightly'))),
  );

  const { code, output } = await world.run(`${MIGRATE} ${AGREED}`, { via });

  expect([code, atStop.status.readyToUse], output).toEqual([0, true]);
  expect(output).toMatch(/waiting .*pvc-as-source-protection/s);
  expect((await world.volume('data-db-0')).metadata.name).not.toBe(replica.volume.metadata.name);
});

test('a finalizer that arrives while the replica is down sends it back to wait on its old PV', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const replica = await remember(world);
  const via = await world.proxy();
  via.pause('after', AT_EVICTION, () =>
    world.api.patch(claimPath(world), { metadata: { finalizers: [...PROTECTED, 'example.test/clone'] } }),
  );

  const run = world.start(`${MIGRATE} ${AGREED}`, { via });
  await run.printed(/while db-0 was down[^]*waiting .*release its PVC/);
  await replica.expectOnOldVolume();
  await world.api.patch(claimPath(world), { metadata: { finalizers: PROTECTED } });

  expect((await run.result).code, run.output).toBe(0);
  await expectMigrated(world, 'fast');
});

test.for([
  ['just before the stop', atLastCheck],
  ['while the replica is down', () => AT_EVICTION],
])('a PVC that someone grows %s is not shrunk back', async ([, moment], { world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  via.pause('after', moment(), () =>
    world.api.patch(claimPath(world), { spec: { resources: { requests: { storage: '1Gi' } } } }),
  );

  await succeeds(world, `${MIGRATE} ${AGREED}`, { via });

  expect([await requests(world), await capacities(world)]).toEqual([['1Gi'], ['1Gi']]);
  await expectMigrated(world, 'fast');
});

test.for([
  ['a peer', '', (world) => world.setReady('db-0', false), (world) => world.setReady('db-0', true)],
  ['the gate', '--gate "test -e open"', () => {}, (world) => sleep(6000).then(() => world.exec('touch open'))],
])('after a wait for %s, the copy catches up again', async ([, flags, block, unblock], { world }) => {
  await world.statefulSet({ replicas: 2, parallel: true, probe: true });
  await succeeds(world, `${MIGRATE} --replica 1 --prepare ${AGREED}`);
  await block(world);
  const via = await world.proxy();
  let copiedAtStop;
  via.pause('before', AT_EVICTION, async () => {
    const staging = (await world.claims()).find(({ metadata }) => metadata.name.endsWith('-new'));
    copiedAtStop = (await world.exec(['ls', await world.files(staging.metadata.name)])).stdout;
  });

  const run = world.start(`resume db ${flags} ${AGREED}`, { via });
  await run.printed(/db-1: waiting .*(db-0 to be Ready|--gate)/);
  await world.exec(['touch', `${await world.files('data-db-1')}/written-during-the-wait`]);
  const before = via.writes.length;
  await unblock(world);

  expect((await run.result).code, run.output).toBe(0);
  expect(copiedAtStop).toContain('written-during-the-wait');
  expect(via.writes.slice(before).some(({ body }) => body.includes('"catch-up '))).toBe(true);
});

test("a webhook's 429 for an eviction is one wait, which ends at --timeout", async ({ world }) => {
  const deny = await admitting('pods/eviction', () => ({
    deny: 'a pod of another zone is not ready',
    code: 429,
  })).setUp(world);
  const replica = await remember(world);
  await succeeds(world, `${MIGRATE} --prepare ${AGREED}`);
  deny();

  const { code, output } = await world.run('resume db --yes --timeout 6s');

  expect(code, output).toBe(1);
  expect(output).toMatch(/Gave up after 6.0s of waiting for an admission webhook[^]*another zone is not ready/);
  expect(output).not.toContain('Still trying');
  await replica.expectNeverStopped();
});

test('the labels of --mover-template satisfy a policy that wants them on every pod and PVC', async ({ world }) => {
  const labels = { team: 'data' };
  await world.statefulSet({
    replicas: 1,
    labels,
    edit: ({ spec }) => (spec.volumeClaimTemplates[0].metadata.labels = labels),
  });
  await using webhook = await startWebhook(world, { resources: ['pods', 'persistentvolumeclaims'] });
  webhook.review = ({ operation, object }) =>
    operation === 'CREATE' && !object.metadata.labels?.team && { deny: 'the label team is required' };
  await world.exec(['sh', '-c', 'echo "metadata: { labels: { team: data } }" >labels.yaml']);

  expect((await refused(world, MIGRATE, 'admission')).fix).toContain('--mover-template');
  await succeeds(world, `${MIGRATE} --mover-template labels.yaml ${AGREED}`);

  await expectMigrated(world, 'fast');
});

test('a template whose PVCs the controller could not create is refused', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await using webhook = await startWebhook(world, { resources: ['persistentvolumeclaims'] });
  webhook.review = ({ operation, object }) =>
    operation === 'CREATE' && object.spec.resources?.requests.storage === '128Mi' && { deny: 'new PVCs start at 64Mi' };

  expect((await refused(world, 'resize db --size 128Mi', 'scale-up')).message).toMatch(/data-db-1 .*start at 64Mi/);
});

test('what a user may not rehearse is listed as not verified, and a missing Secret is still found', async ({
  world,
}) => {
  const remove = await needing('secrets', { stringData: { a: 'b' } }, fromSecret).setUp(world);
  const roles = await Promise.all(
    ['migrate', 'relocate'].map((name) => world.api.get(pathOf('clusterroles', undefined, `test-sts-storage-${name}`))),
  );
  const [migrator, relocator] = await Promise.all(roles.map(({ rules }) => world.user(rules)));
  const messages = async (command, as) =>
    (await succeeds(world, `${command} --dry-run`, { as })).json.findings
      .filter(({ id }) => id === 'not-verified')
      .map(({ message }) => message);

  expect(await messages(MIGRATE, migrator)).toContainEqual(expect.stringMatching(/Secret \S+ has the key a/));
  const { nodeName } = (await world.pod('db-0')).spec;
  expect(await messages(`relocate db --from-node ${nodeName}`, relocator)).toContainEqual(
    expect.stringMatching(/Secret \S+ exists/),
  );
  expect(ids((await succeeds(world, `${MIGRATE} --dry-run`)).json)).not.toContain('not-verified');

  await remove();
  await refused(world, MIGRATE, 'pod-reference', { as: migrator });
});

test("no request for a pod's Secret asks for its values", async ({ world }) => {
  await needing('secrets', { stringData: { a: 'b' } }, fromSecret).setUp(world);

  const { output } = await succeeds(world, `${MIGRATE} --dry-run -v 7`);

  expect(output).toMatch(/GET \S+\/secrets\/.*\n +accept: .*as=Table/);
});

test('the watcher notices a replica that was stopped although it could not come back', async ({ world }) => {
  const remove = await needing('serviceaccounts', {}, (serviceAccountName) => ({
    pod: { serviceAccountName, automountServiceAccountToken: false },
  })).setUp(world);
  await succeeds(world, `${MIGRATE} --prepare ${AGREED}`);
  await remove();
  await sleep(1500);

  const { code } = await world.run('resume db --accept pod-admission --yes --timeout 10s');

  expect([code, (await world.watcher.violations()).map(({ rule }) => rule)]).toEqual([1, ['comes-back']]);
  world.watcher.waive('comes-back');
});
