// Compares a busy PostgreSQL's estimated and actual downtime. STS_BENCH_RUNS (default 10) is the number of migrations.
import type { World } from '../../test/support/world.ts';
import { median, type Figure } from './figure.ts';
import { cleanUp, migrate, withBusyPostgres, type Turn } from './postgres-rig.ts';

const RUNS = Number(process.env.STS_BENCH_RUNS ?? 10);

async function estimates(world: World): Promise<Figure[]> {
  const turns: Turn[] = [];
  while (turns.length < RUNS) {
    turns.push(await migrate(world));
    await cleanUp(world);
  }
  const misses = turns.filter(
    ({ downtimeSeconds: actual, expectedDowntimeSeconds: { low, high } }) => actual < low || actual > high,
  );
  const each = turns.map(
    ({ downtimeSeconds, expectedDowntimeSeconds: { low, high } }) =>
      `${downtimeSeconds.toFixed(1)} in ${low.toFixed(1)}–${high.toFixed(1)}`,
  );
  const widths = turns.map(({ expectedDowntimeSeconds: { low, high } }) => Number((high / low).toFixed(2)));
  return [
    {
      measure: `Outages outside their estimate, of ${RUNS}`,
      value: misses.length,
      unit: '',
      from: each.join('; '),
    },
    {
      measure: "The widest estimate's upper end ÷ its lower",
      value: Math.max(...widths),
      unit: '×',
      from: '',
    },
    {
      measure: 'Downtime',
      value: median(turns.map(({ downtimeSeconds }) => downtimeSeconds)),
      unit: 's',
      from: `the median of ${RUNS}`,
    },
  ];
}

export const run = (): Promise<Figure[]> => withBusyPostgres(estimates);
