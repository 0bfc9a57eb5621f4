import fs from 'node:fs';
import path from 'node:path';
import { expect, test, until } from '../support/fixture.ts';
import { AGREED, AT_EVICTION, atPhase, classes, evictedThrough, ids, killed, succeeds } from '../support/shorthand.ts';
import { PROMETHEUS, startOperator } from './fixtures/owners/operator.ts';

const MIGRATE = `migrate db --to-class fast ${AGREED}`;

test('no leader fails over while the gate or a limit says no, and the printed resume has both commands', async ({
  world,
}) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  await world.api.patch(world.path('pods', 'db-0'), { metadata: { labels: { role: 'leader' } } });
  const mark = path.join(world.dir, 'failed-over');
  const leader = `--leader-selector role=leader --switchover 'touch ${mark}'`;

  const { json } = await succeeds(world, `${MIGRATE} --replica 0 ${leader} --gate true --max-downtime 0s`);
  expect(json.next.map(({ command }) => command).join('\n')).toContain(
    `resume db --gate true --switchover 'touch ${mark}'`,
  );
  const gated = await world.run(`resume db --yes ${leader} --gate false --timeout 20s -o json`);

  expect([gated.json.failure.message, fs.existsSync(mark)]).toEqual([expect.stringContaining('--gate'), false]);
});

test.for([
  ["--gate 'pg_isreday -q'", 'there is no program pg_isreday'],
  ["--leader-selector a=b --switchover './swich.sh now'", 'there is no program ./swich.sh'],
  [`--gate 'test "unclosed'`, "--gate can't be run"],
])('%s is found before anything changes', async ([flags, cause], { world }) => {
  const via = await world.proxy();
  const { code, stderr } = await world.run(`${MIGRATE} ${flags}`, { via });
  expect([code, stderr, via.writes]).toEqual([2, expect.stringContaining(cause), []]);
});

test('a gate that brings its own PATH is not looked for on ours', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await succeeds(world, `${MIGRATE} --gate 'PATH=/opt/pg/bin pg_lag' --dry-run`);
});

test('an emergency resize leaves the pause of the operation that it sets aside', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS);
  await succeeds(world, `resize db --size 128Mi --pause-owner ${AGREED}`);

  await succeeds(world, `resize db --size 256Mi --claims-only --pause-owner ${AGREED}`);

  expect([(await world.api.get(operator.path)).spec.paused, operator.acts]).toEqual([true, ['created']]);
});

test('resume --prepare puts a held replica back, and leaves a released one to its gate', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const log = path.join(world.dir, 'gate.log');
  const gate = `--gate 'echo $STS_MOMENT >>${log}'`;
  await killed(world, `${MIGRATE} ${gate}`, 'after', atPhase('releasing'));
  await succeeds(world, `resume db --prepare ${AGREED}`);
  expect((await world.claim('data-db-0')).spec.storageClassName).toBe('standard');

  await killed(world, `resume db ${gate} ${AGREED}`, 'after', atPhase('starting'));
  await succeeds(world, `resume db --prepare ${AGREED}`);
  await succeeds(world, `resume db ${gate} ${AGREED}`);

  expect(fs.readFileSync(log, 'utf8')).toBe('before-stop\nbefore-stop\nafter-start\n');
  await world.expectNoWriteLost();
});

test('a rollback that ends an outage counts it', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  await killed(world, MIGRATE, 'after', AT_EVICTION);
  const { json } = await succeeds(world, `rollback db ${AGREED}`);
  expect(json.replicas[0].downtimeSeconds).toBeGreaterThan(0);
});

test('a run that is deferred before its first stop never pauses the operator', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS);
  const via = await world.proxy();

  const { json } = await succeeds(world, `${MIGRATE} --pause-owner --max-downtime 0s`, { via });

  expect([json.outcome, via.writes.filter((write) => write.path.startsWith(operator.path))]).toEqual(['waiting', []]);
});

test('one that is deferred later lets it run again', async ({ world }) => {
  await using operator = await startOperator(world, PROMETHEUS, { replicas: 2 });
  await succeeds(world, `${MIGRATE} --pause-owner --prepare`);
  const via = await world.proxy();
  const deadline = Date.now() + 45_000;
  via.pause('before', atPhase('done'), async () => {
    expect((await world.api.get(operator.path)).spec.paused).toBe(true);
    await until('the deadline to pass', () => Date.now() > deadline);
  });

  await succeeds(world, `resume db ${AGREED} --deadline ${new Date(deadline).toISOString()} --request-timeout 5m`, {
    via,
  });

  await operator.awake();
  expect([evictedThrough(via), operator.acts]).toEqual([['db-1'], ['created']]);
});

test('a rollout that begins during a turn has our replica brought back at once, and waited for', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const via = await world.proxy();
  via.pause('after', AT_EVICTION, async () => {
    const template = { metadata: { annotations: { restartedAt: 'now' } } };
    const { metadata } = await world.api.patch(world.path('statefulsets', 'db'), { spec: { template } });
    await until(
      'the controller to see it',
      async () => (await world.set()).status.observedGeneration === metadata.generation,
    );
  });

  const { json } = await succeeds(world, `${MIGRATE} --request-timeout 5m`, { via });

  const order = via.writes.flatMap(({ body }) => /\\"phase\\":\\"(restoring|fencing)/.exec(body)?.[1] ?? []);
  expect([ids(json), order[0], await classes(world)]).toEqual([
    expect.arrayContaining(['rollout']),
    'restoring',
    ['fast', 'fast'],
  ]);
  await world.expectNoWriteLost();
});
