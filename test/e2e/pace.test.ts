import { expect, test } from '../support/fixture.ts';
import { nodesOf } from '../support/placement.ts';
import { AGREED, AT_EVICTION, classes, evictedThrough, succeeds } from '../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast';
const SHIELD = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

test('--parallel 1 copies one volume at a time, a leftover too; --deadline midway leaves the rest prepared', async ({
  world,
}) => {
  world.needsSandbox();
  await world.statefulSet({ replicas: 3, parallel: true });
  await world.scale(2);
  const proxy = await world.proxy();
  const holdUp = proxy.pause('after', /^POST \S+\/pods[? ]/, async () => {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    expect(proxy.writes.filter(({ method, path }) => method === 'POST' && /claims(\?|$)/.test(path))).toHaveLength(1);
  });
  await succeeds(world, `${MIGRATE} --prepare --parallel 1 ${AGREED}`, { via: proxy });
  expect(holdUp.fired).toBe(true);

  const { json } = await succeeds(world, 'resume db --deadline 30s --settle 30s --yes', { via: proxy });
  expect([json.outcome, evictedThrough(proxy)]).toEqual(['waiting', ['db-1']]);
  expect(json.replicas.find(({ name }) => name === 'db-0').state).toBe('prepared');

  await succeeds(world, `resume db ${AGREED}`);
  expect(await classes(world)).toEqual(['fast', 'fast', 'fast']);
  await world.scale(3);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a replica that becomes the leader goes last; each settles for 10 s, on nodes guarded from autoscalers', async ({
  world,
}) => {
  const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
  await world.statefulSet({ on: [a1, a1], parallel: true });
  const label = (pod, role) => world.api.patch(world.path('pods', pod), { metadata: { labels: { role } } });
  await label('db-0', 'leader');
  const proxy = await world.proxy();
  proxy.pause('after', /^PATCH \S+\/nodes\/.*scale-down-disabled/, async () => {
    await label('db-0', 'replica');
    await label('db-1', 'leader');
  });
  proxy.pause('before', AT_EVICTION, async () => {
    for (const node of [a1, a2]) expect((await world.node(node)).metadata.annotations[SHIELD]).toBe('true');
  });

  const { stderr } = await succeeds(world, `relocate db --to-node ${a2} --leader-selector role=leader --yes`, {
    via: proxy,
  });

  expect(evictedThrough(proxy)).toEqual(['db-0', 'db-1']);
  const timeOf = (event) => Date.parse(new RegExp(`^(\\S+) ${event}`, 'm').exec(stderr)[1]);
  expect(timeOf('db-1: down') - timeOf('db-0: back')).toBeGreaterThanOrEqual(9000);
  expect((await world.node(a1)).metadata.annotations[SHIELD]).toBeUndefined();
  await world.expectNothingLeft();
});

test('with no --settle, a replica must stay Ready for minReadySeconds', async ({ world }) => {
  await world.statefulSet({ replicas: 1, spec: { minReadySeconds: 600 } });
  const running = world.start(`${MIGRATE} --yes`);
  await running.printed(/stay Ready for 600s/);
  running.signal('SIGINT');
  expect((await running.result).code).toBe(130);
});

test('migrate takes --replica and the flags that say where to', async ({ world }) => {
  const { a1, a2 } = await world.nodes();
  await world.statefulSet({ on: [a1, a1], parallel: true });

  await succeeds(world, `${MIGRATE} --replica 0 --from-node ${a1} --to-node ${a2} ${AGREED}`);

  expect([await classes(world), await nodesOf(world)]).toEqual([
    ['fast', 'standard'],
    [a2, a1],
  ]);
  await world.expectNoWriteLost();
});
