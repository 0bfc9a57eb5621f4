/** @module-tag weekly */
import { describe } from 'vitest';
import { expect, test, until } from '../../support/fixture.ts';
import { classes, refused, succeeds } from '../../support/shorthand.ts';
import { expectAppNoneStopsTooEarly, expectDefaultRunWaits } from '../../support/slow-recovery.ts';
import { startZooKeepers, ZooKeeper } from '../../support/zookeeper/zookeeper.ts';

const MIGRATE = 'migrate db --to-class fast';

// Several servers at once would starve each other.
describe('real servers', { concurrent: false, timeout: 900_000 }, () => {
  test('zookeeper: a server that answers ruok and has not synchronised delays the next stop', async ({ world }) => {
    const zookeeper = await ZooKeeper.start(world);
    const modes = await until('every server to serve', async () => {
      const found = await Promise.all(ZooKeeper.replicas.map((pod) => zookeeper.modeOf(pod)));
      return found.every(Boolean) && found;
    });

    const { stopped, output } = await expectDefaultRunWaits(world, MIGRATE, zookeeper.recovery, /it is not serving/);

    expect(stopped.at(-1)).toBe(ZooKeeper.replicas[modes.indexOf('leader')]);
    expect(output).toMatch(/the others\s+elect/);
    expect(await classes(world)).toEqual(Array(3).fill('fast'));
    await zookeeper.expectNoWriteLost();
    await expectAppNoneStopsTooEarly(world, 'migrate db --to-class standard', zookeeper.recovery);
  });

  test('zookeeper: nothing is stopped while a voter that has no pod is missing', async ({ world }) => {
    await startZooKeepers(world, 2, ['db-0', 'db-1', 'absent']);
    await until('a leader', async () =>
      /leader[^]*follower|follower[^]*leader/.test((await world.run('status db --app zookeeper')).stdout),
    );

    expect((await refused(world, MIGRATE, 'app-health')).message).toContain('only 2 of 3 voters');
  });

  test('zookeeper: standalone servers in one StatefulSet are healthy', async ({ world }) => {
    await startZooKeepers(world, 2);

    const { plan } = (await succeeds(world, `${MIGRATE} --dry-run`)).json;

    expect(plan.replicas).toMatchObject([{ role: 'standalone' }, { role: 'standalone' }]);
  });
});
