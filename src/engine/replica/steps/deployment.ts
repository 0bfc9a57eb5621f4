// Holding a Deployment needs the finalizer on its pods, and also a blocking pod that keeps their replacements Pending.
import { hasStopped } from '../../../journal/hold-state.ts';
import { recordOf } from '../../../journal/progress.ts';
import { NODES, POD_DISRUPTION_BUDGETS, PODS } from '../../../kube/kinds.ts';
import {
  readNode,
  readPodsAround,
  readPodsOfReplica,
  readSet,
  requireSet,
  unlessForbidden,
} from '../../../kube/read.ts';
import type { Wait } from '../../../model/events.ts';
import { ROLE_LABEL } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isFinished, isHeld, isNodeReady, isReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import { isBlockingPod, isPodOf, kindOf, podOfReplica } from '../../../model/workload.ts';
import { blockingPod, PLACEHOLDER_ROLE } from '../../../mover/spec/steering-pod.ts';
import { DONE, waitFor, type Run, type WaitResult } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { readMoverConstraints } from '../../volumes/copy/lookups.ts';
import { createTemporary, operationOf } from '../../volumes/staging/temporaries.ts';

export const isDeployment = ({ name }: ReplicaPlan): boolean => kindOf(name) === 'deployment';

/** The pod has no data, so it is force-deleted. */
const remove = (run: Run, { metadata }: Pod): Promise<void> =>
  run.cluster.remove(PODS, metadata, { uid: metadata.uid, gracePeriodSeconds: 0 });

async function createBlockingPod(run: Run, owner: Pod): Promise<Pod | undefined> {
  const [set, terms, own] = await Promise.all([
    requireSet(run),
    readMoverConstraints(run),
    readNode(run, owner.spec.nodeName),
  ]);
  // The plan refuses this too, but an expansion may turn out to need a restart only later.
  if (set.spec.template.spec?.nodeName) {
    throw new Problem(
      'failed',
      `${run.name} was not stopped: its pod template sets nodeName, so its new pods can't be held back.`,
      {
        id: 'unsupported-for-kind',
        fix: 'Replace nodeName with a nodeSelector, or scale the Deployment to zero for the run.',
      },
    );
  }
  const os = owner.spec.nodeSelector?.['kubernetes.io/os'] ?? 'linux';
  const node =
    own ??
    (await run.cluster.list(NODES)).find(
      (each) => isNodeReady(each) && each.metadata.labels?.['kubernetes.io/os'] === os,
    );
  return node && createTemporary(run, PODS, blockingPod(operationOf(run), run.settings, { set, owner, node, terms }));
}

/** Creates the blocking pod, and waits until its kubelet has admitted it: the scheduler ignores a rejected pod. */
export async function ensureBlocked(run: Run, replica: ReplicaPlan): Promise<void> {
  if (!isDeployment(replica)) return;
  let created: Pod | undefined;
  const look = async (): Promise<WaitResult<undefined>> => {
    const pods = await readPodsAround(run, replica.name);
    const owner = podOfReplica(pods, replica.name);
    const found = pods.find((pod) => isBlockingPod(pod, replica.name));
    // The eviction finds out that the pod is gone.
    if (!owner) return DONE;
    if (!found) {
      created = await createBlockingPod(run, owner);
    } else if (isFinished(found) && found.metadata.uid === created?.metadata.uid) {
      throw new Problem(
        'failed',
        `${replica.name} was not stopped: ${found.spec.nodeName} rejects the pod that holds it.`,
        {
          id: 'copy-refused',
          clusterSaid: found.status?.message,
          fix: 'Make room for one more small pod on that node.',
        },
      );
    } else if (isFinished(found) || found.metadata.deletionTimestamp) {
      await remove(run, found);
    } else if (found.status?.containerStatuses) {
      return DONE;
    }
    return waitFor("the pod that holds the Deployment's new pods back");
  };
  await run.until(replica.name, look, { everyMs: 250 });
}

/** Deletes the blocking pod, and any placeholders of an offline expansion. */
export async function unblock(run: Run, { name }: ReplicaPlan): Promise<void> {
  const isPlaceholder = (pod: Pod): boolean =>
    isPodOf(name, pod) && pod.metadata.labels?.[ROLE_LABEL] === PLACEHOLDER_ROLE;
  const pods = await readPodsAround(run, name);
  for (const pod of [...pods.filter((each) => isBlockingPod(each, name)), ...pods.filter(isPlaceholder)])
    await remove(run, pod);
}

/** A ReplicaSet doesn't wait for a terminating pod, so without this two pods could write to the volume at once. */
export async function awaitShutdown(run: Run, replica: ReplicaPlan): Promise<void> {
  const uids = recordOf(run.operation, replica).pods?.held ?? [];
  const look = async (): Promise<WaitResult<undefined>> => {
    for (const pod of await readPodsOfReplica(run, replica.name)) {
      const { uid = '', name, deletionTimestamp } = pod.metadata;
      // Without a journal, only the finalizer shows which pods we have stopped.
      if (!(uids.includes(uid) || isHeld(pod)) || !deletionTimestamp || hasStopped(pod)) continue;
      if (!isNodeReady(await readNode(run, pod.spec.nodeName))) continue;
      return { ...waitFor(`${name} to shut down`), progress: Math.max(0, Date.parse(deletionTimestamp) - Date.now()) };
    }
    return DONE;
  };
  await unlessItTimesOut(run.until(replica.name, look));
}

/** A dry run tries one eviction at a time, so it doesn't show whether all of these pods may be evicted. */
export async function budgetObjectionToAll(run: Run, pods: Pod[]): Promise<Wait | undefined> {
  const ready = pods.filter(isReady);
  const budgets =
    ready.length > 1
      ? await unlessForbidden(run.cluster.list(POD_DISRUPTION_BUDGETS, { namespace: run.namespace }))
      : [];
  const budget = budgets?.find(
    ({ spec, status }) =>
      ready.filter(({ metadata }) => matchesSelector(spec?.selector, metadata.labels)).length >
      (status?.disruptionsAllowed ?? 0),
  );
  return budget && { reason: `PodDisruptionBudget ${budget.metadata.name} to allow ${ready.length} evictions` };
}

/**
 * Waits until enough new pods pass `probe`: as many as were Ready before the turn. Of those pods, only the one that is
 * furthest behind is probed.
 */
export function awaitNextPods(
  run: Run,
  replica: ReplicaPlan,
  probe: (pod: Pod) => Promise<WaitResult<Pod>>,
): Promise<Pod | undefined> {
  const before = Math.max(1, recordOf(run.operation, replica).pods?.ready ?? 0);
  return run.until<Pod | undefined>(replica.name, async () => {
    const [all, set] = await Promise.all([readPodsOfReplica(run, replica.name), readSet(run)]);
    if (!set?.desiredPods || set.metadata.deletionTimestamp) return DONE;
    const pod = all.filter(({ metadata }) => !metadata.deletionTimestamp)[Math.min(before, set.desiredPods) - 1];
    return pod ? probe(pod) : waitFor('the ReplicaSet to create a new pod', set.problem);
  });
}
