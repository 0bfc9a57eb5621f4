import { makeBusy } from '../../test/support/busy-nodes.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import type { Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

/** STS_BENCH_RUNS=2 is a quick check of the benchmark itself. */
const RUNS = Number(process.env.STS_BENCH_RUNS ?? 50);
/** Among few nodes a move is steered by affinity alone, and among many by a binding. The runs are shared between them. */
const CLUSTER_SIZES = [4, 12];

/** The replica goes to and fro between two busy nodes, beside empty ones. A second restart counts as a miss too. */
async function misses(world: World, size: number, runs: number): Promise<Record<'stay' | 'move', number>> {
  const layout = Array.from({ length: size }, (_, index) => [`a${index + 1}`, { zone: 'zone-a' }] as const);
  let [here = '', there = ''] = Object.values(await world.nodes(Object.fromEntries(layout)));
  await world.statefulSet({ on: [here] });
  await makeBusy(world, here, there);
  const missed = async (command: string, node: string): Promise<number> => {
    const starts = world.watcher.ledgerRuns().length;
    succeeded(await world.run(`${command} ${AGREED}`));
    const { nodeName } = (await world.pod('db-0')).spec;
    return Number(nodeName !== node || world.watcher.ledgerRuns().length !== starts + 1);
  };
  const total = { stay: 0, move: 0 };
  for (let round = 0; round < runs; round++) {
    total.stay += await missed(`migrate db --to-class ${round % 2 === 0 ? 'fast' : 'standard'}`, here);
    total.move += await missed(`relocate db --to-node ${there}`, there);
    [here, there] = [there, here];
  }
  await world.expectNoWriteLost();
  await world.verify();
  return total;
}

export async function run(): Promise<Figure[]> {
  const each = Math.ceil(RUNS / CLUSTER_SIZES.length);
  const { stage, close } = await openStage();
  try {
    const totals = await Promise.all(CLUSTER_SIZES.map((size) => inWorld(stage, (world) => misses(world, size, each))));
    return (['stay', 'move'] as const).map((kind) => ({
      measure: `Times that a replica failed to ${kind} as planned, among busy nodes`,
      value: totals.reduce((sum, total) => sum + total[kind], 0),
      unit: '',
      from: `${each * CLUSTER_SIZES.length} runs, on ${CLUSTER_SIZES.join(' and ')} nodes`,
    }));
  } finally {
    await close();
  }
}
