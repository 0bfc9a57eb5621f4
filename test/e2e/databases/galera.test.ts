/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { Galera } from '../../support/galera/galera.ts';
import { AGREED, capacities, classes, ids, podUids, refused, succeeds } from '../../support/shorthand.ts';

const REBUILD = 'migrate db --strategy rebuild --to-class fast --size 512Mi --allow-shrink --app galera --confirm db';
const SLOW = { timeout: 900_000 };

test('galera: a rebuild to another class and a smaller size loses no acknowledged write', SLOW, async ({ world }) => {
  const galera = await Galera.start(world);
  expect(ids((await succeeds(world, 'migrate db --to-class fast --dry-run')).json)).toContain('app-chosen');

  await galera.query('db-1', 'create table app.notes (id int) engine MyISAM');
  expect((await refused(world, REBUILD, 'app-rebuild')).message).toContain('app.notes is MyISAM');
  await galera.query('db-1', 'drop table app.notes');

  // It answers its probe, and is not Synced.
  await galera.query('db-1', 'set global wsrep_desync = on');
  expect((await refused(world, REBUILD, 'app-health')).message).toMatch(/db-1 .*Desynced/);
  const pods = await podUids(world);
  const run = world.start(`${REBUILD} --accept app-health ${AGREED}`);
  await run.printed(/db-2: waiting .*db-1 is not healthy/);
  expect(await podUids(world)).toEqual(pods);
  await galera.query('db-1', 'set global wsrep_desync = off');

  const { code, output } = await run.result;
  expect(code, output).toBe(0);
  expect([await classes(world), await capacities(world)]).toEqual([Array(3).fill('fast'), Array(3).fill('512Mi')]);
  const records = await Promise.all(['events', 'configmaps'].map((kind) => world.api.list(world.path(kind))));
  expect(output + JSON.stringify(records)).not.toContain(galera.password);

  // The way back is a copy, so each node restarts on data of its own.
  await succeeds(world, `rollback db ${AGREED}`);
  expect(await classes(world)).toEqual(Array(3).fill('standard'));
  await galera.expectNoWriteLost();

  await galera.query('db-2', "set global wsrep_cluster_address = 'gcomm://'");
  await world.ready();
  expect((await refused(world, REBUILD, 'app-health')).message).toContain('db-2 is not healthy: it is cut off');
});
