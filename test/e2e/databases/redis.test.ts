/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { Redis } from '../../support/redis/redis.ts';
import { expectUntold } from '../../support/secrecy.ts';
import { AGREED, classes, evictedThrough, podUids, refused, succeeds } from '../../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast --app redis';
const REBUILD = `${MIGRATE} --strategy rebuild --confirm db`;
const FAST = ['fast', 'fast', 'fast'];
const SLOW = { timeout: 900_000 };

test(
  'valkey: Sentinel fails over once, the master goes last, and no acknowledged write is lost',
  SLOW,
  async ({ world }) => {
    const valkey = await Redis.start(world, 'valkey-with-sidecars');
    const via = await world.proxy();
    const { output } = await succeeds(world, `${MIGRATE} ${AGREED}`, { via });
    expect(output).toMatch(/db-0: handing over[^]*db-0: is replica[^]*db-0: down/);
    expect([evictedThrough(via).at(-1), await classes(world)]).toEqual(['db-0', FAST]);
    expect(await valkey.leadership()).toEqual({ masters: [expect.stringMatching(/db-[12]/)], epoch: 1 });
    await valkey.expectNoWriteLost();
    expectUntold(valkey.password, output, via);
  },
);

test('valkey: a run that is killed while writes are held loses none, and is resumed', SLOW, async ({ world }) => {
  const valkey = await Redis.start(world, 'valkey-with-sidecars');
  const run = world.start(`${MIGRATE} --replica 0 ${AGREED}`);
  await Promise.race([valkey.holding('db-0'), run.result]);
  run.signal('SIGKILL');
  expect((await run.result).output).toContain('db-0: handing over');
  await valkey.client.writing();
  await succeeds(world, 'resume db --yes');
  expect(await classes(world)).toEqual(['fast', 'standard', 'standard']);
  expect(await valkey.leadership()).toEqual({ masters: [expect.stringMatching(/db-[12]/)], epoch: 1 });
  await valkey.expectNoWriteLost();
});

test('redis: replicas are rebuilt with no gate, under Sentinels in other pods', SLOW, async ({ world }) => {
  const redis = await Redis.start(world, 'redis-with-sentinel-pods');
  // The emptied replica is Ready long before it has any data.
  await redis.cli('db-0', 'config', 'set', 'repl-diskless-sync-delay', '20');
  const { output } = await succeeds(world, `${REBUILD} ${AGREED}`);
  expect(output).toContain('its first sync is not over');
  expect((await classes(world)).slice(0, 3)).toEqual(FAST);
  expect(await redis.leadership()).toEqual({ masters: [expect.stringMatching(/db-[12]/)], epoch: 1 });
  await redis.expectNoWriteLost();
});

test(
  'redis: with no Sentinel, a replica that is cut off holds the turns up, and the master goes last',
  SLOW,
  async ({ world }) => {
    const redis = await Redis.start(world, 'redis-with-tls');
    await refused(world, REBUILD, 'app-rebuild');
    await redis.cli('db-0', 'config', 'set', 'appendonly', 'no');
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain('neither appendonly nor save');
    await redis.cli('db-0', 'config', 'set', 'appendonly', 'yes');
    await redis.cli('db-1', 'config', 'set', 'masterauth', 'wrong');
    await redis.cli('db-1', 'client', 'kill', 'type', 'master');
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain('db-1 is not healthy: its link');

    const [pods, via] = [await podUids(world), await world.proxy()];
    const run = world.start(`${MIGRATE} ${AGREED} --accept app-health`, { via });
    await run.printed(/db-2: waiting .*db-1 is not healthy/);
    expect(await podUids(world)).toEqual(pods);
    await redis.cli('db-1', 'config', 'set', 'masterauth', redis.password);
    const { code, output } = await run.result;
    expect([code, evictedThrough(via).at(-1), await classes(world)], output).toEqual([0, 'db-0', FAST]);
    expect(output).toContain('writes pause');
    expect((await redis.leadership()).masters).toEqual(['db-0']);
    await redis.expectNoWriteLost();
    expectUntold(redis.password, output, via);
  },
);
