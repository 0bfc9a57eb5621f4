import { expect, test } from '../support/fixture.ts';
import {
  AGREED,
  atPhase,
  capacities,
  classes,
  ids,
  killed,
  refused,
  succeeds,
  volumeNameOf,
} from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;
const DISCARD = 'rollback db --discard-writes --confirm db';

test('a later growth hides neither the migration nor, after its rollback, the original PV', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const original = await volumeNameOf(world, 'data-db-0');
  await succeeds(world, MIGRATE);
  await succeeds(world, `resize db --size 96Mi --claims-only ${AGREED}`);
  await refused(world, DISCARD, 'earlier-operation');

  const { json } = await succeeds(world, `rollback db ${AGREED}`);
  expect([json.plan.undoes.command, ids(json)]).toEqual(['migrate', expect.arrayContaining(['earlier-operation'])]);
  expect([await classes(world), await capacities(world)]).toEqual([['standard'], ['96Mi']]);
  await world.expectNoWriteLost();

  world.watcher.waive('writes-kept');
  await refused(world, DISCARD, 'earlier-operation');
  await succeeds(world, `${DISCARD} --accept earlier-operation ${AGREED}`);
  expect([await volumeNameOf(world, 'data-db-0'), await world.volumes()]).toMatchObject([original, { length: 3 }]);
  expect((await succeeds(world, `${DISCARD} ${AGREED}`)).json.outcome).toBe('unchanged');
  await world.expectNothingLeft();
});

test('a failure that was rolled back by a copy leaves the rollback of the migration before it', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, MIGRATE);
  await killed(world, `migrate db --to-class fixed ${AGREED}`, 'after', atPhase('starting'));
  await succeeds(world, `rollback db ${AGREED}`);
  expect(await classes(world)).toEqual(['fast']);

  await succeeds(world, `rollback db ${AGREED}`);

  expect(await classes(world)).toEqual(['standard']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('a replica that starts on no copy is pointed to its original PV, before and after a plain rollback', async ({
  world,
}) => {
  world.needsSandbox();
  // Like changed file modes, this fault is in every copy: only the original has the file with this birth time.
  const onStart =
    '[ -e /data/id ] || { : >/data/id; stat -c %i.%w /data/id >/data/id; }; [ "$(stat -c %i.%w /data/id)" = "$(cat /data/id)" ] || exit 1';
  await world.statefulSet({ replicas: 1, onStart, probe: true });
  const original = await volumeNameOf(world, 'data-db-0');
  const pointer = new RegExp(`original PV of db-0 is unchanged \\(${original}\\).*\\n.*rollback db --discard-writes`);
  await succeeds(world, `${MIGRATE} --prepare`);

  const failed = await world.run('resume db --yes --settle 2s --timeout 20s -o json');
  expect([failed.code, failed.json.failure.fix], failed.output).toEqual([1, expect.stringMatching(pointer)]);
  expect((await succeeds(world, 'status db')).json.findings[0].fix).toMatch(pointer);

  const { code, json, output } = await world.run('rollback db --yes --settle 2s --timeout 25s -o json');
  expect([code, json.failure], output).toMatchObject([1, { id: 'replica-down', fix: expect.stringMatching(pointer) }]);
  expect([ids(json).includes('never-ready'), json.next, json.observed.ready]).toEqual([true, [], 0]);

  await succeeds(world, `${DISCARD} ${AGREED}`);
  expect(await volumeNameOf(world, 'data-db-0')).toBe(original);
  await world.ready();
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});
