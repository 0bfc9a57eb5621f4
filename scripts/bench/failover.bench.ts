// The longest gap in a client's writes through a migration with --app, beside that of a switchover by hand.
import { setTimeout as sleep } from 'node:timers/promises';
import { longestGap, runIn, type Client } from '../../test/support/database.ts';
import { Etcd } from '../../test/support/etcd/etcd.ts';
import { Patroni } from '../../test/support/patroni/patroni.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { median, ratio, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

const SWITCHOVERS = 7;
const CLASSES = ['fast', 'standard', 'fast'];
/** Keep measuring for this long afterwards, so that a delayed gap in writes is counted too. */
const AFTERMATH_MS = 1000;

interface Database {
  client: Client;
  /** Each change of leader begins a term. */
  leadership(): Promise<{ term: number }>;
  expectNoWriteLost(): Promise<number>;
}

interface Subject {
  title: string;
  app: string;
  start(world: World): Promise<{ database: Database; switchOver: () => Promise<unknown> }>;
}

interface Observation {
  /** The longest time between two acknowledged writes, in seconds. */
  gap: number;
  changes: number;
}

const SUBJECTS: Subject[] = [
  {
    title: 'Patroni',
    app: 'patroni',
    async start(world) {
      const database = await Patroni.start(world, { loopSeconds: 2 });
      const switchOver = async (): Promise<unknown> => {
        const { leader, followers } = await database.leadership();
        return database.patronictl(leader, 'switchover', '--force', '--candidate', followers[0] ?? '');
      };
      return { database, switchOver };
    },
  },
  {
    title: 'etcd',
    app: 'etcd',
    async start(world) {
      const database = await Etcd.start(world, { pauseSeconds: 0.05 });
      const switchOver = async (): Promise<unknown> => {
        const { leader, followerId } = await database.leadership();
        // etcdctl 3.4 reads this variable twice for a move, and then fails.
        const move = 'own=$ETCDCTL_ENDPOINTS; unset ETCDCTL_ENDPOINTS; etcdctl --endpoints "$own" move-leader "$0"';
        return runIn(world, leader, ['sh', '-c', move, followerId]);
      };
      return { database, switchOver };
    },
  },
];

/** From the start of the work until the cluster is whole again. */
async function observe(database: Database, work: () => Promise<unknown>): Promise<Observation> {
  const [before, since] = [await database.leadership(), Date.now() / 1000];
  await work();
  await sleep(AFTERMATH_MS);
  const changes = (await database.leadership()).term - before.term;
  if (changes === 0) throw new Error('The leader did not change.');
  await database.client.writing();
  return { changes, gap: longestGap(await database.client.acknowledged(), since) };
}

const rangeOf = (gaps: number[]): string => `${Math.min(...gaps).toFixed(2)} to ${Math.max(...gaps).toFixed(2)} s`;

async function measure(world: World, subject: Subject): Promise<Figure[]> {
  const { title, app } = subject;
  const { database, switchOver } = await subject.start(world);
  const byHand: number[] = [];
  const migrations: Observation[] = [];
  // Switchovers and migrations alternate, so that a change in the machine's load affects both.
  for (let turn = 0; turn < SWITCHOVERS; turn++) {
    byHand.push((await observe(database, switchOver)).gap);
    const className = turn % 2 === 1 ? CLASSES[migrations.length] : undefined;
    if (!className) continue;
    const migrate = async (): Promise<unknown> =>
      succeeded(await world.run(`migrate db --to-class ${className} --app ${app} ${AGREED}`));
    migrations.push(await observe(database, migrate));
  }
  const writes = await database.expectNoWriteLost();
  await world.verify();
  const [ours, changes] = [migrations.map(({ gap }) => gap), migrations.map((each) => each.changes)];
  const gap = ratio(`${title}: the longest gap in a migration ÷ in a switchover`, median(ours), median(byHand));
  return [
    {
      ...gap,
      from: `${gap.from}, medians of ${ours.length} (${rangeOf(ours)}) and ${byHand.length} (${rangeOf(byHand)})`,
    },
    {
      measure: `${title}: changes of leader in a migration`,
      value: Math.max(...changes),
      unit: '',
      from: `${changes.join(', ')}; each replica has all ${writes} acknowledged writes`,
    },
  ];
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  try {
    const figures: Figure[] = [];
    for (const subject of SUBJECTS.filter(({ app }) => app === (process.env.STS_BENCH_APP ?? app)))
      figures.push(...(await inWorld(stage, (world) => measure(world, subject))));
    return figures;
  } finally {
    await close();
  }
}
