// A node that is gone for good, with a replica's local disk.
import { expect, test, until } from '../support/fixture.ts';
import { loseNode, volumeCalled } from '../support/hand-made.ts';
import {
  AGREED,
  AT_NEW_CLAIM_CREATE,
  classes,
  killed,
  podUids,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

async function lossIn(world) {
  const { json } = await world.run('status db -o json');
  expect(JSON.stringify(json)).not.toContain('--allow-copy');
  return json.findings.find(({ id }) => id === 'disk-lost');
}

async function expectRebuilt(world, lost, [first, , third]) {
  await world.ready();
  expect(await podUids(world)).toEqual([first, expect.any(String), third]);
  expect(await volumeNameOf(world, 'data-db-1')).not.toBe(lost);
  expect((await volumeCalled(world, lost)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
  await world.expectNothingLeft();
}

test('no copy from it is advised or planned, and the command from status rebuilds that one replica', async ({
  world,
}) => {
  const { spare, lost } = await loseNode(world);
  const before = await podUids(world);
  const { fix } = await lossIn(world);
  const command = fix.split('\n').at(-1);
  expect(command).toContain('migrate db --replica 1 --strategy rebuild');

  const move = `relocate db --replica 1 --to-node ${spare}`;
  for (const wish of [move, `${move} --allow-copy`, `${move} --strategy snapshot`, 'migrate db --to-class standard']) {
    expect((await refused(world, wish, 'disk-lost')).fix).toContain('--replica 1 --strategy rebuild');
    expect((await world.run(`${wish} --dry-run`)).output).not.toMatch(/Add --allow-copy|--strategy copy/);
  }
  await refused(world, 'migrate db --replica 0 --strategy rebuild --confirm db', 'rebuild-peers');
  expect((await world.run('migrate db --replica 1 --strategy rebuild --dry-run')).output).toMatch(/Undo +None/);
  expect((await world.exec(['sh', '-ec', `${command} ${AGREED}`])).code).toBe(2);

  const result = await world.exec(['sh', '-ec', `${command} --confirm db ${AGREED}`]);

  expect(result.code, result.output).toBe(0);
  await expectRebuilt(world, lost, before);
  expect([await classes(world), (await world.pod('db-1')).spec.nodeName]).toEqual([Array(3).fill('local'), spare]);
  // Run again, it would empty a replica that has its data back.
  await refused(world, 'migrate db --replica 1 --strategy rebuild --confirm db', 'ready-means-synced');
});

test('it can be rebuilt in another class, after a rebuild that was killed and given up', async ({ world }) => {
  const { lost } = await loseNode(world);
  const before = await podUids(world);
  const rebuild = `migrate db --to-class standard --replica 1 --strategy rebuild --gate true --confirm db ${AGREED}`;
  await killed(world, rebuild, 'after', AT_NEW_CLAIM_CREATE);
  await succeeds(world, 'abandon db --yes');
  expect(await volumeNameOf(world, 'data-db-1')).toBe(lost);

  await succeeds(world, rebuild);

  await expectRebuilt(world, lost, before);
  expect(await classes(world)).toEqual(['local', 'standard', 'local']);
});

test('a node that comes back before the turn keeps its replica from being emptied', async ({ world }) => {
  const { lost, node } = await loseNode(world);
  const rebuild = `migrate db --replica 1 --strategy rebuild --confirm db ${AGREED}`;
  await killed(world, rebuild, 'after', /^(POST|PUT) \S+\/configmaps/);
  await world.api.create('/api/v1/nodes', node);
  world.ownNodes.push(node.metadata.name);

  const { code, json } = await world.run('resume db --yes -o json');

  expect([code, json.failure?.id]).toEqual([1, 'disk-found']);
  await succeeds(world, 'abandon db --yes');
  expect(await volumeNameOf(world, 'data-db-1')).toBe(lost);
});

test('with a single peer no rebuild is made, and the kubectl steps that are given work', async ({ world }) => {
  const { lost } = await loseNode(world, 2);
  const { fix } = await lossIn(world);
  const [caution, ...steps] = fix.split('\n');
  expect(caution).toContain('its only peer has all the data');
  expect((await refused(world, 'migrate db --replica 1 --strategy rebuild', 'rebuild-peers')).fix).toContain(caution);

  const result = await world.exec(['sh', '-ec', steps.join('\n')]);

  expect(result.code, result.output).toBe(0);
  await world.ready();
  expect(await volumeNameOf(world, 'data-db-1')).not.toBe(lost);
  expect((await volumeCalled(world, lost)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
});

test('a node that is only NotReady is neither copied from nor given up', async ({ world }) => {
  const { a1, a2, b1, b2 } = await world.nodes();
  await world.statefulSet({ on: [a1, a2, b1], class: 'local', parallel: true });
  await world.cordon(a2);
  world.watcher.excused.add((await world.pod('db-1')).metadata.uid);
  await world.setNodeState(a2, 'not-ready');
  await world.deletePod('db-1', { gracePeriodSeconds: 0 });
  await until(
    'db-1 to be Pending',
    () => world.watcher.pods.get(`${world.namespace}/db-1`)?.status?.phase === 'Pending',
  );

  expect(await lossIn(world)).toBeUndefined();
  const { fix } = await refused(world, `relocate db --replica 1 --to-node ${b2} --allow-copy`, 'source-unreachable');
  expect(fix).toContain('delete its Node object');
  // Its disk isn't lost, so emptying it takes a gate, as for any replica that has its data.
  await refused(world, 'migrate db --replica 1 --strategy rebuild --confirm db', 'ready-means-synced');
});
