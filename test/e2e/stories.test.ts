import { expect, pathOf, test } from '../support/fixture.ts';
import { bindingsOf, isCordoned, isRefused, mostDownAtOnce, nodesOf, said, succeeds } from '../support/placement.ts';

// The recipes in docs/recipes, step by step.

const node = (zone, pool) => ({ zone: `zone-${zone}`, pool });

test('three replicas on one node end up on three, with the same claims', async ({ world }) => {
  const { a1, a2, a3 } = await world.nodes({ a1: node('a'), a2: node('a'), a3: node('a') });
  await world.statefulSet({ on: [a1, a1, a1], parallel: true });
  const bindings = await bindingsOf(world);

  const spread = await succeeds(world, 'relocate db --spread node');

  expect([(await nodesOf(world)).sort(), await bindingsOf(world)]).toEqual([[a1, a2, a3], bindings]);
  expect(world.watcher.ledgerRuns()).toHaveLength(3 + 2);
  expect(said(spread, 'anti-affinity')).toContain('podAntiAffinity');
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test("four replicas move to a pool that lacks one disk's zone, and the claim left by scaling down is removed", async ({
  world,
}) => {
  const { c1, a1, ...fresh } = await world.nodes({
    ...{ c1: node('c', 'old'), a1: node('a', 'old') },
    ...{ a2: node('a', 'new'), a3: node('a', 'new'), b1: node('b', 'new'), b2: node('b', 'new') },
  });
  await world.statefulSet({ on: [c1, a1, fresh.a2, fresh.b1], parallel: true });
  const [, ...following] = await bindingsOf(world);
  const command = `relocate db --to-node-selector ${world.selector('pool=new')}`;
  expect(said(await isRefused(world, command), 'volume-zone')).toMatch(/db-0.*zone-c.*zone-a and zone-b/);

  await succeeds(world, `${command} --allow-copy`);

  expect(await nodesOf(world)).toEqual([fresh.b2, fresh.a3, fresh.a2, fresh.b1]);
  expect((await bindingsOf(world)).slice(1)).toEqual(following);
  await world.expectNoWriteLost();

  await world.scale(3);
  expect((await world.run('status db')).stdout).toMatch(/data-db-3.*cleanup db --leftovers/s);
  expect((await world.run('cleanup db --leftovers --yes --confirm db')).code).toBe(0);

  expect((await world.claims()).map(({ metadata }) => metadata.name)).toEqual(['data-db-0', 'data-db-1', 'data-db-2']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('an old pool with several StatefulSets is replaced, with never two replicas down', async ({ world }) => {
  const { a1, a2, b1, b2 } = await world.nodes();
  await world.statefulSet({ on: [a1, b2], parallel: true });
  await world.statefulSet({ name: 'queue', on: [b2, a1], parallel: true });

  const done = await succeeds(
    world,
    `evacuate --from-node-selector ${world.selector('pool=old')} --to-node-selector ${world.selector('pool=new')}`,
  );

  expect([await nodesOf(world), await nodesOf(world, 'queue'), mostDownAtOnce(world)]).toEqual([[a2, b1], [b1, a2], 1]);
  expect([await isCordoned(world, a1), await isCordoned(world, b2)]).toEqual([true, true]);
  const drain = await world.exec(said(done, 'node-drainable').split('\n').at(-1));
  expect(drain.stdout).toContain(`node/${b2} drained`);
  for (const name of [a1, b2]) await world.api.delete(pathOf('nodes', undefined, name));
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a pool is updated in place: evacuated, then filled again', async ({ world }) => {
  const { a1, a2, b1, b2 } = await world.nodes();
  await world.statefulSet({ on: [a1, b2], parallel: true });
  const bindings = await bindingsOf(world);
  const [main, spare] = [world.selector('pool=old'), world.selector('pool=new')];

  await succeeds(world, `evacuate --from-node-selector ${main}`);
  expect(await nodesOf(world)).toEqual([a2, b1]);
  const back = `evacuate --from-node-selector ${spare} --to-node-selector ${main}`;
  expect((await isRefused(world, back)).stdout).toContain('cordoned');
  expect((await world.exec(`kubectl uncordon -l ${main}`)).code).toBe(0);
  await succeeds(world, back);

  expect([await nodesOf(world), await bindingsOf(world), mostDownAtOnce(world)]).toEqual([[a1, b2], bindings, 1]);
  for (const name of [a2, b1]) await world.api.delete(pathOf('nodes', undefined, name));
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});
