import { isReady } from '../../src/model/pods.ts';
import type { Result } from '../../test/support/program.ts';
import { deploymentOf } from '../../test/support/rules.ts';
import type { Stage } from '../../test/support/stage.ts';
import { World } from '../../test/support/world.ts';

export const AGREED = '--yes --settle 0s -o json';

export async function inWorld<T>(stage: Stage, story: (world: World) => Promise<T>): Promise<T> {
  const world = await World.open(stage);
  return story(world).finally(() => world.close());
}

export function succeeded(result: Result): Result {
  if (result.code !== 0) throw new Error(result.output);
  return result;
}

/** From a replica's last moment Ready to its first, as the cluster's own watch shows them. */
export function watchDowntimes(world: World): number[] {
  const downtimes: number[] = [];
  const downSince = new Map<string, number>();
  world.watcher.pods.onChange((pod, before) => {
    const { metadata = { name: '' } } = pod ?? before ?? {};
    const name = deploymentOf(metadata) ?? /^db-\d+$/.exec(metadata.name)?.[0];
    if (!name) return;
    if (isReady(before) && !isReady(pod)) downSince.set(name, performance.now());
    const since = downSince.get(name);
    if (since === undefined || !isReady(pod)) return;
    downtimes.push((performance.now() - since) / 1000);
    downSince.delete(name);
  });
  return downtimes;
}
