// The final pass of a busy PostgreSQL, beside other ways of copying the same files.
import path from 'node:path';
import { shellWord } from '../../src/model/command-line.ts';
import { moverThat } from '../../test/support/copying.ts';
import type { World } from '../../test/support/world.ts';
import { execute } from '../sandbox/tools.ts';
import { cacheCommand, measureBaselines, type Cache } from './baselines.ts';
import { ratio, type Figure } from './figure.ts';
import { AGREED, succeeded } from './in-world.ts';
import { PEERS, QUICK_PEERS, type Peer } from './peers.ts';
import { CLAIM, cleanUp, migrate, withBusyPostgres, type Turn } from './postgres-rig.ts';

const size = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(0)} MiB`;

/**
 * The gate runs between the last warm pass and the stop. There it saves the copy as it is, and sets the page cache.
 * pgbench is blocked by a lock meanwhile, because a normal run has no such pause in which writes could pile up.
 */
async function compared(world: World, cache: Cache, rivals: Peer[], where: string[] = []): Promise<Figure[]> {
  const [source, stale] = [await world.files(CLAIM), path.join(world.dir, 'stale')];
  await migrate(world, ['--prepare', ...where]);
  const staging = (await world.claims()).find(({ metadata }) => metadata.labels?.['sts-storage/role'] === 'staging');
  const target = await world.files(staging?.metadata.name ?? '');
  const trees = [source, target, stale].map(shellWord).join(' ');
  const psql = `kubectl --kubeconfig ${shellWord(world.env({ as: 'admin' }).KUBECONFIG ?? '')} exec db-0 -- psql`;
  const lock = `${psql} -c 'lock pgbench_branches; select pg_sleep(3600)' >/dev/null 2>&1 &`;
  const gate = `set -- ${trees}; [ -e "$3" ] && exit; ${lock} cp -a "$2" "$3"; ${cacheCommand(cache)}`;
  const resumed = await world.run([...`resume db ${AGREED}`.split(' '), '--gate', gate]);
  const { finalCopySeconds: ours, writtenBytes }: Turn = succeeded(resumed).json.replicas[0];
  const { peers, read, changedBytes, changedFileBytes } = await measureBaselines(source, stale, cache, rivals);
  await execute('rm', ['-rf', stale]);
  await cleanUp(world);

  const setting = `${where.length > 0 ? 'Between nodes, from' : 'From'} ${cache}`;
  return [
    ...peers.map(({ name, seconds }) => ratio(`${setting}: final pass ÷ ${name}`, ours, seconds)),
    ratio(`${setting}: final pass ÷ one read of the ${size(changedFileBytes)} of changed files`, ours, read),
    {
      measure: `${setting}: bytes written ÷ bytes in changed blocks`,
      ...{ value: writtenBytes / changedBytes, unit: '×' },
      from: `${size(writtenBytes)} ÷ ${size(changedBytes)}`,
    },
  ];
}

/** Transactions a second that pgbench reaches in `seconds`, beside the steady load. */
async function throughput(world: World, seconds: number): Promise<number> {
  const { stdout } = await world.exec(`kubectl exec db-0 -- pgbench --no-vacuum --client=4 --time=${seconds}`);
  return Number(/^tps = ([\d.]+)/m.exec(stdout)?.[1]);
}

async function costOfWarmCopy(world: World): Promise<Figure> {
  const alone = await throughput(world, 5);
  const preparing = migrate(world, ['--prepare']);
  await moverThat(world, 'source', ({ phase }) => phase === 'copying');
  const beside = await throughput(world, 5);
  await preparing;
  succeeded(await world.run('abandon db --yes --confirm db'));
  const from = `${beside.toFixed(0)} ÷ ${alone.toFixed(0)} a second`;
  return {
    measure: "pgbench's throughput during the first warm pass ÷ without one",
    value: beside / alone,
    unit: '×',
    from,
  };
}

// STS_BENCH_ALL_PEERS=yes also runs the peers that compress.
export const run = (): Promise<Figure[]> =>
  withBusyPostgres(async (world, elsewhere) => [
    ...(await compared(world, 'disk', process.env.STS_BENCH_ALL_PEERS ? PEERS : QUICK_PEERS)),
    ...(await compared(world, 'cache', QUICK_PEERS)),
    ...(await compared(world, 'cache', QUICK_PEERS, ['--to-node', elsewhere])),
    await costOfWarmCopy(world),
  ]);
