// A Deployment's downtime in a migration, against that of a StatefulSet with one replica.
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { median, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded, watchDowntimes } from './in-world.ts';

const CLASSES = ['fast', 'standard', 'fast'];

/** They take turns, so that a busy moment slows both alike. */
async function compare(world: World): Promise<Figure[]> {
  await Promise.all([world.statefulSet({ replicas: 1 }), world.deployment()]);
  const downtimes = watchDowntimes(world);
  const seen = { db: [] as number[], 'deployment/web': [] as number[] };
  for (const storageClass of CLASSES) {
    for (const [workload, own] of Object.entries(seen)) {
      succeeded(await world.run(`migrate ${workload} --to-class ${storageClass} ${AGREED}`));
      own.push(...downtimes.splice(0));
    }
  }
  const [ours, baseline] = [median(seen['deployment/web']), median(seen.db)];
  const measure = "A Deployment's downtime by a copy, less a one-replica StatefulSet's";
  return [{ measure, value: ours - baseline, unit: 's', from: `${ours.toFixed(2)} s − ${baseline.toFixed(2)} s` }];
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  return inWorld(stage, compare).finally(close);
}
