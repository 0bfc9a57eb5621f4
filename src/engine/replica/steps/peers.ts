import { isOtherWriter } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import { readNode, readPodsOfReplica } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { Wait } from '../../../model/events.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf, isHeld, isNodeReady, isReady, podProblemOf } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { ordinalsOf, podNameOf } from '../../../model/replicas.ts';
import { rolloutOf } from '../../../model/rollout.ts';
import { listOf } from '../../../model/wording.ts';
import { isPodOf } from '../../../model/workload.ts';
import type { Run } from '../../context/run.ts';
import { budgetObjectionToAll, isDeployment } from './deployment.ts';

/** The replicas, other than this one, that aren't Ready. */
export function unreadyPeers(set: StatefulSet, pods: Pod[], replica: ReplicaPlan): Wait | undefined {
  const unready = ordinalsOf(set)
    .map((ordinal) => podNameOf(set.metadata.name, ordinal))
    .filter((name) => name !== replica.name && !isReady(named(pods, name)));
  if (unready.length === 0) return undefined;
  const first = named(pods, unready[0]);
  return { reason: `${listOf(unready)} to be Ready`, clusterSaid: first && podProblemOf(first) };
}

/** A wait for another pod that mounts a PVC which this replica's turn would replace, if there is one. */
export async function otherPodOnClaims(run: Run, replica: ReplicaPlan): Promise<Wait | undefined> {
  const claims = replica.volumes.filter(replacesVolume).map(({ claim }) => claim);
  if (claims.length === 0) return undefined;
  for (const pod of await run.cluster.list(PODS, { namespace: run.namespace })) {
    const shared = claimNamesOf(pod).find((claim) => claims.includes(claim));
    if (shared && !isPodOf(replica.name, pod) && isOtherWriter(replica.name, recordOf(run.operation, replica), pod)) {
      return { reason: `pod ${pod.metadata.name}, which also mounts ${shared}, to be deleted` };
    }
  }
  return undefined;
}

type Obstacle = Wait & { isBudget?: true };

async function budgetObjection(run: Run, pod: Pod): Promise<Obstacle | undefined> {
  try {
    await run.cluster.evict(pod.metadata, { dryRun: true });
    return undefined;
  } catch (error) {
    if (isApiError(error, 500) && /more than one/i.test(error.message)) {
      throw new Problem('failed', `${pod.metadata.name} can't be evicted.`, {
        id: 'budget',
        clusterSaid: error.message,
        fix: 'Change or delete PodDisruptionBudgets until only one selects this pod.',
      });
    }
    if (isApiError(error) && /denied/.test(error.message))
      return {
        reason: 'an admission webhook or policy to allow the eviction',
        clusterSaid: error.message,
        isBudget: true,
      };
    if (!isApiError(error, 404, 409, 429, 500)) throw error;
    const wayPast = isReady(pod) ? '' : ' (unhealthyPodEvictionPolicy: AlwaysAllow allows evicting an unready pod)';
    return {
      reason: `a PodDisruptionBudget to allow the eviction${wayPast}`,
      clusterSaid: error.message,
      isBudget: true,
    };
  }
}

async function podObjection(run: Run, pod: Pod): Promise<Obstacle | undefined> {
  if (pod.metadata.deletionTimestamp) return { reason: 'its terminating pod to be replaced' };
  const { nodeName } = pod.spec;
  if (nodeName && !isNodeReady(await readNode(run, nodeName))) return { reason: `node ${nodeName} to be Ready` };
  return budgetObjection(run, pod);
}

async function deploymentObjection(run: Run, { name }: ReplicaPlan, set: StatefulSet): Promise<Obstacle | undefined> {
  // Pods that an earlier try of this turn has stopped are no obstacle.
  const pods = (await readPodsOfReplica(run, name)).filter((pod) => !(isHeld(pod) && pod.metadata.deletionTimestamp));
  const rollout = pods.some(isReady) && rolloutOf(set, pods);
  if (rollout) return { reason: 'the rollout to finish', clusterSaid: rollout };
  const objections = await inParallel(pods, REQUESTS_AT_ONCE, (pod) => podObjection(run, pod));
  return objections.find(Boolean) ?? budgetObjectionToAll(run, pods);
}

/** What prevents stopping this replica right now, other than unready replicas. */
export async function obstacleTo(
  run: Run,
  replica: ReplicaPlan,
  pod: Pod | undefined,
  set: StatefulSet,
): Promise<Obstacle | undefined> {
  const [sharer, objection] = await Promise.all([
    otherPodOnClaims(run, replica),
    pod && (isDeployment(replica) ? deploymentObjection(run, replica, set) : podObjection(run, pod)),
  ]);
  // If the StatefulSet should have this pod, one could start and be deleted without our noticing. So wait for a pod to
  // hold.
  const isMissing = !pod && ordinalsOf(set).includes(replica.ordinal);
  return sharer ?? (isMissing ? { reason: 'the controller to create its pod' } : objection);
}
