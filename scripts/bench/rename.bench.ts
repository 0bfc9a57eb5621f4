import { until } from '../sandbox/until.ts';
import { isReady } from '../../src/model/pods.ts';
import { bytesOf } from '../../src/model/quantity.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { median, type Figure } from './figure.ts';
import { inWorld, succeeded } from './in-world.ts';

const NAMES = ['db', 'one', 'two', 'three'];

/** From the last moment at which a pod of any of the names is Ready until the next, as the cluster's own watch shows them. */
function watchOutages(world: World): number[] {
  const outages: number[] = [];
  let downSince: number | undefined;
  world.watcher.pods.onChange((pod, before) => {
    if (isReady(before) && !isReady(pod)) downSince = performance.now();
    if (downSince === undefined || !isReady(pod)) return;
    outages.push((performance.now() - downSince) / 1000);
    downSince = undefined;
  });
  return outages;
}

async function renaming(world: World, size: string): Promise<Figure> {
  // Half of the volume is one file with holes.
  await world.statefulSet({ replicas: 1, size, onStart: `truncate -s ${bytesOf(size) / 2n} /data/table` });
  const outages = watchOutages(world);
  for (let restarts = 1; restarts <= 3; restarts++) {
    await world.deletePod('db-0');
    await until('the pod to be back', () => outages.length === restarts);
  }
  // Use the quickest plain restart: some take a second longer, which would make the plugin's overhead look smaller.
  const plain = Math.min(...outages.splice(0));
  for (const [index, name] of NAMES.slice(1).entries()) {
    await world.ready(NAMES[index]);
    succeeded(await world.run(`rename ${NAMES[index]} ${name} --yes --confirm ${NAMES[index]}`));
  }
  const ours = median(outages);
  return {
    measure: `The downtime of a rename of ${size}B, less a plain restart`,
    value: ours - plain,
    unit: 's',
    from: `${ours.toFixed(2)} s − ${plain.toFixed(2)} s`,
  };
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  try {
    const figures: Figure[] = [];
    for (const size of ['64Mi', '1Ti']) figures.push(await inWorld(stage, (world) => renaming(world, size)));
    return figures;
  } finally {
    await close();
  }
}
