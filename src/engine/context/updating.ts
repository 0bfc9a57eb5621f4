import { setTimeout as sleep } from 'node:timers/promises';
import type { Lock } from '../../journal/lock.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { EPOCH } from '../../model/marks.ts';
import type { Run } from './run.ts';

const MOST_CONFLICTS = 30;

/** Implements `Run.update`. If a lock guards `cluster`, `fence` has that lock and this process's epoch. */
export function updateWith(cluster: Cluster, fence?: { lock: Lock; epoch: number }): Run['update'] {
  return async (kind, ref, change) => {
    for (let conflicts = 0; ; conflicts += 1) {
      const object = await cluster.get(kind, ref);
      const patch = object && (change(object) as { metadata?: object } | undefined);
      if (!object || !patch) return object;
      // A later epoch on the object means that another process may have taken the lock, for example while this machine
      // was asleep.
      if (fence && Number(object.metadata.annotations?.[EPOCH]) > fence.epoch) await fence.lock.verify();
      const metadata = { ...patch.metadata, resourceVersion: object.metadata.resourceVersion };
      try {
        return await cluster.patch(kind, ref, { ...patch, metadata });
      } catch (error) {
        if (isApiError(error, 404)) return undefined;
        if (!isApiError(error, 409) || conflicts === MOST_CONFLICTS) throw error;
        await sleep(Math.random() * conflicts * 10);
      }
    }
  };
}
