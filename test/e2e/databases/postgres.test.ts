import { describe } from 'vitest';
import { expect, test } from '../../support/fixture.ts';
import { Postgres } from '../../support/postgres/postgres.ts';
import { AGREED, classes, podUids, refused, succeeds } from '../../support/shorthand.ts';

// Several servers at once would starve each other.
describe('real servers', { concurrent: false, timeout: 600_000 }, () => {
  test('postgres: a standby that lags holds the turns up, and the primary goes last, after a checkpoint', async ({
    world,
  }) => {
    const password = `secret-${world.namespace}`;
    const postgres = await Postgres.start(world, { password, settings: { log_checkpoints: 'on' } });
    await refused(world, 'migrate db --to-class fast --app postgres --strategy rebuild --confirm db', 'app-rebuild');
    await postgres.query('db-1', 'select pg_wal_replay_pause()');
    const pods = await podUids(world);

    const run = world.start(`migrate db --to-class fast --app postgres ${AGREED} -v 1`);
    await run.printed(/db-2: waiting .*db-1 is [\d.]+ \w*B behind/);
    expect(run.output).toMatch(/db-1 .*standby, lag [^]*db-0 .*primary[^]*writes pause/);
    expect(await podUids(world)).toEqual(pods);
    const primaryLog = await world.api.open('GET', `${world.path('pods', 'db-0')}/log?follow=true`);
    await postgres.query('db-1', 'select pg_wal_replay_resume()');
    const { code, output } = await run.result;
    expect([code, await classes(world)], output).toEqual([0, ['fast', 'fast', 'fast']]);
    expect(output).toMatch(/db-1: back in[^]*db-0: flushing[^]*db-0: down/);
    expect((await primaryLog.toArray()).join('')).toMatch(/checkpoint starting: \w+ force wait[^]*shutdown request/);
    expect(output + JSON.stringify(await world.api.list(world.path('events')))).not.toContain(password);

    const acknowledged = await postgres.stopWriting();
    for (const replica of postgres.replicas) await postgres.expectRows(replica, acknowledged);
    const { replicas } = (await succeeds(world, 'status db --app postgres')).json.statefulSets[0];
    expect(replicas).toMatchObject([
      { role: 'primary' },
      { role: 'standby', lag: { unit: 'bytes' } },
      { role: 'standby' },
    ]);
  });

  test('postgres: a standby that is Ready but follows nobody, and the wrong profile, are refused', async ({
    world,
  }) => {
    const postgres = await Postgres.start(world, { replicas: 3 });
    expect((await refused(world, 'migrate db --to-class fast --app etcd', 'app-answer')).message).toMatch(
      /etcdctl.*not found/,
    );
    await postgres.query('db-2', 'select pg_promote()');
    expect((await refused(world, 'migrate db --to-class fast --app postgres', 'app-health')).message).toContain(
      'db-0, db-2 each claim to be the leader',
    );
  });
});
