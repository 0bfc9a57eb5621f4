/** @module-tag weekly */
import { until } from '../../../scripts/sandbox/until.ts';
import { runIn } from '../../support/database.ts';
import { expect, test } from '../../support/fixture.ts';
import { stopsAmong } from '../../support/group.ts';
import { Patroni } from '../../support/patroni/patroni.ts';
import { AGREED, capacities, classes, podUids, refused, succeeds } from '../../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast --app patroni';
const SLOW = { timeout: 900_000 };

test(
  'patroni: a replica that lags holds the turns up, and the leader hands over once and goes last',
  SLOW,
  async ({ world }) => {
    const patroni = await Patroni.start(world);
    const { leader, term, followers } = await patroni.leadership();
    const [lagging = ''] = followers;
    // Patroni would resume a replay that was only paused.
    const replayer = await patroni.query(lagging, "select pid from pg_stat_activity where backend_type = 'startup'");
    const signal = (name) => runIn(world, lagging, ['sh', '-c', `kill -${name} ${replayer}`]);
    await signal('STOP');
    const pods = await podUids(world);

    const run = world.start(`${MIGRATE} ${AGREED} -v 1`);
    await run.printed(/flushing/);
    await run.printed(new RegExp(`waiting .*${lagging} is [\\d.]+ \\w*B behind`));
    expect(await podUids(world)).toEqual(pods);
    const leaderLog = await world.api.open('GET', `${world.path('pods', leader)}/log?follow=true`);
    await signal('CONT');
    const { code, output } = await run.result;
    expect([code, await classes(world)], output).toEqual([0, ['fast', 'fast', 'fast']]);
    expect(output).toMatch(new RegExp(`(: back in[^]*){2}${leader}: handing over[^]*${leader}: down`));
    expect(output).not.toContain('could not flush');
    expect((await leaderLog.toArray()).join('')).toMatch(/checkpoint starting: \w+ force wait[^]*received switchover/);
    expect((await patroni.leadership()).term).toBe(term + 1);
    const records = await Promise.all(['events', 'configmaps'].map((kind) => world.api.list(world.path(kind))));
    expect(output + JSON.stringify(records)).not.toContain(patroni.password);
    await patroni.expectNoWriteLost();
  },
);

test(
  'patroni: three StatefulSets of one pod are migrated with one switchover, and no flag',
  SLOW,
  async ({ world }) => {
    const patroni = await Patroni.start(world, { isSplit: true, loopSeconds: 2 });
    // The leader's StatefulSet must not be last by its name.
    const { leader: first } = await patroni.leadership();
    if (first === 'db-c-0') await patroni.patronictl(first, 'switchover', '--candidate', 'db-a-0', '--force');
    const { leader, term } = await until('another leader', async () => {
      const found = await patroni.leadership();
      return found.leader !== 'db-c-0' && found;
    });
    const alone = await succeeds(world, `migrate ${leader.slice(0, -2)} --to-class fast --dry-run`);
    expect([alone.json.plan.app, alone.json.plan.group.length]).toEqual(['patroni', 2]);

    const { code, output } = await world.run(`migrate -l app=db --to-class fast ${AGREED} -v 1`);

    expect([code, await classes(world)], output).toEqual([0, ['fast', 'fast', 'fast']]);
    expect(await stopsAmong(world, patroni.replicas)).toEqual([
      ...patroni.replicas.filter((pod) => pod !== leader),
      leader,
    ]);
    expect(output).toMatch(new RegExp(`${leader}: handing over[^]*${leader}: down`));
    expect((await patroni.leadership()).term).toBe(term + 1);
    await patroni.expectNoWriteLost();
  },
);

test('patroni: in synchronous mode, a rebuild to a smaller size needs no gate', SLOW, async ({ world }) => {
  const patroni = await Patroni.start(world, { synchronous: true, loopSeconds: 2 });
  const { leader, term } = await patroni.leadership();
  const { json } = await succeeds(
    world,
    `${MIGRATE} --size 512Mi --allow-shrink --strategy rebuild --confirm db ${AGREED}`,
  );
  expect(json.plan.replicas.at(-1)).toMatchObject({ name: leader, role: 'leader' });
  expect([(await patroni.leadership()).term, await capacities(world)]).toEqual([term + 1, Array(3).fill('512Mi')]);
  await patroni.expectNoWriteLost();
});

test(
  'patroni: a paused cluster, and a replica that is Ready but follows nobody, are refused',
  SLOW,
  async ({ world }) => {
    const patroni = await Patroni.start(world, { loopSeconds: 2 });
    const { leader, followers } = await patroni.leadership();
    const [stray = ''] = followers;
    await patroni.patronictl(leader, 'pause', '--wait');
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain('Patroni is paused');

    await patroni.query(leader, 'alter role standby nologin');
    await patroni.query(
      leader,
      `select pg_terminate_backend(pid) from pg_stat_replication where application_name = '${stray}'`,
    );
    await until(
      'it to leave',
      async () => (await patroni.query(leader, 'select count(*) from pg_stat_replication')) === '1\n',
    );
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain(
      `${stray} is not healthy: it is not streaming`,
    );
  },
);
