import { tolerate } from '../../scripts/sandbox/api.ts';
import { expect, test, until } from '../support/fixture.ts';
import { ledgerStatefulSet } from '../support/ledger-app.ts';
import { startWebhook } from './fixtures/owners/admission.ts';
import {
  CREATE_SET,
  DELETE_SET,
  expectFailure,
  expectOutcome,
  expectRefusal,
  RESIZE,
  RESUME,
  sizeOf,
  uidsOf,
} from './fixtures/owners/story.ts';

const ONE = { replicas: 1 };
const DELETE_CLAIMS = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Retain' } };

const setPath = (world) => world.path('statefulsets', 'db');
const untilGone = (world) => until('the StatefulSet to go', async () => !(await world.api.find(setPath(world))));
const editPodTemplate = (world) =>
  world.api.patch(setPath(world), { spec: { template: { metadata: { annotations: { version: '2' } } } } });

async function expectReplaced(world, pods) {
  const set = await world.set();
  expect(sizeOf(set)).toBe('128Mi');
  const now = await world.pods();
  expect(uidsOf(now)).toEqual(uidsOf(pods));
  expect(now.map(({ metadata }) => metadata.ownerReferences[0].uid)).toEqual(pods.map(() => set.metadata.uid));
  await world.expectNothingLeft();
  return set;
}

test('everything else about the StatefulSet survives, an edit made during the run included', async ({ world }) => {
  const parent = await world.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'parent' } });
  await world.statefulSet({
    replicas: 2,
    parallel: true,
    spec: { ordinals: { start: 3 }, revisionHistoryLimit: 4 },
    edit({ metadata, spec }) {
      metadata.annotations = { team: 'storage' };
      metadata.finalizers = ['example.test/backup'];
      metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid: parent.metadata.uid }];
      spec.template.metadata.annotations = { 'kubectl.kubernetes.io/restartedAt': '2020-01-01T00:00:00Z' };
      spec.volumeClaimTemplates[0].metadata.labels = { backup: 'daily' };
    },
  });
  const pods = await world.pods();
  const proxy = await world.proxy();
  let before;
  proxy.pause('before', /^PATCH \S*\/statefulsets\/db/, async () => {
    before = await world.api.patch(setPath(world), { spec: { minReadySeconds: 1 } });
  });

  const { json } = expectOutcome(await world.run(RESIZE, { via: proxy }), 'done');

  const after = await expectReplaced(world, pods);
  const essence = ({
    metadata: { labels, annotations, finalizers, ownerReferences, managedFields },
    spec,
    status,
  }) => ({
    ...{ labels, annotations, finalizers, ownerReferences, spec, revision: status.updateRevision },
    managers: managedFields.filter(({ subresource }) => !subresource),
  });
  before.spec.volumeClaimTemplates[0].spec.resources.requests.storage = '128Mi';
  expect(essence(after)).toEqual(essence(before));
  expect(after.metadata.uid).not.toBe(before.metadata.uid);
  expect(json.absentSeconds).toBeGreaterThan(0);
  expect(json.findings.find(({ id }) => id === 'template-finalizers').message).toContain('example.test/backup');
  await world.expectNoWriteLost();
});

test('whenDeleted: Delete collects no claim, and afterwards still collects all, leftovers too', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true, spec: DELETE_CLAIMS });
  await until('the claims to be owned', async () =>
    (await world.claims()).every(({ metadata }) => metadata.ownerReferences),
  );
  await world.scale(1);
  const [pods, claims] = [await world.pods(), await world.claims()];

  expectOutcome(await world.run(RESIZE), 'done');

  await expectReplaced(world, pods);
  expect(uidsOf(await world.claims())).toEqual(uidsOf(claims));
  world.watcher.waive('volumes-kept');
  await world.api.delete(setPath(world));
  await until('the claims to be collected', async () => (await world.claims()).length === 0);
});

test('whenScaled: Delete collects no claim, and afterwards still does at a scale-down', async ({ world }) => {
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Delete' } };
  await world.statefulSet({ replicas: 2, parallel: true, spec });
  const [pods, claims] = [await world.pods(), await world.claims()];

  expectOutcome(await world.run(RESIZE), 'done');

  await expectReplaced(world, pods);
  expect(uidsOf(await world.claims())).toEqual(uidsOf(claims));
  world.watcher.waive('volumes-kept');
  await world.scale(1);
  await until('one claim to be collected', async () => (await world.claims()).length === 1);
});

test('after a death between delete and create, status finds the operation and resume ends it', async ({ world }) => {
  await world.statefulSet(ONE);
  const pods = await world.pods();
  const proxy = await world.proxy();
  proxy.kill('before', CREATE_SET);
  await world.run(RESIZE, { via: proxy });
  await untilGone(world);

  expect((await world.run('status db')).output).toMatch(/StatefulSet gone.*resize/s);
  expect((await world.run('status db --saved-manifest')).stdout).toMatch(/^kind: StatefulSet$/m);
  expectOutcome(await world.run(RESUME), 'done');

  await expectReplaced(world, pods);
});

test('deaths at each write of the replacement lose no finalizer, claim or field manager', async ({ world }) => {
  await world.statefulSet({
    ...ONE,
    spec: DELETE_CLAIMS,
    edit: ({ metadata }) => void (metadata.finalizers = ['example.test/backup']),
  });
  const [pods, claims] = [await world.pods(), await world.claims()];
  const proxy = await world.proxy();
  const finalizers = /^PATCH \S*\/statefulsets\/db.*"finalizers"/;

  for (const [index, write] of [finalizers, DELETE_SET, finalizers, CREATE_SET].entries()) {
    proxy.kill('after', write);
    expect((await world.run(index === 0 ? RESIZE : RESUME, { via: proxy })).signal).toBe('SIGKILL');
  }
  expectOutcome(await world.run(RESUME), 'done');

  const { metadata } = await expectReplaced(world, pods);
  expect(metadata.finalizers).toEqual(['example.test/backup']);
  expect(metadata.managedFields.map(({ manager }) => manager)).not.toContain('sts-storage');
  expect(uidsOf(await world.claims())).toEqual(uidsOf(claims));
});

test('lost replies to the delete and the create are harmless', async ({ world }) => {
  await world.statefulSet(ONE);
  const pods = await world.pods();
  const proxy = await world.proxy();
  proxy.loseReply(DELETE_SET);
  proxy.loseReply(CREATE_SET);

  expectOutcome(await world.run(RESIZE, { via: proxy }), 'done');

  await expectReplaced(world, pods);
});

test('Ctrl-C in the gap takes effect only once the StatefulSet is back', async ({ world }) => {
  await world.statefulSet(ONE);
  const proxy = await world.proxy();
  proxy.pause('after', DELETE_SET, () => proxy.victim.signal('SIGINT'));

  expect([0, 130]).toContain((await world.run(RESIZE, { via: proxy })).code);

  expect(sizeOf(await world.set())).toBe('128Mi');
});

test('an old StatefulSet that something recreates in the gap is named and left alone', async ({ world }) => {
  await world.statefulSet(ONE);
  const pods = await world.pods();
  const proxy = await world.proxy();
  proxy.pause('before', CREATE_SET, () =>
    world.api.create(`${world.path('statefulsets')}?fieldManager=night-deployer`, ledgerStatefulSet(ONE)),
  );

  const failure = expectFailure(await world.run(RESIZE, { via: proxy }), 'template-recreated');

  expect(failure.message).toContain('night-deployer');
  expect(proxy.writes.filter(({ method, path }) => DELETE_SET.test(`${method} ${path}`)).at(-1).number).toBeLessThan(
    proxy.faults[0].request.number,
  );
  expect(sizeOf(await world.set())).toBe('64Mi');
  expectOutcome(await world.run(RESUME), 'done');
  await expectReplaced(world, pods);
});

test('a StatefulSet that someone deleted before we did stays deleted', async ({ world }) => {
  await world.statefulSet(ONE);
  const proxy = await world.proxy();
  proxy.pause('after', /^PATCH \S*\/configmaps.*replacing|^PUT \S*\/configmaps.*replacing/, async () => {
    await world.api.delete(setPath(world), { propagationPolicy: 'Orphan' });
    await untilGone(world);
  });

  expectFailure(await world.run(RESIZE, { via: proxy }), 'statefulset-gone');

  expect(await world.api.find(setPath(world))).toBeUndefined();
});

test('when the pods vanish after the delete, the StatefulSet comes back at once and the run stops', async ({
  world,
}) => {
  await world.statefulSet(ONE);
  const proxy = await world.proxy();
  proxy.pause('before', CREATE_SET, () => world.deletePod('db-0'));

  const failure = expectFailure(await world.run(RESIZE, { via: proxy }), 'pods-vanished');

  expect(failure.message).toContain('db-0');
  expect(sizeOf(await world.set())).toBe('128Mi');
  await world.ready();
  await world.expectNoWriteLost();
});

test('a webhook that would reject or alter the new StatefulSet, or deny the delete, is found first', async ({
  world,
}) => {
  await world.statefulSet(ONE);
  let policy;
  await using webhook = await startWebhook(world);
  webhook.review = ({ operation }) => policy?.[operation];

  policy = { CREATE: { deny: 'no new databases' } };
  expect((await expectRefusal(world, RESIZE, 'template-rejected')).message).toContain('no new databases');
  policy = { DELETE: { deny: 'protected' } };
  expect((await expectRefusal(world, RESIZE, 'template-rejected')).message).toContain('protected');
  policy = { CREATE: { patch: [{ op: 'add', path: '/spec/template/metadata/labels/mesh', value: 'on' }] } };
  expect((await expectRefusal(world, RESIZE, 'template-altered')).message).toContain(
    'spec.template.metadata.labels.mesh',
  );
});

test('a webhook that admits known names only hides what it would alter, and the plan says so', async ({ world }) => {
  await world.statefulSet(ONE);
  await using webhook = await startWebhook(world);
  webhook.review = ({ object }) => object && object.metadata.name !== 'db' && { deny: 'not in the catalogue' };

  const { json } = expectOutcome(await world.run(`${RESIZE} --dry-run`), 'planned');

  expect(json.findings.find(({ id }) => id === 'template-unverified')).toMatchObject({
    severity: 'warning',
    message: expect.stringContaining('not in the catalogue'),
  });
});

test('a create that is rejected only in earnest puts the old StatefulSet back', async ({ world }) => {
  await world.statefulSet(ONE);
  const pods = await world.pods();
  await using webhook = await startWebhook(world);
  webhook.review = ({ dryRun, object }) => !dryRun && object && sizeOf(object) === '128Mi' && { deny: 'too large' };

  const failure = expectFailure(await world.run(RESIZE), 'template-rejected');

  expect(failure.clusterSaid).toContain('too large');
  expect(sizeOf(await world.set())).toBe('64Mi');
  expect(uidsOf(await world.pods())).toEqual(uidsOf(pods));
});

test('a quota that the StatefulSet fills is no obstacle', async ({ world }) => {
  await world.statefulSet(ONE);
  const pods = await world.pods();
  const spec = { hard: { 'count/statefulsets.apps': '1' } };
  await world.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'one' }, spec });
  await until(
    'the quota to count',
    async () => (await world.api.get(world.path('resourcequotas', 'one'))).status?.used,
  );

  expectOutcome(await world.run(RESIZE), 'done');

  await expectReplaced(world, pods);
});

test('a partition that holds pods back is refused, unless the template is left alone', async ({ world }) => {
  await world.statefulSet({ ...ONE, spec: { updateStrategy: { rollingUpdate: { partition: 1 } } } });
  await editPodTemplate(world);
  await world.ready();

  expect((await expectRefusal(world, RESIZE, 'rollout')).message).toContain('partition');
  expectOutcome(await world.run(`${RESIZE} --claims-only`), 'done');
});

test("under OnDelete, a rollout is judged by each pod's revision", async ({ world }) => {
  await world.statefulSet({ ...ONE, spec: { updateStrategy: { type: 'OnDelete' } } });
  await editPodTemplate(world);
  await world.ready();
  await expectRefusal(world, RESIZE, 'rollout');

  await world.deletePod('db-0');
  await until('the new pod', async () => (await world.pod('db-0').catch(tolerate(404)))?.metadata.annotations?.version);
  await world.ready();
  const pods = await world.pods();
  expectOutcome(await world.run(RESIZE), 'done');

  await expectReplaced(world, pods);
});
