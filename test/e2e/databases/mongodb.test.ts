/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { MongoDb } from '../../support/mongodb/mongodb.ts';
import { expectUntold } from '../../support/secrecy.ts';
import { AGREED, classes, evictedThrough, podUids, refused, succeeds } from '../../support/shorthand.ts';

const MIGRATE = 'migrate db --to-class fast --app mongodb';
const FAST = ['fast', 'fast', 'fast'];
const SLOW = { timeout: 900_000 };

test(
  'mongodb: a secondary that lags holds the turns up, and the primary steps down once and goes last',
  SLOW,
  async ({ world }) => {
    const mongo = await MongoDb.start(world, 'chart');
    const { term } = await mongo.leadership();
    // A locked secondary is healthy, and applies nothing.
    await mongo.evaluate('db-1', 'db.fsyncLock()');
    const [pods, via] = [await podUids(world), await world.proxy()];
    const run = world.start(`${MIGRATE} ${AGREED}`, { via });
    await run.printed(/db-\d: waiting .*db-1 is \w+ behind/);
    expect(await podUids(world)).toEqual(pods);
    await mongo.evaluate('db-1', 'db.fsyncUnlock()');

    const { code, output } = await run.result;
    expect([code, evictedThrough(via).at(-1), await classes(world)], output).toEqual([0, 'db-0', FAST]);
    expect(output).toMatch(/db-0: handing over[^]*db-0: is secondary[^]*db-0: down/);
    expect(output).not.toContain('could not flush');
    expect(await mongo.leadership()).toEqual({ primary: expect.stringMatching(/db-[12]/), term: term + 1 });
    await mongo.expectNoWriteLost();
    expectUntold(mongo.password, output, via);
  },
);

test(
  'mongodb: with the old shell and only a key, members are rebuilt, but not at the cost of the majority',
  SLOW,
  async ({ world }) => {
    const mongo = await MongoDb.start(world, 'operator-with-old-shell');
    const { term } = await mongo.leadership();
    await mongo.evaluate('db-2', 'db.adminCommand({ replSetMaintenance: true })');
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain(
      'db-2 is not healthy: its state is RECOVERING',
    );
    await mongo.evaluate('db-2', 'db.adminCommand({ replSetMaintenance: false })');
    // A fourth voter that never starts: every pod is Ready, and the majority needs all three.
    await mongo.evaluate(
      'db-0',
      'db.adminCommand({ setDefaultRWConcern: 1, defaultWriteConcern: { w: 1 } }); rs.addArb("db-0.db:27018")',
    );
    expect((await refused(world, MIGRATE, 'app-health')).message).toContain('3 of 4');
    await mongo.evaluate('db-0', 'rs.remove("db-0.db:27018")');

    const via = await world.proxy();
    const { output } = await succeeds(world, `${MIGRATE} --strategy rebuild --confirm db ${AGREED}`, { via });
    expect([evictedThrough(via).at(-1), await classes(world)]).toEqual(['db-0', FAST]);
    expect(await mongo.leadership()).toEqual({ primary: expect.stringMatching(/db-[12]/), term: term + 1 });
    await mongo.expectNoWriteLost();
    expectUntold(mongo.key, output, via);
  },
);

test(
  "mongodb: with Percona's X.509 members and required TLS, the cluster admin has the primary step down",
  SLOW,
  async ({ world }) => {
    const mongo = await MongoDb.start(world, 'percona-with-required-tls');
    const { term } = await mongo.leadership();

    const { output } = await succeeds(world, `${MIGRATE} --replica 0 ${AGREED}`);
    expect(output).not.toMatch(new RegExp(`could not flush|${mongo.password}`));
    expect(await mongo.leadership()).toEqual({ primary: expect.stringMatching(/db-[12]/), term: term + 1 });
    await mongo.expectNoWriteLost();
  },
);
