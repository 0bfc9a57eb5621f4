import { expect, test, until } from '../support/fixture.ts';
import { AT_EVICTION, paste } from '../support/shorthand.ts';
import { ECK, PROMETHEUS, startOperator, UNKNOWN, UNREFERENCED, YAOOK, ZALANDO } from './fixtures/owners/operator.ts';
import { createResource } from './fixtures/owners/resources.ts';
import {
  expectFailure,
  expectOutcome,
  expectRefusal,
  RESIZE,
  RESUME,
  sizeOf,
  uidsOf,
} from './fixtures/owners/story.ts';

const PAUSED_RESIZE = `${RESIZE} --pause-owner`;

const commandOf = ({ json }, pattern) =>
  `${json.next.find(({ command }) => pattern.test(command ?? '')).command} --yes`;

async function expectPeace(world, operator, pods, { size = '128Mi', acts = ['created'] } = {}) {
  await operator.awake();
  expect(operator.acts).toEqual(acts);
  expect(sizeOf(await world.set())).toBe(size);
  expect(uidsOf(await world.pods())).toEqual(uidsOf(pods));
  expect((await world.api.get(operator.path)).metadata.annotations ?? {}).toEqual({});
}

test('once the resource has the change, the operator recreates the StatefulSet', async ({ world }) => {
  await using operator = await startOperator(world, YAOOK, { replicas: 2 });
  const pods = await world.pods();

  await paste(world, (await expectRefusal(world, RESIZE, 'owner-active')).fix);
  expectOutcome(await world.run(RESIZE), 'done');

  await expectPeace(world, operator, pods, { acts: ['created', 'created'] });
  await world.expectNoWriteLost();
});

test('what the operator recreates is verified', async ({ world }) => {
  await using operator = await startOperator(world, YAOOK);
  await operator.resize('128Mi');
  operator.edit = ({ spec }) => (spec.template.metadata.annotations = { config: 'new' });

  expectFailure(await world.run(RESIZE), 'template-altered');
});

test('when pods vanish while we wait for the operator, we recreate the StatefulSet at once', async ({ world }) => {
  const operator = await startOperator(world, YAOOK);
  await operator.resize('128Mi');
  await operator[Symbol.asyncDispose]();

  const running = world.start(RESIZE);
  await until(
    'the StatefulSet to go',
    async () => running.hasEnded || !(await world.api.find(world.path('statefulsets', 'db'))),
  );
  await world.deletePod('db-0');

  expectFailure(await running.result, 'pods-vanished');
  expect(sizeOf(await world.set())).toBe('128Mi');
});

test('an operator that reverts does so when the check is overridden', async ({ world }) => {
  await using operator = await startOperator(world, YAOOK);

  await world.run(`${RESIZE} --accept owner-active`);

  await until('the operator to win', () => operator.acts.filter((act) => act === 'created').length === 2);
  await world.ready();
  expect(sizeOf(await world.set())).toBe('64Mi');
  // The pod may not survive: the garbage collector can miss an adoption that came just before the operator's delete.
  await world.expectNoWriteLost();
});

test.for([
  ['deletes', PROMETHEUS],
  ['reverts', YAOOK],
])('an operator that %s stays paused until its resource agrees', async ([, model], { world }) => {
  await using operator = await startOperator(world, model);
  const pods = await world.pods();
  await expectRefusal(world, RESIZE, 'owner-active');

  expectOutcome(await world.run(PAUSED_RESIZE), 'waiting');
  const again = expectOutcome(await world.run(`${RESUME} --accept owner-updated`), 'waiting');
  expect(model.isPaused(await world.api.get(operator.path))).toBe(true);
  const { stdout: plan } = await world.run('resume db --dry-run');
  expect(plan).toContain('data: 64Mi → 128Mi (already changed)');
  expect(plan).not.toContain('recreated');

  await paste(world, commandOf(again, /kubectl patch/));
  await expectPeace(world, operator, pods);
  expectOutcome(await world.run(RESIZE), 'unchanged');
});

test.for([
  ['a limit', { spec: { resources: { limits: { storage: '1Gi' } } } }],
  ['an annotation', { metadata: { annotations: { team: 'metrics' } } }],
])(
  'the test operator deletes the pods over %s that only its resource has',
  async ([, volumeClaimTemplate], { world }) => {
    await using operator = await startOperator(world, PROMETHEUS);
    const pods = await world.pods();

    await world.api.patch(operator.path, { spec: { storage: { volumeClaimTemplate } } });

    await until('the StatefulSet to be made again', () => operator.acts.length === 3);
    await world.ready();
    expect(operator.acts).toEqual(['created', 'deleted', 'created']);
    expect(uidsOf(await world.pods())).not.toEqual(uidsOf(pods));
  },
);

test("the user's own pause is respected, and never lifted", async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS);
  await world.api.patch(operator.path, { spec: { paused: true } });
  await operator.resize('128Mi');
  const before = await world.api.get(operator.path);

  expectOutcome(await world.run(PAUSED_RESIZE), 'done');

  expect(sizeOf(await world.set())).toBe('128Mi');
  expect(await world.api.get(operator.path)).toEqual(before);
});

test('an unknown operator is scaled to zero, and comes back when the user vouches', async ({ world }) => {
  await using operator = await startOperator(world, UNKNOWN, { deployed: true });
  const pods = await world.pods();
  // No role can cover a resource that we don't know.
  const admin = { as: 'admin' };
  const deployment = () => world.api.get(world.path('deployments', 'operator'));
  await expectRefusal(world, RESIZE, 'owner-updated', admin);
  await expectRefusal(world, PAUSED_RESIZE, 'owner-pause', admin);
  await expectRefusal(world, `${RESIZE} --pause-deployment ${world.namespace}/typo`, 'owner-pause', admin);

  const result = expectOutcome(
    await world.run(`${RESIZE} --pause-deployment ${world.namespace}/operator`, admin),
    'waiting',
  );
  expect(result.stdout).toContain('set spec.disk.size to 128Mi');
  await operator.resize('128Mi');
  expectOutcome(await world.run(RESUME, admin), 'waiting');
  expect((await deployment()).spec.replicas).toBe(0);

  await paste(world, commandOf(result, /--accept owner-updated/));
  await expectPeace(world, operator, pods);
  expect((await deployment()).spec.replicas).toBe(1);
  expect((await deployment()).metadata.annotations).not.toHaveProperty(['sts-storage/paused']);
});

test('a Deployment that only an edited journal names is not touched', async ({ world }) => {
  await using operator = await startOperator(world, UNKNOWN, { deployed: true });
  const proxy = await world.proxy();
  proxy.kill('before', /^PATCH \S*\/persistentvolumeclaims/);
  await world.run(`${RESIZE} --claims-only`, { via: proxy });
  const [journal] = await world.api.list(`${world.path('configmaps')}?labelSelector=sts-storage/role=journal`);
  const [[key, text]] = Object.entries(journal.data);
  const content = JSON.parse(text);
  content.operation.settings.pauseDeployment = `${world.namespace}/operator`;
  content.operation.paused = { deployment: `${world.namespace}/operator` };
  await world.api.patch(world.path('configmaps', journal.metadata.name), { data: { [key]: JSON.stringify(content) } });

  expectOutcome(await world.run(RESUME, { via: proxy }), 'done');

  expect(proxy.writes.filter(({ path }) => path.includes('/deployments/'))).toEqual([]);
  await operator.awake();
});

test('without permission on the resource, a pause is refused, but the claims can grow', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS);
  const pods = await world.pods();
  const groups = ['', 'apps', 'policy', 'storage.k8s.io', 'coordination.k8s.io'];
  const as = await world.user([
    { apiGroups: groups, resources: ['*'], verbs: ['*'] },
    { apiGroups: ['monitoring.coreos.com'], resources: ['*'], verbs: ['get'] },
  ]);

  expect((await expectRefusal(world, PAUSED_RESIZE, 'owner-pause', { as })).message).toContain('cannot patch');
  expectOutcome(await world.run(`${RESIZE} --claims-only`, { as }), 'done');

  await expectPeace(world, operator, pods, { size: '64Mi' });
});

test('a rollback of a run that waits unpauses the operator', async ({ world }) => {
  await using operator = await startOperator(world, YAOOK);
  expectOutcome(await world.run('migrate db --to-class fast --pause-owner --yes --settle 0s -o json'), 'waiting');

  expectOutcome(await world.run('rollback db --yes --settle 0s -o json'), 'done');

  await operator.awake();
  expect(operator.acts).toEqual(['created']);
  expect((await world.set()).spec.volumeClaimTemplates[0].spec.storageClassName).toBe('standard');
  await world.expectNoWriteLost();
});

test("an ECK that doesn't confirm its new switch gets the old one too, and both are taken off", async ({ world }) => {
  await using operator = await startOperator(world, ECK);
  const pods = await world.pods();

  const result = expectOutcome(await world.run(PAUSED_RESIZE), 'waiting');
  expect((await world.api.get(operator.path)).metadata.annotations).toMatchObject({
    'eck.k8s.elastic.co/managed': 'false',
    'eck.k8s.elastic.co/pause-orchestration': 'true',
  });
  await paste(world, commandOf(result, /kubectl patch/));

  await expectPeace(world, operator, pods);
});

test("Zalando's resource is found by the StatefulSet's labels, and paused by its controller annotation", async ({
  world,
}) => {
  await using operator = await startOperator(world, ZALANDO);
  const [pods, admin] = [await world.pods(), { as: 'admin' }];
  expect((await expectRefusal(world, RESIZE, 'owner-active')).message).toContain('postgresql main owns db');

  const result = expectOutcome(await world.run(PAUSED_RESIZE, admin), 'waiting');
  expect(result.json.next[0].why).toContain('set spec.volume.size to 128Mi');
  await paste(world, commandOf(result, /kubectl patch/));

  await expectPeace(world, operator, pods);
});

test("Crunchy's PVCs are replaced only while it is paused, and never by ones that it would grow", async ({ world }) => {
  const crunchy = { apiVersion: 'postgres-operator.crunchydata.com/v1beta1', kind: 'PostgresCluster' };
  const { resource, path } = await createResource(world, { ...crunchy, plural: 'postgresclusters' }, 'main', {
    spec: {},
  });
  const metadata = { ownerReferences: [{ ...crunchy, name: 'main', uid: resource.metadata.uid, controller: true }] };
  await world.statefulSet({
    replicas: 1,
    claimName: 'pgdata',
    edit: (set) => void Object.assign(set.metadata, metadata),
  });
  await world.api.patch(world.path('persistentvolumeclaims', 'pgdata'), { metadata });
  const migrate = 'migrate db --to-class fast --yes --settle 0s -o json';

  expect((await expectRefusal(world, migrate, 'owner-active')).fix).toContain('--pause-owner');
  const shrink = await expectRefusal(world, `${migrate} --size 48Mi --allow-shrink --pause-owner`, 'owner-active');
  expect(shrink.message).toContain('would grow the smaller PVCs again');

  const via = await world.proxy();
  via.pause('before', AT_EVICTION, async () => expect((await world.api.get(path)).spec).toEqual({ paused: true }));
  const { json } = expectOutcome(await world.run(`${migrate} --pause-owner`, { via }), 'done');
  expect(json.next[0].why).toMatch(/In PostgresCluster main.*StorageClass fast.*dataVolumeClaimSpec/);
  expect((await world.api.get(path)).spec).toEqual({});
  await world.expectNoWriteLost();
});

test('an operator that sets no owner reference is found by its field manager', async ({ world }) => {
  await using operator = await startOperator(world, UNREFERENCED, { deployed: true });
  const pods = await world.pods();

  const { message, fix } = await expectRefusal(world, RESIZE, 'owner-updated');
  expect(`${message} ${fix}`).toMatch(/"database-operator" made it.*--pause-deployment/);
  await expectRefusal(world, PAUSED_RESIZE, 'owner-pause');
  const pausing = `${RESIZE} --pause-deployment ${world.namespace}/operator`;
  const result = expectOutcome(await world.run(pausing, { as: 'admin' }), 'waiting');
  await operator.resize('128Mi');
  await paste(world, commandOf(result, /--accept owner-updated/));

  await expectPeace(world, operator, pods);
  // The new StatefulSet has the old one's managers, so the next change finds the operator too.
  await expectRefusal(world, RESIZE.replace('128Mi', '256Mi'), 'owner-updated');
});

test("OpenKruise's StatefulSet is named as unsupported", async ({ world }) => {
  const kruise = { apiVersion: 'apps.kruise.io/v1beta1', kind: 'StatefulSet', plural: 'statefulsets' };
  await createResource(world, kruise, 'db', { spec: { replicas: 1 } });

  for (const command of ['resize db --size 1Gi --dry-run', 'status db', 'history db']) {
    const { code, stderr } = await world.run(command);
    expect([code, stderr.replace(/\s+/g, ' ')]).toEqual([
      2,
      expect.stringMatching(/db in .* is OpenKruise's .* isn't supported/),
    ]);
  }
  expect((await world.run('status other')).stderr).toMatch('There is no StatefulSet other');
});
