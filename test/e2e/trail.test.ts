import { expect, test } from '../support/fixture.ts';
import { AGREED, AT_OLD_CLAIM_DELETE, atPhase, capacities, classes, killed, succeeds } from '../support/shorthand.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

const eventsOf = async (world) =>
  (await world.api.list(world.path('events'))).filter(({ source }) => source?.component === 'sts-storage');

test('Events and history tell who did what, and for how long each replica was down', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  expect((await world.run('history db')).stdout).toContain('Nothing has been done');
  const { json } = await succeeds(world, MIGRATE);
  const events = await eventsOf(world);
  expect(events.map(({ reason }) => reason).join(' ')).toBe(
    'OperationStarted ReplicaStopped ReplicaBack ReplicaStopped ReplicaBack OperationDone',
  );
  expect(events[0].message).toMatch(/^migrate by system:serviceaccount:\S+ \(\S+@\S+\): data: standard → fast/);
  expect((await world.exec('kubectl describe statefulset db')).stdout).toMatch(
    /OperationDone.*Downtime: db-1 \S+, db-0 /,
  );

  await succeeds(world, 'cleanup db --yes --confirm db');
  const { kind, entries } = (await succeeds(world, 'history db')).json;
  const replicas = json.replicas.map(({ name, downtimeSeconds }) => ({ name, downtimeSeconds }));
  expect([kind, entries]).toMatchObject([
    'History',
    [
      { command: 'migrate', outcome: 'done', replicas },
      { command: 'cleanup', outcome: 'done', change: expect.stringContaining('delete 2 volumes') },
    ],
  ]);
  expect((await world.run('history db')).stdout).toMatch(
    /Z {2}migrate: done after [^]*By +system:[^]*Downtime +db-1 [^]*cleanup: done/,
  );
  expect((await world.run('history dbb')).code).toBe(2);
});

test('a run that died and the one that resumed it are both there', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await killed(world, MIGRATE, 'after', AT_OLD_CLAIM_DELETE);
  await succeeds(world, `resume db ${AGREED}`);
  const { entries } = (await succeeds(world, 'history db')).json;
  expect(entries).toMatchObject([
    { command: 'migrate', outcome: 'died', replicas: [] },
    { command: 'resume', outcome: 'done', operation: entries[0].operation, replicas: [{ name: 'db-0' }] },
  ]);
});

test.for([403, 500, 'silence'])('a run succeeds though its Events and its trail meet %s', async (answer, { world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  const isReport = ({ type }) => type === 'report';
  if (answer === 'silence') via.killWith('before', isReport, () => new Promise(() => {}), Infinity);
  else via.reject(isReport, answer, Infinity);
  await succeeds(world, `resize db --size 128Mi ${AGREED}`, { via });
  expect([await capacities(world), await eventsOf(world)]).toEqual([['128Mi'], []]);
  expect((await succeeds(world, 'history db')).json.entries).toMatchObject([
    { command: 'resize', outcome: 'done', change: 'data: 64Mi → 128Mi' },
  ]);
});

test('a run under nohup carries on through a hang-up', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const via = await world.proxy();
  via.pause('after', atPhase('fencing'), () => via.victim.signal('SIGHUP'));
  const { code, output } = await world.exec(['nohup', ...world.stage.program, ...MIGRATE.split(' ')], { via });
  expect([code, await classes(world)], output).toEqual([0, ['fast']]);
});
