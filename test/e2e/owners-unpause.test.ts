// Rule 9, with an operator that deletes the StatefulSet over any difference from its resource.
import { expect, test, until } from '../support/fixture.ts';
import { ids, killed, paste } from '../support/shorthand.ts';
import { PROMETHEUS, startOperator } from './fixtures/owners/operator.ts';
import { expectFailure, expectOutcome, RESIZE, RESUME, uidsOf } from './fixtures/owners/story.ts';

const GO = '--settle 0s --yes -o json';
const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';
const OWNS_CLAIMS = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
const requests = { storage: '64Mi' };
const embedding = (volumeClaimTemplate) => ({ ...OWNS_CLAIMS, storage: { volumeClaimTemplate } });
const followAdvice = (world, { json }) => paste(world, `${json.next[0].command} --yes`);
const ownerKindsOf = async (world) =>
  (await world.claims()).map(({ metadata }) => metadata.ownerReferences?.map(({ kind }) => kind));

test.for([
  [
    'a limit',
    { spec: { resources: { requests, limits: requests } } },
    'resize db --size 128Mi',
    /limits\.storage to 128Mi/,
  ],
  [
    'its class in the beta annotation',
    { metadata: { annotations: { [BETA_CLASS]: 'standard' } }, spec: { resources: { requests } } },
    'migrate db --to-class fast',
    /set \S+storage-class to fast in/,
  ],
])('the advice for a template with %s keeps the peace', async ([, template, command, advice], { world }) => {
  await using operator = await startOperator(world, PROMETHEUS, { spec: embedding(template) });

  const result = expectOutcome(await world.run(`${command} --pause-owner ${GO}`), 'waiting');
  expect(result.json.next[0].why).toMatch(advice);
  await followAdvice(world, result);

  await operator.awake();
  expect([operator.acts, await ownerKindsOf(world)]).toEqual([['created'], [['StatefulSet']]]);
  await world.expectNoWriteLost();
});

test('an edit that leaves out one field of the change does not unpause it', async ({ world }) => {
  const spec = embedding({ spec: { resources: { requests, limits: requests } } });
  await using operator = await startOperator(world, PROMETHEUS, { spec });
  expectOutcome(await world.run(`${RESIZE} --pause-owner`), 'waiting');

  await operator.resize('128Mi');

  expect(expectOutcome(await world.run(RESUME), 'waiting').json.next[0].why).toContain('limits.storage');
});

test('with one shard rolled back, it stays paused for the other', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS, { names: ['db', 'shard'], spec: OWNS_CLAIMS });
  const migrate = (name) => world.run(`migrate ${name} --to-class fast --pause-owner ${GO}`);
  const named = (storageClassName) =>
    world.api.patch(operator.path, { spec: { storage: { volumeClaimTemplate: { spec: { storageClassName } } } } });
  for (const name of ['db', 'shard']) expectOutcome(await migrate(name), 'waiting');
  await named('fast');
  for (const name of ['db', 'shard']) expectOutcome(await world.run(`resume ${name} ${GO}`), 'done');

  expectOutcome(await world.run(`rollback db ${GO}`), 'waiting');
  await named(null);
  expect(expectOutcome(await world.run(RESUME), 'waiting').json.next[0].why).toMatch(
    /shard \(in \S+storageClassName\)/,
  );

  expectOutcome(await world.run(`rollback shard ${GO}`), 'done');
  expectOutcome(await world.run(RESUME), 'done');
  await operator.awake();
  expect(operator.acts).toEqual(['created', 'created']);
  await world.expectNoWriteLost();
});

async function withUnseenDifference(world) {
  const operator = world.companions.use(await startOperator(world, PROMETHEUS, { spec: OWNS_CLAIMS }));
  expectOutcome(await world.run(`${RESIZE} --pause-owner`), 'waiting');
  await operator.resize('128Mi');
  await world.api.patch(operator.path, { spec: { serviceName: 'another' } });
  return uidsOf(await world.claims());
}

async function expectClaimsKept(world, claims) {
  await world.ready();
  expect(uidsOf(await world.claims())).toEqual(claims);
  expect((await ownerKindsOf(world)).flat()).not.toContain('ConfigMap');
  expect(ids((await world.run('status db -o json')).json).filter((id) => id.startsWith('operation'))).toEqual([]);
  await world.expectNoWriteLost();
}

test('an operator that deletes the StatefulSet all the same takes no claim, and the run fails', async ({ world }) => {
  const claims = await withUnseenDifference(world);

  expectFailure(await world.run(RESUME), 'owner-undid');

  await expectClaimsKept(world, claims);
});

test('that holds when the plugin dies as it unpauses', async ({ world }) => {
  const claims = await withUnseenDifference(world);

  await killed(world, RESUME, 'after', /^PATCH \S+\/prometheuses/);
  expectFailure(await world.run(RESUME), 'owner-undid');

  await expectClaimsKept(world, claims);
});

test('and when it dies in a run that never had to wait', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS, { spec: OWNS_CLAIMS });
  const claims = uidsOf(await world.claims());
  const via = await world.proxy();
  via.pause('after', /^PATCH \S+\/prometheuses/, async () => {
    await operator.resize('128Mi');
    await world.api.patch(operator.path, { spec: { serviceName: 'another' } });
  });
  via.kill('after', /^PATCH \S+\/prometheuses.*"paused":null/);
  await world.run(`${RESIZE} --pause-owner`, { via });
  await until('the StatefulSet to be made again', () => operator.acts.length === 3);

  expectFailure(await world.run(RESUME), 'owner-undid');

  await expectClaimsKept(world, claims);
});

test('an operator that never says when it has looked is not vouched for', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS);
  expectOutcome(await world.run(`${RESIZE} --pause-owner`), 'waiting');
  await operator.resize('128Mi');

  expect(ids(expectOutcome(await world.run(RESUME), 'done').json)).toContain('owner-unconfirmed');
});
