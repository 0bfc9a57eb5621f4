import { load } from 'js-yaml';
import { expect, pathOf, test, until } from '../support/fixture.ts';

const ids = ({ json }) => json.findings.map(({ id }) => id).filter((id) => id !== 'usage-unknown');
const findingIn = ({ json }, wanted) => json.findings.find(({ id }) => id === wanted);
const commandIn = ({ fix }) => fix.split('\n')[1];
const shows = (world, id) =>
  until(`status to report ${id}`, async () => findingIn(await world.run('status db -o json'), id));

test('one StatefulSet is shown from few reads, and the same from a file', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1, b1] });
  const via = await world.proxy();

  const { code, stdout } = await world.run('status sts/db', { via });

  expect(code).toBe(0);
  expect(stdout).toMatch(new RegExp(`^db-0 +ready +${a1} +zone-a +data-db-0 +standard +64Mi`, 'm'));
  expect(stdout).toMatch(new RegExp(`^db-1 +ready +${b1} +zone-b +data-db-1 +standard +64Mi`, 'm'));
  expect(via.writes).toEqual([]);
  const paths = via.requests.map(({ path }) => decodeURIComponent(path));
  expect(paths.filter((path) => /^\/api\/v1\/(pods|persistentvolume\w*|nodes)\?/.test(path)).sort()).toEqual([
    '/api/v1/nodes?fieldSelector=spec.unschedulable=true&limit=500',
    `/api/v1/persistentvolumes?labelSelector=sts-storage/kept=${world.namespace}&limit=500&resourceVersion=0`,
  ]);

  const live = await world.run('status db -o json');
  expect(live.json).toMatchObject({ apiVersion: 'sts-storage/v1', kind: 'Status' });
  expect(ids(live)).toEqual([]);
  const withoutUsage = JSON.parse(
    JSON.stringify(live.json.statefulSets, (key, value) => (key === 'usage' ? undefined : value)),
  );
  for (const format of ['yaml', 'json']) {
    const { stdout: input } = await world.exec(`kubectl get sts,pods,pvc,pv,nodes,sc -o ${format}`);
    const saved = await world.run('status db -f - -o yaml', { input, env: { KUBECONFIG: '/nonexistent' } });
    expect(load(saved.stdout).statefulSets).toEqual(withoutUsage);
  }
});

test('a list is worst first, takes a selector, and makes do with one namespace', async ({ world }) => {
  const { api, namespace } = world;
  await world.statefulSet({ name: 'cache', replicas: 1, labels: { tier: 'front' } });
  await world.statefulSet({ replicas: 1, class: 'no-such-class', wait: false });
  await shows(world, 'claim-unbound');

  expect((await world.run('status')).stdout).toMatch(
    /^NAME .*\ndb +0\/1 .*claim-unbound.*\ncache +1\/1 +standard +64Mi .*ok$/m,
  );
  expect((await world.run('status -A')).stdout).toMatch(new RegExp(`^${namespace} +cache +1/1`, 'm'));
  expect((await world.run('status -l tier=front -o json')).json.statefulSets).toMatchObject([{ name: 'cache' }]);

  const as = await world.user([]);
  const refused = await world.run('status db', { as });
  expect([refused.code, refused.stderr]).toEqual([3, expect.stringContaining('You may not read StatefulSets')]);

  const rules = [
    { apiGroups: ['', 'apps'], resources: ['statefulsets', 'pods', 'persistentvolumeclaims'], verbs: ['get', 'list'] },
  ];
  const account = JSON.parse(Buffer.from(as.split('.')[1], 'base64url').toString()).sub;
  await api.create(world.path('roles'), { metadata: { name: 'tenant' }, rules });
  await api.create(world.path('rolebindings'), {
    metadata: { name: 'tenant' },
    subjects: [{ kind: 'User', name: account }],
    roleRef: { kind: 'Role', name: 'tenant' },
  });
  await until('the role to apply', async () => (await world.run('status cache', { as })).code === 0);
  const tenant = await world.run('status -A -o json', { as });
  expect(tenant.json.namespace).toBe(namespace);
  expect(tenant.json.statefulSets.find(({ name }) => name === 'cache').replicas).toMatchObject([
    { state: 'ready', volumes: [{ size: '64Mi' }] },
  ]);
  expect(findingIn(tenant, 'not-readable').message).toMatch(
    'statefulsets cluster-wide, persistentvolumes, nodes, storageclasses',
  );
  expect(findingIn(tenant, 'usage-unknown').message).toMatch('no permission to get nodes/proxy');
});

test('bad input is named, with no stack trace', async ({ world }) => {
  await world.statefulSet({ replicas: 0 });
  for (const [command, input, message] of [
    ['status db-0', '', 'Did you mean db?'],
    ['status db -A', '', 'NAME or -A'],
    ['status -l a=b=c', '', 'not a label selector'],
    ['status --saved-manifest', '', 'needs the StatefulSet'],
    ['status -f missing.yaml', '', 'there is no such file'],
    ['status -f -', 'kind: List\nitems:\n- kind: Pod\n  metadata: 7\n', 'standard input, line 4'],
  ]) {
    const { code, stderr } = await world.run(command, { input });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect(stderr).not.toMatch(/\n +at /);
  }
  const { json } = await world.run('status -f - -o json', { input: '{' });
  expect(json.findings).toMatchObject([{ id: 'bad-file', severity: 'error' }]);
});

test("a pod that its volume's zone strands is explained, and the command shown rescues it", async ({ world }) => {
  const { a1, a2, b1, b2 } = await world.nodes();
  await world.statefulSet({ on: [b1] });
  await Promise.all([b1, b2].map((node) => world.cordon(node)));
  await world.deletePod('db-0');
  await until(
    'the scheduler to give up',
    async () => (await world.pods())[0]?.status.conditions?.[0]?.reason === 'Unschedulable',
  );

  const pending = await shows(world, 'pod-pending');

  expect(pending.message).toMatch(`${a1}, ${a2}: can't mount a PV in zone-b`);
  expect(pending.message).toMatch(/cordoned.*\nThe scheduler says: 0\/\d+ nodes are available/);
  const rescue = await world.exec(`${commandIn(pending)} --yes --settle 0`);
  expect(rescue.code, rescue.output).toBe(0);
  expect(ids(await world.run('status db -o json'))).toEqual(['kept-volumes']);
  await world.expectNoWriteLost();
});

test('what was changed by hand or left behind is found, and the commands shown mend it', async ({ world }) => {
  const { api, namespace } = world;
  const { a1, a2, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1, b1] });
  await api.patch(world.path('persistentvolumeclaims', 'data-db-0'), {
    spec: { resources: { requests: { storage: '128Mi' } } },
  });
  await api.patch(world.path('pods', 'db-1'), { metadata: { finalizers: ['sts-storage/hold'] } });
  await api.patch(pathOf('nodes', undefined, a2), {
    metadata: { annotations: { 'sts-storage/cordoned-by': JSON.stringify([`${namespace}/db`]) } },
    spec: { unschedulable: true },
  });

  // It may stay cordoned if it is empty, as a drained node is.
  world.cordoned.add(a2);

  const before = await world.run('status db -o json');
  for (const id of ['hold-left', 'cordon-left', 'claim-differs']) {
    const mend = await world.exec(`${commandIn(findingIn(before, id))} --yes`);
    expect(mend.code, mend.output).toBe(0);
  }

  expect(ids(await world.run('status db -o json'))).toEqual([]);
  await world.expectNothingLeft();
});

test('a prepared migration shows its lag, and --watch follows the cutover to its end', async ({ world }) => {
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [a1, b1] });
  const preparation = await world.run('migrate db --to-class fast --prepare --yes');
  expect(preparation.code, preparation.output).toBe(0);

  const prepared = await world.run('status db -o json');
  const copies = [{ state: 'caught-up', behindSeconds: expect.any(Number), behindBytes: expect.any(Number) }];
  expect(ids(prepared)).toEqual(['operation-prepared']);
  expect(prepared.json.statefulSets[0].operation.replicas).toMatchObject(
    ['db-1', 'db-0'].map((name) => ({ name, stage: 'pending', addedDowntimeSeconds: expect.any(Number), copies })),
  );

  const watching = world.start('status db --watch');
  await watching.printed(/keeping up .* restart \+ /);
  expect((await world.run('resume db --yes --settle 2s')).code).toBe(0);
  const { code, stdout } = await watching.result;
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/^\S+Z \S+\/db: .*operation-running/m);
  expect(stdout).toMatch(/^\S+Z \S+\/db db-1: ready on \S+, fast 64Mi/m);
  expect(stdout).toMatch(/^\S+Z \S+\/db: 2\/2 ready, kept-volumes$/m);
});

test('a StatefulSet that is gone is found by its journal, and its saved manifest makes it again', async ({ world }) => {
  const original = await world.statefulSet({ replicas: 1 });
  expect((await world.run('status db --saved-manifest')).stderr).toMatch('No manifest');
  const via = await world.proxy();
  via.kill('before', /^POST \S+\/statefulsets\?/);
  await world.run('resize db --size 128Mi --yes', { via });

  const gone = await shows(world, 'statefulset-gone');

  expect(gone.severity).toBe('error');
  expect(commandIn(gone)).toMatch(`kubectl sts-storage resume db -n ${world.namespace}`);
  expect((await world.run('status')).stdout).toMatch(/^db +gone +standard +128Mi .*statefulset-gone/m);
  const { stdout: input } = await world.run('status db --saved-manifest');
  expect((await world.exec('kubectl create -f -', { input })).code).toBe(0);
  expect((await world.set()).spec).toEqual(original.spec);
});

test('Ctrl-C ends a watch, and a silent kubelet only costs its figures', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  via.pause(
    'before',
    ({ path }) => path.endsWith('/stats/summary'),
    () => new Promise(() => {}),
  );
  const watching = world.start('status db --watch', { via });
  await watching.printed(/No disk usage from \S+: no answer/);
  await world.scale(0);
  await watching.printed(/db db-0: leftover/);
  watching.signal('SIGINT');
  expect((await watching.result).code).toBe(130);
});
