// The longest gap in a client's writes through a migration, beside that of a switchover and of a restart by hand.
import { setTimeout as sleep } from 'node:timers/promises';
import { isReady } from '../../src/model/pods.ts';
import { longestGap } from '../../test/support/database.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { until } from '../sandbox/until.ts';
import { SUBJECTS, type Servers, type Subject } from './failover-subjects.ts';
import { median, ratio, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

const MIGRATIONS = Number(process.env.STS_BENCH_RUNS ?? 3);
/** Keep measuring for this long afterwards, so that a delayed gap in writes is counted too. */
const AFTERMATH_MS = 1000;

interface Observation {
  /** The longest time between two acknowledged writes, in seconds. */
  gap: number;
  seconds: number;
  changes: number;
}

/** From the start of the work until the cluster is whole again. */
async function observe({ database, term }: Servers, work: () => Promise<unknown>): Promise<Observation> {
  const [before = 0, since] = [await term?.(), Date.now() / 1000];
  await work();
  const seconds = Date.now() / 1000 - since;
  await sleep(AFTERMATH_MS);
  const changes = ((await term?.()) ?? 0) - before;
  await database.client.writing();
  return { changes, seconds, gap: longestGap(await database.client.acknowledged(), since) };
}

async function restart(world: World, { hasRecovered }: Servers, name: string): Promise<void> {
  const { uid } = (await world.pod(name)).metadata;
  succeeded(await world.exec(['kubectl', 'delete', 'pod', name]));
  await until(`${name} to be Ready`, async () =>
    (await world.pods()).some((pod) => pod.metadata.name === name && pod.metadata.uid !== uid && isReady(pod)),
  );
  // Asked seldom, since each question starts a client beside the one that is measured.
  await until(`${name} to recover`, () => sleep(500).then(() => hasRecovered(name).catch(() => false)), 300);
}

const gapsOf = (observations: Observation[]): number[] => observations.map(({ gap }) => gap);

function compared(measure: string, migrations: Observation[], baseline: Observation[]): Figure[] {
  if (baseline.length === 0) return [];
  const [ours, theirs] = [gapsOf(migrations), gapsOf(baseline)];
  const spread = (gaps: number[]): string =>
    `${gaps.length} (${Math.min(...gaps).toFixed(2)} to ${Math.max(...gaps).toFixed(2)} s)`;
  const figure = ratio(measure, median(ours), median(theirs));
  return [{ ...figure, from: `${figure.from}, medians of ${spread(ours)} and ${spread(theirs)}` }];
}

async function measure(world: World, { title, app, hasOwnFilesystems, start }: Subject): Promise<Figure[]> {
  const servers = await start(world);
  const { switchOver } = servers;
  const ownFilesystem = (): Promise<string> => world.storageClass({ limits: 'real' });
  const classes = hasOwnFilesystems ? [await ownFilesystem(), await ownFilesystem()] : ['fast', 'standard'];
  const migrate = async (turn: number): Promise<unknown> =>
    succeeded(await world.run(`migrate db --to-class ${classes[turn % 2]} --app ${app} ${AGREED}`));
  if (hasOwnFilesystems) await migrate(1);

  const [switchovers, restarts, migrations]: [Observation[], Observation[], Observation[]] = [[], [], []];
  // They alternate, so that a change in the machine's load affects all.
  for (let turn = 0; turn <= 2 * MIGRATIONS; turn++) {
    if (switchOver) switchovers.push(await observe(servers, () => switchOver(turn)));
    if (switchovers.at(-1)?.changes === 0) throw new Error('The leader did not change.');
    if (turn % 2 === 0) continue;
    const pod = await servers.podToRestart();
    restarts.push(await observe(servers, () => restart(world, servers, pod)));
    migrations.push(await observe(servers, () => migrate(migrations.length)));
  }
  // A migration lasts much longer than a switchover, so more of the machine's own delays fall into it.
  const idle = await observe(servers, () => sleep(1000 * median(migrations.map(({ seconds }) => seconds))));
  await servers.database.expectNoWriteLost();
  await world.verify();

  const changes = migrations.map((each) => each.changes);
  const leaders: Figure = {
    measure: `${title}: changes of leader in a migration`,
    value: Math.max(...changes),
    unit: '',
    from: changes.join(', '),
  };
  const gap = `${title}: the longest gap in a migration`;
  return [
    ...compared(`${gap} ÷ in a switchover`, migrations, switchovers),
    ...compared(`${gap} ÷ in a restart`, migrations, restarts),
    ...compared(`${gap} ÷ in an idle period of the same length`, migrations, [idle]),
    ...(servers.term ? [leaders] : []),
  ];
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  try {
    const figures: Figure[] = [];
    for (const subject of SUBJECTS.filter(({ app }) => process.env.STS_BENCH_APP?.split(',').includes(app) ?? true))
      figures.push(...(await inWorld(stage, (world) => measure(world, subject))));
    return figures;
  } finally {
    await close();
  }
}
