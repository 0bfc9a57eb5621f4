/** @module-tag weekly */
import { describe } from 'vitest';
import { expect, test, until } from '../../support/fixture.ts';
import { Mysql } from '../../support/mysql/mysql.ts';
import { classes, refused, succeeds } from '../../support/shorthand.ts';
import { expectAppNoneStopsTooEarly, expectDefaultRunWaits } from '../../support/slow-recovery.ts';

const MIGRATE = 'migrate db --to-class fast';
const MIGRATE_BACK = 'migrate db --to-class standard';
const BEHIND = /db-\d is [\d.]+ \w*B behind/;

// Several servers at once would starve each other.
describe('real servers', { concurrent: false, timeout: 900_000 }, () => {
  test('mysql: a secondary that lags behind a primary in another StatefulSet delays the next stop', async ({
    world,
  }) => {
    const mysql = await Mysql.start(world, 'bitnami');

    const { output } = await expectDefaultRunWaits(world, MIGRATE, mysql.recovery, BEHIND);

    expect(output).not.toContain(mysql.password);
    await mysql.expectNoWriteLost();
    await expectAppNoneStopsTooEarly(world, MIGRATE_BACK, mysql.recovery);
  });

  test('mysql: MariaDB replicas catch up before the primary goes', async ({ world }) => {
    const mysql = await Mysql.start(world, 'mariadb');

    const { stopped, output } = await expectDefaultRunWaits(world, MIGRATE, mysql.recovery, BEHIND);

    expect([stopped, await classes(world)]).toEqual([['db-2', 'db-1', 'db-0'], Array(3).fill('fast')]);
    expect(output).toMatch(/writes pause/);
    await mysql.expectNoWriteLost();

    await mysql.query('db-1', 'stop replica sql_thread');
    expect((await refused(world, MIGRATE_BACK, 'app-health')).message).toMatch(/db-1 .*SQL thread is stopped/);

    await mysql.query('db-1', 'stop replica; reset replica all');
    await mysql.query('db-2', 'stop replica; reset replica all');
    await until('the primary to notice', async () => (await mysql.query('db-0', 'show replica hosts')) === '');
    const { plan } = (await succeeds(world, `${MIGRATE_BACK} --dry-run`)).json;
    expect(plan.replicas).toMatchObject(Array(3).fill({ role: 'standalone' }));

    for (const pod of world.replicas()) await mysql.query(pod, "alter user root@localhost identified by 'changed'");
    expect((await refused(world, MIGRATE_BACK, 'ready-not-enough')).message).toContain('it refuses the user root');
  });

  test('mysql: a replication group waits for its member to be ONLINE, and switches over', async ({ world }) => {
    const mysql = await Mysql.start(world, 'group');

    const { stopped, output } = await expectDefaultRunWaits(world, MIGRATE, mysql.recovery, /it is OFFLINE/);

    expect(stopped.at(-1)).toBe('db-0');
    expect(output).toMatch(/db-0: handing over[^]*db-0: is secondary[^]*db-0: down/);
    await mysql.expectNoWriteLost();
  });
});
