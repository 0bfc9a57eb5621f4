// The built program migrates real PostgreSQL under pgbench, back and forth.
// STS_BENCH_SCALE (default 280, or 4.1 GiB) is pgbench's scale, and STS_BENCH_RUNS (default 10) counts the estimates.
import path from 'node:path';
import { shellWord } from '../../src/model/command-line.ts';
import type { Span } from '../../src/model/span.ts';
import { Postgres } from '../../test/support/postgres/postgres.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { execute } from '../sandbox/tools.ts';
import { cacheCommand, measureBaselines, type Cache } from './baselines.ts';
import { median, ratio, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

const SCALE = Number(process.env.STS_BENCH_SCALE ?? 280);
const RUNS = Number(process.env.STS_BENCH_RUNS ?? 10);
const TRANSACTIONS_PER_SECOND = 50;
const CLAIM = 'data-db-0';
const DEFAULT_IMAGES = { env: { STS_STORAGE_MOVER_IMAGE: '' } };

interface Turn {
  downtimeSeconds: number;
  expectedDowntimeSeconds: Span;
  finalCopySeconds: number;
  writtenBytes: number;
}

const size = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(0)} MiB`;

async function migrate(world: World, flags: string[] = []): Promise<Turn> {
  const next = (await world.claim(CLAIM)).spec.storageClassName === 'fast' ? 'standard' : 'fast';
  const command = [...`migrate db --to-class ${next} ${AGREED}`.split(' '), ...flags];
  return succeeded(await world.run(command, DEFAULT_IMAGES)).json.replicas[0];
}

const cleanUp = async (world: World): Promise<unknown> => succeeded(await world.run('cleanup db --yes --confirm db'));

/**
 * The gate runs between the last warm pass and the stop. There it saves the copy as it is, and sets the page cache.
 * pgbench waits for a lock meanwhile, since no run has that pause.
 */
async function compared(world: World, cache: Cache, where: string[] = []): Promise<Figure[]> {
  const [source, stale] = [await world.files(CLAIM), path.join(world.dir, 'stale')];
  await migrate(world, ['--prepare', ...where]);
  const staging = (await world.claims()).find(({ metadata }) => metadata.labels?.['sts-storage/role'] === 'staging');
  const target = await world.files(staging?.metadata.name ?? '');
  const trees = [source, target, stale].map(shellWord).join(' ');
  const psql = `kubectl --kubeconfig ${shellWord(world.env({ as: 'admin' }).KUBECONFIG ?? '')} exec db-0 -- psql`;
  const lock = `${psql} -c 'lock pgbench_branches; select pg_sleep(3600)' >/dev/null 2>&1 &`;
  const gate = `set -- ${trees}; [ -e "$3" ] && exit; ${lock} cp -a "$2" "$3"; ${cacheCommand(cache)}`;
  const resumed = await world.run([...`resume db ${AGREED}`.split(' '), '--gate', gate], DEFAULT_IMAGES);
  const { finalCopySeconds: ours, writtenBytes }: Turn = succeeded(resumed).json.replicas[0];
  const { cold, delta, read, changedBytes, changedFileBytes } = await measureBaselines(source, stale, cache);
  await execute('rm', ['-rf', stale]);
  await cleanUp(world);

  const setting = `${where.length > 0 ? 'Between nodes, from' : 'From'} ${cache}`;
  return [
    ratio(`${setting}: final pass ÷ a cold \`rsync -a\` and flush`, ours, cold, 1 / 8),
    ratio(`${setting}: final pass ÷ \`rsync --inplace --no-whole-file\` and a checksum`, ours, delta, 1 / 8),
    ratio(
      `${setting}: final pass ÷ one read of the ${size(changedFileBytes)} of changed files`,
      ours,
      read,
      cache === 'disk' ? 1.5 : undefined,
    ),
    {
      measure: `${setting}: bytes written ÷ bytes in changed blocks`,
      ...{ value: writtenBytes / changedBytes, unit: '×', target: 1.1 },
      from: `${size(writtenBytes)} ÷ ${size(changedBytes)}`,
    },
  ];
}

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
      target: RUNS / 10,
      from: each.join('; '),
    },
    {
      measure: "The widest estimate's upper end ÷ its lower",
      value: Math.max(...widths),
      unit: '×',
      target: 3,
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

async function story(world: World): Promise<Figure[]> {
  const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
  const postgres = await Postgres.start(world, { replicas: 1, size: '16Gi', scale: SCALE, writesPerSecond: 5 });
  await postgres.startPgbench(TRANSACTIONS_PER_SECOND);
  const elsewhere = (await world.pod('db-0')).spec.nodeName === a1 ? a2 : a1;
  const figures = [
    ...(await compared(world, 'cache')),
    ...(await compared(world, 'disk')),
    ...(await compared(world, 'cache', ['--to-node', elsewhere])),
    ...(RUNS > 0 ? await estimates(world) : []),
  ];
  await postgres.expectRows('db-0', await postgres.stopWriting());
  await postgres.shutDown();
  await postgres.expectPagesIntact('db-0');
  return figures;
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  return inWorld(stage, story).finally(close);
}
