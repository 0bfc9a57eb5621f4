// The final pass of a busy PostgreSQL, beside other ways of copying the same files.
import path from 'node:path';
import { shellWord } from '../../src/model/command-line.ts';
import type { World } from '../../test/support/world.ts';
import { execute } from '../sandbox/tools.ts';
import { cacheCommand, measureBaselines, type Cache } from './baselines.ts';
import { ratio, type Figure } from './figure.ts';
import { AGREED, succeeded } from './in-world.ts';
import { CLAIM, cleanUp, DEFAULT_IMAGES, migrate, withBusyPostgres, type Turn } from './postgres-rig.ts';

const size = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(0)} MiB`;

/**
 * The gate runs between the last warm pass and the stop. There it saves the copy as it is, and sets the page cache.
 * pgbench is blocked by a lock meanwhile, because a normal run has no such pause in which writes could pile up.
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
    ratio(`${setting}: final pass ÷ a cold \`rsync -a\` and flush`, ours, cold),
    ratio(`${setting}: final pass ÷ \`rsync --inplace --no-whole-file\` and a checksum`, ours, delta),
    ratio(`${setting}: final pass ÷ one read of the ${size(changedFileBytes)} of changed files`, ours, read),
    {
      measure: `${setting}: bytes written ÷ bytes in changed blocks`,
      ...{ value: writtenBytes / changedBytes, unit: '×' },
      from: `${size(writtenBytes)} ÷ ${size(changedBytes)}`,
    },
  ];
}

export const run = (): Promise<Figure[]> =>
  withBusyPostgres(async (world, elsewhere) => [
    ...(await compared(world, 'cache')),
    ...(await compared(world, 'disk')),
    ...(await compared(world, 'cache', ['--to-node', elsewhere])),
  ]);
