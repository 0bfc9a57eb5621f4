/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { RedisCluster } from '../../support/redis-cluster/redis-cluster.ts';
import { classes, refused } from '../../support/shorthand.ts';
import { expectAppNoneStopsTooEarly, expectDefaultRunWaits } from '../../support/slow-recovery.ts';

const MIGRATE = 'migrate db --to-class fast';

test(
  'redis cluster: a replica that has not synced is waited for, and each master fails over once, after the replicas',
  { timeout: 1_500_000 },
  async ({ world }) => {
    const redis = await RedisCluster.start(world);
    const before = await redis.leadership();
    expect((await refused(world, `${MIGRATE} --app redis`, 'app-answer')).message).toContain('--app redis-cluster');

    const { output, stopped } = await expectDefaultRunWaits(world, MIGRATE, redis.recovery, /first sync is not over/);
    expect([stopped.slice(0, 3), stopped.slice(3).sort()]).toEqual([
      ['db-4', 'db-3', 'db-2'],
      ['db-0', 'db-1', 'db-5'],
    ]);
    expect(await classes(world)).toEqual(Array(6).fill('fast'));
    expect(output).toMatch(/db-5: handing over[^]*db-5: is replica[^]*db-5: down/);
    expect(output).not.toContain(redis.password);
    expect(await redis.leadership()).toEqual({ masters: ['db-2', 'db-3', 'db-4'], term: before.term + 3 });
    await redis.expectNoWriteLost();

    // db-5 is now a replica, and db-2 its master.
    await expectAppNoneStopsTooEarly(world, 'migrate db --to-class standard --order 5,2,0,1,3,4', redis.recovery);
  },
);
