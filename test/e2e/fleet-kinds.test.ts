import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import { expect, test, until } from '../support/fixture.ts';
import { claimFor } from '../support/ledger-app.ts';
import { isRefused, nodesOf, said, succeeds } from '../support/placement.ts';
import { AGREED, AT_EVICTION, classes, ids, killed, paste, refused } from '../support/shorthand.ts';
import { createResource } from './fixtures/owners/resources.ts';

/** An instance as CloudNativePG makes it: a pod and a PVC that its Cluster owns, with no StatefulSet. */
async function postgresInstance(world, node) {
  const kind = { apiVersion: 'postgresql.cnpg.io/v1', kind: 'Cluster', plural: 'clusters' };
  const { resource, path } = await createResource(world, kind, 'pg', { spec: { storage: { size: '64Mi' } } });
  const metadata = {
    name: 'pg-1',
    labels: { 'cnpg.io/cluster': 'pg', 'cnpg.io/instanceName': 'pg-1' },
    ownerReferences: [
      { apiVersion: kind.apiVersion, kind: 'Cluster', name: 'pg', uid: resource.metadata.uid, controller: true },
    ],
  };
  await world.api.create(world.path('persistentvolumeclaims'), { ...claimFor('pg-1', { class: 'local' }), metadata });
  const spec = world.confine({
    nodeSelector: { 'kubernetes.io/hostname': node },
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'pg', image: TOOLS_IMAGE, command: ['sleep', '86400'] }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'pg-1' } }],
  });
  await world.api.create(world.path('pods'), { metadata, spec });
  await until('pg-1 to run', async () => (await world.pod('pg-1')).status.phase === 'Running');
  return path;
}

test("evacuate advises neither a drain nor a new node for pods whose disks can't leave", async ({ world }) => {
  const [{ a1, a2 }, ns] = [await world.nodes({ a1: {}, a2: {} }), world.namespace];
  await world.statefulSet({ on: [a1] });
  await world.deployment({ on: a1, class: 'local' });
  const [cluster] = await Promise.all([
    postgresInstance(world, a1),
    world.unusedClaim('files', { on: a1, class: 'local' }),
  ]);
  const [web] = await world.pods('deployment/web');

  const plan = said(await isRefused(world, `evacuate --from-node ${a1}`), 'displaced-pods');
  expect(plan).toMatch(new RegExp(`data-web can't leave ${a1}\n.*--include deployments`));
  expect(plan).toMatch(new RegExp(`pg-1 can't leave ${a1}\n.*cnpg destroy`));
  expect(plan).not.toMatch(/Add \d+ node/);

  world.cordoned.add(a1);
  const done = await succeeds(world, `evacuate --from-node ${a1} --accept displaced-pods`);
  expect([await nodesOf(world), (await world.pods('deployment/web'))[0].metadata.uid]).toEqual([
    [a2],
    web.metadata.uid,
  ]);
  expect(ids(done.json)).not.toContain('node-drainable');
  for (const pod of [web.metadata.name, 'pg-1']) expect(said(done, 'node-holds-pods')).toContain(`${ns}/${pod}`);
  for (const name of ['deployment/web', 'pvc/files', 'pvc/pg-1'])
    expect(said(done, 'left-out')).toContain(`${ns}/${name}`);

  const { stdout } = await world.run('status -A');
  for (const row of ['data-web +deployment/web', 'files +<none>', 'pg-1 +cluster/pg'])
    expect(stdout).toMatch(new RegExp(`^${ns} +${row} +local +64Mi$`, 'm'));

  for (const [claim, command] of [
    ['data-web', 'migrate deployment/web --to-class fast -n'],
    ['data-db-0', 'migrate db --to-class fast -n'],
  ])
    expect((await refused(world, `migrate pvc/${claim} --to-class fast`, 'claim-in-use')).fix).toContain(command);
  const { fix } = await refused(world, 'resize pvc/pg-1 --size +64Mi', 'claim-of-operator', { as: 'admin' });
  await paste(world, fix.split('\n')[1]);
  expect((await world.api.get(cluster)).spec.storage.size).toBe('128Mi');
});

test(
  'one command empties a node of a StatefulSet, a Deployment and an unused PVC',
  { tags: 'real-nodes' },
  async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    await world.statefulSet({ on: [a1], class: 'local' });
    await world.deployment({ on: a1, class: 'local' });
    await world.unusedClaim('files', { on: a1, class: 'local' });
    const evacuate = `evacuate --from-node ${a1} --to-node ${a2} --include deployments,pvcs --allow-copy`;

    world.cordoned.add(a1);
    const done = await succeeds(world, evacuate);

    expect([await nodesOf(world), await nodesOf(world, 'deployment/web')]).toEqual([[a2], [a2]]);
    const onNewNode = { claims: ['files'], nodeSelector: { 'kubernetes.io/hostname': a2 } };
    expect(await world.shell('cat /files/kept', onNewNode)).toBe('files\n');
    expect(said(done, 'node-drainable')).toContain(`${a1} can be drained.`);
    await world.expectNoWriteLost();

    for (const name of ['db', 'deployment/web', 'pvc/files'])
      expect(said(done, 'node-holds-volumes')).toContain(`cleanup ${name} `);
    const cleanup = await world.run('cleanup -l !none --include deployments,pvcs --yes --confirm 3-statefulsets');
    expect(cleanup.code, cleanup.output).toBe(0);
    expect((await world.volumes()).map(({ spec }) => JSON.stringify(spec.nodeAffinity))).toEqual(
      Array(3).fill(expect.stringContaining(`"${a2}"`)),
    );
    await world.uncordon(a1);
    await world.expectNothingLeft();
  },
);

test('--from-class names the other kinds, takes them when asked to, and status follows them', async ({ world }) => {
  await Promise.all([world.statefulSet({ replicas: 1, class: 'fast' }), world.deployment(), world.unusedClaim()]);
  const [migrate, ns] = ['migrate -l !none --from-class standard --to-class fast', world.namespace];
  const without = await succeeds(world, migrate);
  expect(without.json.outcome).toBe('unchanged');
  expect(said(without, 'left-out')).toMatch(
    new RegExp(`${ns}/deployment/web.*--include deployments.*${ns}/pvc/files.*--include pvcs`, 's'),
  );

  await killed(world, `${migrate} --include deployments,pvcs ${AGREED}`, 'after', AT_EVICTION);
  const { json } = await world.run('status deploy/web -o json');
  expect(json.statefulSets).toMatchObject([
    {
      kind: 'Deployment',
      name: 'deployment/web',
      operation: { command: 'migrate' },
      down: [{ name: 'deployment/web' }],
    },
  ]);
  expect((await world.run('status')).stdout).toMatch(/^deployment\/web +0\/1 .*operation-/m);
  expect(said(await succeeds(world, 'resume -l !none'), 'left-out')).toContain('with an unfinished operation');

  await succeeds(world, `${migrate} --include deployments,pvcs`);
  expect(await classes(world)).toEqual(['fast', 'fast', 'fast']);
  for (const name of ['deployment/web', 'pvc/files']) {
    const status = await world.run(`status ${name} -o json`);
    expect(ids(status.json).filter((id) => id !== 'usage-unknown')).toEqual(['kept-volumes']);
    expect(said(status, 'kept-volumes')).toContain(`cleanup ${name} `);
  }
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});
