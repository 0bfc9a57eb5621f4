import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '../support/fixture.ts';
import { Postgres } from '../support/postgres/postgres.ts';

test('PostgreSQL keeps every acknowledged row through a resize, a migration and a move', async ({ world }) => {
  const { b1, b2 } = await world.nodes();
  await world.cordon(b1);
  await world.cordon(b2);
  const postgres = await Postgres.start(world);
  await world.uncordon(b1);

  for (const command of [
    'resize db --size 2Gi',
    'migrate db --to-class fast --settle 0',
    `relocate db --replica 0 --to-node ${b1} --allow-copy --settle 0`,
  ]) {
    const { code, output } = await world.run(`${command} --yes`);
    expect(code, output).toBe(0);
    await postgres.writing();
  }
  expect((await world.pod('db-0')).spec.nodeName).toBe(b1);
  for (const replica of postgres.replicas) {
    expect(await world.claim(`data-${replica}`)).toMatchObject({
      spec: { storageClassName: 'fast' },
      status: { capacity: { storage: '2Gi' } },
    });
  }

  const acknowledged = await postgres.stopWriting();
  for (const replica of postgres.replicas) await postgres.expectRows(replica, acknowledged);
  await world.expectNothingLeft();
  await postgres.shutDown();
  await Promise.all(postgres.replicas.map((replica) => postgres.expectPagesIntact(replica)));
});

test('the checks on PostgreSQL notice a changed row and a damaged page', async ({ world }) => {
  const postgres = await Postgres.start(world, { replicas: 1 });
  const acknowledged = await postgres.stopWriting();
  await postgres.expectRows('db-0', acknowledged);
  await postgres.query('db-0', `update ledger set payload = '' where md5(ledger::text) = '${acknowledged[0].digest}'`);
  await expect(postgres.expectRows('db-0', acknowledged)).rejects.toThrow('db-0 lacks 1 of');

  const [table] = await postgres.query('db-0', "select pg_relation_filepath('pgbench_accounts')");
  await postgres.shutDown();
  await postgres.expectPagesIntact('db-0');
  await using file = await fs.promises.open(path.join(await world.files('data-db-0'), 'pgdata', table), 'r+');
  await file.write('damage', 4096);
  await expect(postgres.expectPagesIntact('db-0')).rejects.toThrow('checksum verification failed');
});
