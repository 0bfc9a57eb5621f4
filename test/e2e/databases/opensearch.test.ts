/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { OpenSearch } from '../../support/opensearch/opensearch.ts';
import { refused, succeeds } from '../../support/shorthand.ts';
import { expectAppNoneStopsTooEarly, expectDefaultRunWaits } from '../../support/slow-recovery.ts';

const MIGRATE = 'migrate db --to-class fast';

test(
  'opensearch: a node with an open port and no shards delays the next stop',
  { timeout: 1_200_000 },
  async ({ world }) => {
    const cluster = await OpenSearch.start(world);

    const { stopped } = await expectDefaultRunWaits(world, MIGRATE, cluster.recovery, /is yellow, with 1 unassigned/);

    expect(stopped.toSorted()).toEqual(['db-0', 'db-1']);
    await cluster.expectNoWriteLost();
    await expectAppNoneStopsTooEarly(world, 'migrate db --to-class standard', cluster.recovery);

    // Every shard is there, and one more node down would leave no majority.
    await succeeds(world, 'abandon db --yes');
    await cluster.green(3);
    await world.scale(0, 'db-manager');
    await cluster.green(2);
    expect((await refused(world, `${MIGRATE} --group none`, 'app-health')).message).toContain('only 2 of 3 voting');
  },
);
