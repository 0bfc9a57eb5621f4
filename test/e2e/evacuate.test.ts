import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import { expect, test, until } from '../support/fixture.ts';
import { isCordoned, isRefused, mostDownAtOnce, nodesOf, NOW, said, succeeds } from '../support/placement.ts';
import { paste } from '../support/shorthand.ts';
import { World } from '../support/world.ts';

const asking = (cpu) => ({ resources: { requests: { cpu } } });

async function runWeb(world, node, cpu) {
  const container = { name: 'web', image: TOOLS_IMAGE, command: ['sleep', '86400'], ...asking(cpu) };
  const others = world.ownNodes.filter((each) => each !== node);
  await Promise.all(others.map((each) => world.cordon(each)));
  await world.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: {
      selector: { matchLabels: { app: 'web' } },
      template: {
        metadata: { labels: { app: 'web' } },
        spec: world.confine({ containers: [container], terminationGracePeriodSeconds: 0 }),
      },
    },
  });
  await until('web to run', () =>
    world.watcher.pods.all().some(({ metadata, spec }) => metadata.labels.app === 'web' && spec.nodeName),
  );
  await Promise.all(others.map((each) => world.uncordon(each)));
}

test('refuses, before any cordon, when the pods that a drain displaces would not fit beside the replicas', async ({
  world,
}) => {
  const { a1, a2 } = await world.nodes({ a1: { pool: 'old' }, a2: { pool: 'new', capacity: { cpu: '1' } } });
  await world.statefulSet({ on: [a1], container: asking('600m') });
  await runWeb(world, a1, '600m');
  const refused = await isRefused(world, `evacuate --from-node ${a1}`);
  expect(said(refused, 'displaced-pods')).toContain(`${a2}: less than 600m of cpu free`);

  world.cordoned.add(a1);
  const done = await succeeds(world, `evacuate --from-node ${a1} --accept displaced-pods`);

  expect([await nodesOf(world), await isCordoned(world, a1)]).toEqual([[a2], true]);
  expect(said(done, 'node-holds-pods')).toMatch(new RegExp(`Don't drain ${a1}.*/web-.*Add 1 node`, 's'));
  expect(said(done, 'node-drainable')).toBe('');
});

test("refuses when each StatefulSet fits alone but they don't together, and a kubelet outside the skew policy", async ({
  world,
}) => {
  const { a1, small, newer } = await world.nodes({
    a1: {},
    small: { capacity: { cpu: '1' } },
    newer: { kubeletVersion: 'v1.99.0' },
  });
  for (const name of ['db', 'queue']) await world.statefulSet({ name, on: [a1], container: asking('600m') });

  expect((await isRefused(world, `evacuate --from-node ${a1} --to-node ${small}`)).stdout).toContain(
    `${small}: less than 600m of cpu free`,
  );
  expect((await isRefused(world, `evacuate --from-node ${a1} --to-node ${newer}`)).stdout).toContain(
    'v1.99.0 is newer than the API server',
  );
});

test('says how many nodes a pool that scales from zero needs, and in which zone', async ({ world }) => {
  const old = (zone) => ({ zone, pool: 'old' });
  const { a1, a2, b1 } = await world.nodes({ a1: old('zone-a'), a2: old('zone-a'), b1: old('zone-b') });
  await world.statefulSet({ on: [a1, a2, b1], parallel: true });

  const refused = await isRefused(
    world,
    `evacuate --from-node-selector ${world.selector('pool=old')} --to-node-selector ${world.selector('pool=new')}`,
  );

  expect(said(refused, 'displaced-pods')).toContain('2 nodes in zone-a and 1 node in zone-b');
});

test("an emptied node that holds a kept local volume isn't called safe to remove", async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1], class: 'local' });
  const old = await world.volume('data-db-0');
  const command = `evacuate --from-node ${a1} --to-node ${a2} --allow-copy`;
  world.cordoned.add(a1);

  const done = await succeeds(world, command);

  expect(said(done, 'node-holds-volumes')).toMatch(
    new RegExp(`Don't remove ${a1}.*${old.metadata.name}.*cleanup db`, 's'),
  );
  expect(said(done, 'node-drainable')).not.toContain('removed');
  await world.expectNoWriteLost();

  expect((await world.run('cleanup db --yes --confirm db')).code).toBe(0);
  const again = await succeeds(world, command);
  expect([again.json.outcome, said(again, 'node-holds-volumes')]).toEqual(['unchanged', '']);
  expect(said(again, 'node-drainable')).toContain(`${a1} can be drained, then removed`);
});

test('goes on where it was killed when it is run again', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  for (const name of ['cache', 'db', 'queue']) await world.statefulSet({ name, on: [a1] });
  const via = await world.proxy();
  via.kill('after', /db-0\/eviction/);
  world.cordoned.add(a1);
  await world.run(`evacuate --from-node ${a1} ${NOW}`, { via });

  await succeeds(world, `evacuate --from-node ${a1}`);

  expect(await Promise.all(['cache', 'db', 'queue'].map((name) => nodesOf(world, name)))).toEqual([[a2], [a2], [a2]]);
  expect([world.watcher.ledgerRuns().length, mostDownAtOnce(world), await isCordoned(world, a1)]).toEqual([6, 1, true]);
  await world.expectNoWriteLost();
});

test('after Ctrl-C it says that the node stays cordoned, and prints itself to go on with', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  for (const name of ['db', 'queue']) await world.statefulSet({ name, on: [a1] });
  const via = await world.proxy();
  via.pause('after', /^PUT \S+\/configmaps\/sts-storage-db/, () => via.victim.signal('SIGINT'));
  world.cordoned.add(a1);

  const { code, json } = await world.run(`evacuate --from-node ${a1} --to-node ${a2} --pin ${NOW}`, { via });
  expect([code, json.failure.data]).toEqual([130, expect.stringContaining(`Still cordoned, on purpose: ${a1}.`)]);
  await paste(world, `${json.failure.fix} --yes`);

  for (const name of ['db', 'queue']) {
    expect(await nodesOf(world, name)).toEqual([a2]);
    expect(JSON.stringify((await world.set(name)).spec.template.spec.affinity)).toContain(a2);
  }
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('keeps to its namespace and names what is left, and with -A takes every namespace', async ({
  ownCluster: world,
}) => {
  const elsewhere = await World.open(world.stage);
  try {
    await Promise.all(['a2', 'b1', 'b2'].map((node) => world.cordon(node)));
    await Promise.all([world, elsewhere].map((each) => each.statefulSet({ replicas: 1 })));
    await world.uncordon('a2');

    const first = await succeeds(world, 'evacuate --from-node a1');
    expect([await nodesOf(world), await nodesOf(elsewhere), said(first, 'node-drainable')]).toEqual([
      ['a2'],
      ['a1'],
      '',
    ]);
    expect(said(first, 'node-holds-pods')).toContain(`${elsewhere.namespace}/db-0`);

    const second = await succeeds(world, 'evacuate --from-node a1 -A');

    expect(await nodesOf(elsewhere)).toEqual(['a2']);
    expect(said(second, 'node-drainable')).toContain('a1 can be drained');
    await elsewhere.expectNoWriteLost();
  } finally {
    await elsewhere.close();
  }
});
