import { isApiError } from '../../cluster/cluster.ts';
import { PODS } from '../../cluster/kinds.ts';
import { readNode, readPod, readPods, requireSet } from '../../inventory/read.ts';
import type { Wait } from '../../model/events.ts';
import { isTemporary } from '../../model/marks.ts';
import type { Pod, StatefulSet } from '../../model/objects.ts';
import { claimNamesOf, isNodeReady, isReady, troubleOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { ordinalsOf, podNameOf } from '../../model/replicas.ts';
import { named } from '../../model/snapshot.ts';
import { count, listOf } from '../../model/wording.ts';
import { FEWEST_TO_REBUILD, rebuilds, replacesVolume, type ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';

/** The replicas, other than this one, that aren't Ready. */
export async function unreadyPeers(run: Run, replica: ReplicaPlan): Promise<Wait | undefined> {
  const set = await requireSet(run);
  const pods = await readPods(run, set);
  const unready = ordinalsOf(set)
    .map((ordinal) => podNameOf(run.name, ordinal))
    .filter((name) => name !== replica.name && !isReady(named(pods, name)));
  if (unready.length === 0) return undefined;
  const first = named(pods, unready[0]);
  return { reason: `${listOf(unready)} to be Ready`, clusterSaid: first && troubleOf(first) };
}

/** The StatefulSet may have been scaled down since the plan was checked. */
export function requirePeersToRefill(set: StatefulSet, replica: ReplicaPlan): void {
  const scale = ordinalsOf(set).length;
  if (!rebuilds(replica) || scale >= FEWEST_TO_REBUILD) return;
  const found = `${set.metadata.name} has been scaled to ${count(scale, 'replica')}`;
  throw new Problem('failed', `${replica.name} was not emptied: ${found}, too few to refill it from.`, {
    id: 'rebuild-peers',
    fix: `Scale it to ${FEWEST_TO_REBUILD} or more.`,
  });
}

/** Another pod that mounts a claim which this replica's turn would replace. */
export async function claimSharer(run: Run, replica: ReplicaPlan): Promise<Wait | undefined> {
  const claims = replica.volumes.filter(replacesVolume).map(({ claim }) => claim);
  if (claims.length === 0) return undefined;
  for (const pod of await run.cluster.list(PODS, { namespace: run.namespace })) {
    const shared = claimNamesOf(pod).find((claim) => claims.includes(claim));
    if (shared && pod.metadata.name !== replica.name && !isTemporary(pod)) {
      return { reason: `pod ${pod.metadata.name}, which also mounts ${shared}, to be deleted` };
    }
  }
  return undefined;
}

async function budgetObjection(run: Run, pod: Pod): Promise<Wait | undefined> {
  try {
    await run.cluster.evict(pod.metadata, { dryRun: true });
    return undefined;
  } catch (error) {
    if (isApiError(error, 500) && /more than one/i.test(error.message)) {
      throw new Problem('failed', `${pod.metadata.name} can't be evicted.`, {
        id: 'budget',
        clusterSaid: error.message,
        fix: 'Narrow or delete disruption budgets until only one matches it.',
      });
    }
    if (!isApiError(error, 404, 409, 429, 500)) throw error;
    const wayPast = isReady(pod) ? '' : ' (unhealthyPodEvictionPolicy: AlwaysAllow lets an unready pod go)';
    return { reason: `a disruption budget to allow the eviction${wayPast}`, clusterSaid: error.message };
  }
}

/** What stands against stopping this replica right now. Its peers are looked at last, so that the answer is fresh. */
export async function objectionToStop(run: Run, replica: ReplicaPlan): Promise<{ pod?: Pod; wait?: Wait }> {
  const pod = await readPod(run, replica.name);
  const sharer = await claimSharer(run, replica);
  if (sharer) return { wait: sharer };
  if (!pod) {
    // A pod that is wanted can come and go unseen, so there must be one to hold.
    const isWanted = ordinalsOf(await requireSet(run)).includes(replica.ordinal);
    if (!isWanted) return rebuilds(replica) ? { wait: await unreadyPeers(run, replica) } : {};
    return { wait: (await unreadyPeers(run, replica)) ?? { reason: 'the controller to make its pod' } };
  }
  if (pod.metadata.deletionTimestamp) return { wait: { reason: 'its terminating pod to be replaced' } };
  const { nodeName } = pod.spec;
  if (nodeName && !isNodeReady(await readNode(run, nodeName)))
    return { wait: { reason: `node ${nodeName} to be Ready` } };
  const budget = await budgetObjection(run, pod);
  // A replica that is down may always be mended, but never emptied while its peers can't refill it.
  const needsPeers = isReady(pod) || rebuilds(replica);
  return { pod, wait: (needsPeers ? await unreadyPeers(run, replica) : undefined) ?? budget };
}
