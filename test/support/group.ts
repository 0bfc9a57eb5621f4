import type { Pod } from '../../src/model/objects.ts';
import { isServing } from './rules.ts';
import type { World } from './world.ts';

/**
 * Each stop of one of these pods, in order, from the cluster's history: `db-a-0`, or `db-a-0 without db-b-0` if it was
 * Ready while that one was not.
 */
export async function stopsAmong(world: World, members: string[]): Promise<string[]> {
  await world.watcher.catchUp();
  const pods = new Map<string, Pod | undefined>();
  const stops: string[] = [];
  for (const change of world.watcher.changes.toSorted((a, b) => a.version - b.version)) {
    if (change.resource !== 'pods' || !members.includes(change.name)) continue;
    const former = pods.get(change.name);
    pods.set(change.name, change.object);
    if (!former || former.metadata.deletionTimestamp || !change.object?.metadata.deletionTimestamp) continue;
    const down = members.filter((name) => isServing(former) && name !== change.name && !isServing(pods.get(name)));
    stops.push(down.length > 0 ? `${change.name} without ${down.join(', ')}` : change.name);
  }
  return stops;
}
