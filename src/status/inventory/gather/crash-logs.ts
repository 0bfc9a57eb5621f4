import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import { crashedContainers, isCrashing } from '../../../model/pods.ts';
import type { SetObjects } from '../grouping.ts';
import { namespacedNameOf, type Survey } from '../survey.ts';

const MOST_PODS = 20;
const TAIL_LINES = 30;
const PATIENCE_MS = 2000;

/** Where no kubelet says how full a crashing replica's disks are, its log may. Like those figures, this is optional. */
export async function readCrashLogs(cluster: Cluster, survey: Survey, groups: SetObjects[]): Promise<void> {
  const pods = groups
    .flatMap(({ replicas }) => replicas)
    .filter(({ volumes }) => volumes.some(({ claim }) => claim && !survey.usage.has(namespacedNameOf(claim))))
    .flatMap(({ pod }) => (pod && isCrashing(pod) ? pod : []))
    .slice(0, MOST_PODS);
  if (pods.length === 0) return;
  const reading = pods.flatMap((pod) =>
    crashedContainers(pod).map(async ({ name, state }) => {
      try {
        const previous = state?.terminated ? undefined : 'true';
        const log = await cluster.logs(pod.metadata, { container: name, tailLines: TAIL_LINES, previous });
        survey.crashLogs.set(namespacedNameOf(pod), `${survey.crashLogs.get(namespacedNameOf(pod)) ?? ''}${log}\n`);
      } catch (error) {
        if (!isApiError(error)) throw error;
      }
    }),
  );
  await Promise.race([Promise.all(reading), sleep(PATIENCE_MS, undefined, { ref: false })]);
}
