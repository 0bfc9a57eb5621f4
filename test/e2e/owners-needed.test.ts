// Operators without which a restarted pod never becomes Ready.
import { expect, test } from '../support/fixture.ts';
import { AGREED, classes, killed, paste, podUids, templateOf } from '../support/shorthand.ts';
import { ELASTICSEARCH, GATE, GATEKEEPER, startOperator } from './fixtures/owners/operator.ts';
import { DELETE_SET, expectFailure, expectOutcome } from './fixtures/owners/story.ts';

const admin = { as: 'admin' };
const GO = `${AGREED} -o json`;
const COST = "While the operator is paused, a pod that restarts won't become Ready.";

const pausing = (world) => `--pause-deployment ${world.namespace}/operator`;
const operatorReplicas = async (world) => (await world.api.get(world.path('deployments', 'operator'))).spec.replicas;
const vouch = (world, { json }) => paste(world, `${json.next[0].command} ${AGREED}`);

test('an operator that opens readiness gates is paused only to replace the StatefulSet, in a rollback too', async ({
  world,
}) => {
  await using operator = await startOperator(world, GATEKEEPER, { deployed: true, replicas: 2 });

  const migrated = expectOutcome(
    await world.run(`migrate db --to-class fast ${pausing(world)} ${GO}`, admin),
    'waiting',
  );

  expect(migrated.json.findings.find(({ id }) => id === 'owner-needed').message).toContain(`readiness gate ${GATE}`);
  expect(migrated.json.next[0].why.startsWith(COST), migrated.output).toBe(true);
  await world.ready();
  expect([await classes(world), await operatorReplicas(world)]).toEqual([['fast', 'fast'], 0]);

  // The rollback finds it paused, so it restarts no pod until the operator may run again.
  const pods = await podUids(world);
  const undoing = expectOutcome(await world.run(`rollback db ${GO}`, admin), 'waiting');
  expect([await podUids(world), (await templateOf(world)).storageClassName]).toEqual([pods, 'standard']);
  await vouch(world, undoing);

  await operator.awake();
  await world.ready();
  expect([await classes(world), await operatorReplicas(world), operator.acts]).toEqual([
    ['standard', 'standard'],
    1,
    ['created'],
  ]);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('resume must be given --pause-deployment again, and a failure says first what the pause costs', async ({
  world,
}) => {
  await using operator = await startOperator(world, GATEKEEPER, { deployed: true });
  const { uid } = (await world.set()).metadata;
  await killed(world, `resize db --size 128Mi ${pausing(world)} ${GO}`, 'after', /^PATCH \S+\/persistentvolumeclaims/);

  expect(expectFailure(await world.run(`resume db ${GO}`), 'owner-active').fix).toContain(pausing(world));
  expect([(await world.set()).metadata.uid, await operatorReplicas(world)]).toEqual([uid, 1]);

  const via = await world.proxy();
  via.reject(DELETE_SET, 403);
  const { json, output } = expectOutcome(await world.run(`resume db ${pausing(world)} ${GO}`, { via }), 'failed');
  expect(json.failure.data.startsWith(`The operator stays paused. ${COST}`), output).toBe(true);
  expect((await world.run('status db -o json')).stdout).toContain(COST);

  const waiting = expectOutcome(await world.run(`resume db ${GO}`), 'waiting');
  await operator.resize('128Mi');
  await vouch(world, waiting);
  expect([await operatorReplicas(world), operator.acts]).toEqual([1, ['created']]);
});

test('no Elasticsearch pod is stopped while ECK is off, and from 3.5 only its orchestration is paused', async ({
  world,
}) => {
  const name = 'main-es-hot';
  await using operator = await startOperator(world, ELASTICSEARCH, { names: [name] });
  const pods = await podUids(world, name);
  const managed = (value) =>
    world.api.patch(operator.path, { metadata: { annotations: { 'eck.k8s.elastic.co/managed': value } } });
  const copy = `resize ${name} --size 128Mi --allow-copy --pause-owner ${GO}`;

  const via = await world.proxy();
  via.pause('after', /^POST \S+\/persistentvolumeclaims/, () => managed('false'));
  expectFailure(await world.run(copy, { via }), 'owner-needed');
  expect(await podUids(world, name)).toEqual(pods);
  await managed(null);

  const { json } = expectOutcome(await world.run(`resume ${name} ${GO}`), 'waiting');
  expect(Object.keys((await world.api.get(operator.path)).metadata.annotations)).toEqual([
    'eck.k8s.elastic.co/pause-orchestration',
    'sts-storage/paused',
  ]);
  await paste(world, `${json.next[0].command} --yes`);
  expect([(await world.api.get(operator.path)).metadata.annotations, operator.acts]).toEqual([undefined, ['created']]);

  await managed('false');
  const refused = expectOutcome(await world.run(copy.replace('128Mi', '256Mi')), 'refused');
  expect(refused.json.findings).toContainEqual(expect.objectContaining({ id: 'owner-needed', severity: 'error' }));
  await world.expectNoWriteLost();
});
