// Real PostgreSQL under pgbench, which the built program migrates back and forth.
// STS_BENCH_SCALE (default 280, or 4.1 GiB) is pgbench's scale.
import type { TimeEstimate } from '../../src/model/time-estimate.ts';
import { Postgres } from '../../test/support/postgres/postgres.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import type { Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

const SCALE = Number(process.env.STS_BENCH_SCALE ?? 280);
const TRANSACTIONS_PER_SECOND = 50;
export const CLAIM = 'data-db-0';

export interface Turn {
  downtimeSeconds: number;
  expectedDowntimeSeconds: TimeEstimate;
  finalCopySeconds: number;
  writtenBytes: number;
}

export async function migrate(world: World, flags: string[] = []): Promise<Turn> {
  const next = (await world.claim(CLAIM)).spec.storageClassName === 'fast' ? 'standard' : 'fast';
  // Without the profile's checkpoint, which the copies that this is compared with don't get either.
  const command = [...`migrate db --to-class ${next} --app none ${AGREED}`.split(' '), ...flags];
  return succeeded(await world.run(command)).json.replicas[0];
}

export const cleanUp = async (world: World): Promise<unknown> =>
  succeeded(await world.run('cleanup db --yes --confirm db'));

/** `measure` is given a node that the database isn't on. Afterwards the database's rows and pages are checked. */
export async function withBusyPostgres(
  measure: (world: World, elsewhere: string, postgres: Postgres) => Promise<Figure[]>,
): Promise<Figure[]> {
  const { stage, close } = await openStage();
  return inWorld(stage, async (world) => {
    const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
    const postgres = await Postgres.start(world, { replicas: 1, size: '16Gi', scale: SCALE, writesPerSecond: 5 });
    await postgres.startPgbench(TRANSACTIONS_PER_SECOND);
    const figures = await measure(world, (await world.pod('db-0')).spec.nodeName === a1 ? a2 : a1, postgres);
    await postgres.expectRows('db-0', await postgres.stopWriting());
    await postgres.shutDown();
    await postgres.expectPagesIntact('db-0');
    return figures;
  }).finally(close);
}
