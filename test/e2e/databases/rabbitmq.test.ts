/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { RabbitMq } from '../../support/rabbitmq/rabbitmq.ts';
import {
  AGREED,
  atReleaseOfForgotten,
  capacities,
  classes,
  ids,
  killed,
  refused,
  succeeds,
  volumeNameOf,
} from '../../support/shorthand.ts';

const REBUILD = 'migrate db --strategy rebuild --to-class fast --size 512Mi --allow-shrink --app rabbitmq --confirm db';
const SLOW = { timeout: 1_500_000 };

test('rabbitmq: a rebuild to another class and a smaller size loses no confirmed message', SLOW, async ({ world }) => {
  const rabbit = await RabbitMq.start(world);

  const { json, output } = await succeeds(world, `${REBUILD} ${AGREED}`);

  expect(ids(json)).toContain('app-forgets');
  expect([await classes(world), await capacities(world)]).toEqual([Array(3).fill('fast'), Array(3).fill('512Mi')]);
  const records = await Promise.all(['events', 'configmaps'].map((kind) => world.api.list(world.path(kind))));
  expect(output + JSON.stringify(records)).not.toContain(rabbit.password);
  await refused(world, 'rollback db --discard-writes --confirm db', 'old-volume-forgotten');
  await rabbit.expectNoWriteLost();
});

test('rabbitmq: a node with the only copy of a queue is never emptied', SLOW, async ({ world }) => {
  const rabbit = await RabbitMq.start(world);
  await rabbit.put('db-1', 'pair', 'quorum', '2');
  expect((await refused(world, REBUILD, 'app-health')).message).toMatch(/'pair'.* would lose its quorum/);
  await rabbit.ctl('db-1', 'delete_queue', 'pair');

  await rabbit.put('db-0', 'lone', 'quorum', '1');
  expect((await refused(world, REBUILD, 'app-rebuild')).message).toMatch(/db-0 .*only copy of queue 'lone'/);
  await rabbit.ctl('db-0', 'delete_queue', 'lone');

  await rabbit.put('db-1', 'plain', 'classic');
  expect((await refused(world, REBUILD, 'app-rebuild')).message).toMatch(/db-1 .*only copy of queue 'plain'/);
  await rabbit.ctl('db-1', 'delete_queue', 'plain');

  // This one comes after every check that the node itself can answer.
  const [via, volume] = [await world.proxy(), await volumeNameOf(world, 'data-db-2')];
  via.pause('before', /^POST \S+\/eviction(?!\S*dryRun)/, () => rabbit.put('db-2', 'late', 'classic'));
  const { code, json, output } = await world.run(`${REBUILD} ${AGREED} -o json`, { via });
  expect([code, json.failure?.id, await volumeNameOf(world, 'data-db-2')], output).toEqual([
    1,
    'not-refillable',
    volume,
  ]);
  await world.ready();
  expect(await rabbit.read('db-2', 'late')).toEqual(['precious']);
  await rabbit.ctl('db-2', 'delete_queue', 'late');

  // Forgotten, and still held: its old volume is of no use, so the way back is to refill it and copy that.
  await killed(world, `resume db --confirm db ${AGREED}`, 'before', atReleaseOfForgotten());
  await refused(world, 'rollback db --discard-writes --confirm db', 'old-volume-forgotten');
  await succeeds(world, `rollback db ${AGREED}`);
  expect(await classes(world)).toEqual(Array(3).fill('standard'));
  expect(await volumeNameOf(world, 'data-db-2')).not.toBe(volume);
  await rabbit.expectNoWriteLost();
});

test(
  'rabbitmq: a first node that runs alone, with the only copy of a message, is not reset',
  SLOW,
  async ({ world }) => {
    const rabbit = await RabbitMq.start(world);
    await rabbit.put('db-1', 'spare', 'quorum', '3');
    await killed(world, `${REBUILD} --order 0,1,2 ${AGREED}`, 'after', atReleaseOfForgotten());
    await world.ready();

    // The cluster has a queue of each name, so only their messages stand in the way.
    await rabbit.put('db-0', 'spare', 'classic');
    await rabbit.put('db-0', 'orders', 'quorum', '1');
    await rabbit.put('db-0', 'events', 'stream');
    const run = world.start(`resume db --confirm db ${AGREED}`);
    const left = new Set(['spare', 'orders', 'events']);
    while (left.size > 0) {
      const objection = new RegExp(`would erase its queue '(${[...left].join('|')})'`);
      await run.printed(objection);
      const [, queue = ''] = objection.exec(run.output) ?? [];
      expect(await rabbit.read('db-0', queue)).toContain('precious');
      left.delete(queue);
      if (left.size === 0) {
        run.signal('SIGINT');
        await run.result;
      }
      await rabbit.ctl('db-0', 'delete_queue', queue);
    }

    await succeeds(world, 'abandon db --yes');
    await world.ready();
    await rabbit.expectNoWriteLost();
  },
);

test.for(['3.12', '3.13'] as const)(
  'rabbitmq %s: quorum queues read as caught up, and a mirrored queue needs a synchronised mirror',
  SLOW,
  async (version, { world }) => {
    const rabbit = await RabbitMq.start(world, version);
    // A mirror that is added later lacks this message, until it is synchronised by hand.
    await rabbit.put('db-1', 'mirrored', 'classic');
    await rabbit.ctl('db-1', 'set_policy', 'mirror', '^mirrored$', '{"ha-mode":"all"}');
    expect((await refused(world, 'migrate db --to-class fast', 'app-health')).message).toMatch(
      /db-1 must not stop now: queue 'mirrored'.* no synchronised mirror/,
    );

    await rabbit.ctl('db-1', 'sync_queue', 'mirrored');
    const { json } = await world.run(`${REBUILD} --dry-run -o json`);
    expect(ids(json)).not.toContain('app-health');
    expect(json.findings.find(({ id }) => id === 'app-rebuild').message).toContain(
      version === '3.12' ? 'before RabbitMQ 3.13' : "only copy of queue 'mirrored'",
    );
  },
);
