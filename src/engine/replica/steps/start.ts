import { awaitingTurn, recordOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import { lastWarningOn, readNode, readPod, readPods, readSet } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import type { Wait } from '../../../model/events.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import { rebuilds, type ReplicaPlan } from '../../../model/plan.ts';
import { isReady, podProblemOf, whyNotReady } from '../../../model/pods.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { ordinalsOf, podNameOf } from '../../../model/replicas.ts';
import { blockerOf } from '../../../model/rollout.ts';
import { zoneOf } from '../../../planning/plan/placement/zones.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../../context/run.ts';
import { pendingDetach } from '../../volumes/attachments.ts';
import { eachMethod } from '../../volumes/methods.ts';
import { awaitNextPods, isDeployment } from './deployment.ts';
import { hadNoPod } from './hold.ts';
import { awaitGate } from './user-command.ts';

/** If the StatefulSet controller creates no pod for this long, it may be waiting for a lower ordinal. */
const CONTROLLER_PATIENCE_MS = 2000;
/** How long a replica that was already down gets to turn Ready once it has started. */
const UNREADY_PATIENCE_MS = 30_000;

/**
 * Under OrderedReady the controller creates no pod while a lower ordinal is unready, and that pod may need this one to
 * become Ready. Under either policy, it creates none while a lower ordinal lacks a volume. So we create the pod ourselves.
 */
async function breakDeadlock(run: Run, set: StatefulSet, replica: ReplicaPlan): Promise<Wait | undefined> {
  const pods = await readPods(run, set);
  const older = blockerOf(set, pods, replica.ordinal);
  const blocker =
    older ??
    ordinalsOf(set)
      .filter((ordinal) => ordinal < replica.ordinal && set.spec.podManagementPolicy !== 'Parallel')
      .map((ordinal) => podNameOf(run.name, ordinal))
      .find((name) => !isReady(named(pods, name)));
  if (!blocker) return undefined;
  try {
    await run.cluster.create(PODS, replicaPod(set, replica.ordinal, pods));
    run.emit({
      type: 'note',
      message: `Created pod ${replica.name} directly, because ${older ? 'the controller' : 'OrderedReady'} was waiting for ${blocker}`,
    });
    return undefined;
  } catch (error) {
    if (!isApiError(error)) throw error;
    if (older)
      return {
        reason: `its pod to be created, which the controller won't do before ${older} has restarted`,
        clusterSaid: error.message,
      };
    const wayOut = 'fix that pod, or recreate the StatefulSet with --cascade=orphan and podManagementPolicy: Parallel';
    return {
      reason: `${blocker} to be Ready, which OrderedReady requires before it starts ${replica.name}: ${wayOut}`,
      clusterSaid: error.message,
    };
  }
}

/** Waits until the replica's next pod passes `probe`. Undefined if the StatefulSet no longer wants one. */
export function awaitNextPod(
  run: Run,
  replica: ReplicaPlan,
  probe: (pod: Pod) => Promise<WaitResult<Pod>>,
): Promise<Pod | undefined> {
  if (isDeployment(replica)) return awaitNextPods(run, replica, probe);
  const began = performance.now();
  return run.until<Pod | undefined>(replica.name, async () => {
    const pod = await readPod(run, replica.name);
    if (pod?.metadata.deletionTimestamp)
      return waitFor('the old pod to be deleted', pod.metadata.finalizers?.join(', '));
    if (pod) return probe(pod);
    const set = await readSet(run);
    if (!set || set.metadata.deletionTimestamp || !ordinalsOf(set).includes(replica.ordinal)) return DONE;
    const isBlocked = run.operation.plan.template?.set && blockerOf(set, await readPods(run, set), replica.ordinal);
    if (!isBlocked && performance.now() - began < CONTROLLER_PATIENCE_MS)
      return waitFor('the controller to create a new pod');
    const deadlock = await breakDeadlock(run, set, replica);
    return deadlock
      ? { wait: deadlock }
      : waitFor('the controller to create a new pod', await lastWarningOn(run.cluster, set));
  });
}

export const awaitScheduled = (run: Run, replica: ReplicaPlan): Promise<Pod | undefined> =>
  awaitNextPod(run, replica, async (pod) => (pod.spec.nodeName ? { done: pod } : waitFor('a node', podProblemOf(pod))));

/** Whether another replica is down and waits for its turn. This one may need it for a quorum, and so for being Ready. */
async function isAnotherDown(run: Run, replica: ReplicaPlan): Promise<boolean> {
  const others = awaitingTurn(run.operation).filter(({ name }) => name !== replica.name);
  const set = others.length > 0 ? await readSet(run) : undefined;
  const pods = set ? await readPods(run, set) : [];
  return others.some(({ name }) => named(pods, name) && !isReady(named(pods, name)));
}

/**
 * Waits until the next pod is Ready. A replica that was already down may stay down, so for that one the wait ends at a
 * container restart or after `patienceMs`.
 */
export function awaitStarted(
  run: Run,
  replica: ReplicaPlan,
  patienceMs = UNREADY_PATIENCE_MS,
): Promise<Pod | undefined> {
  const { wasServing } = recordOf(run.operation, replica);
  let startedAt: number | undefined;
  return awaitNextPod(run, replica, async (pod) => {
    if (isReady(pod)) return { done: pod };
    const statuses = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
    if (statuses.some(({ state }) => state?.running ?? state?.terminated)) startedAt ??= performance.now();
    const hadItsChance =
      statuses.some(({ restartCount }) => restartCount > 0) ||
      performance.now() - (startedAt ?? Infinity) >= Math.min(patienceMs, run.settings.timeoutSeconds * 500);
    const mayStayDown = !wasServing && !rebuilds(replica);
    if (mayStayDown && (hadItsChance || (startedAt !== undefined && (await isAnotherDown(run, replica)))))
      return { done: pod };
    const { node: former } = replica.from;
    for (const { claim } of startedAt === undefined && former !== pod.spec.nodeName ? replica.volumes : []) {
      const detach = await pendingDetach(run, claim, former);
      if (detach) return detach;
    }
    const warning = startedAt === undefined ? await lastWarningOn(run.cluster, pod) : undefined;
    return waitFor('the pod to be Ready', warning ?? podProblemOf(pod));
  });
}

export async function notePlacement(run: Run, replica: ReplicaPlan, pod: Pod | undefined): Promise<void> {
  const node = pod?.spec.nodeName;
  if (!node) return;
  recordOf(run.operation, replica).node = node;
  run.emit({ type: 'placed', replica: replica.name, node, zone: zoneOf(await readNode(run, node)) });
}

/** Ends the count of a replica's downtime. */
export function noteBackUp(run: Run, replica: ReplicaPlan, pod: Pod | undefined): void {
  const record = recordOf(run.operation, replica);
  if (record.stoppedAt === undefined) return;
  // The Ready condition's time has only whole seconds, so it is used only if this process didn't see the pod become
  // Ready.
  const readyAt =
    Date.parse(pod?.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '') + 1000;
  const wasMissed = readyAt > record.stoppedAt && readyAt < Date.now() - 5000;
  const seconds = Math.max(0, (wasMissed ? readyAt : Date.now()) - record.stoppedAt) / 1000;
  record.downtimeSeconds = (record.downtimeSeconds ?? 0) + seconds;
  record.stoppedAt = undefined;
  run.emit({ type: 'up', replica: replica.name, downtimeSeconds: record.downtimeSeconds });
}

/** Waits until the replica has been Ready without a break for the settle time. */
async function awaitSettled(run: Run, replica: ReplicaPlan): Promise<void> {
  const seconds =
    run.settings.settleSeconds ??
    Math.max((await readSet(run))?.spec.minReadySeconds ?? 0, rebuilds(replica) ? 30 : 10);
  if (seconds === 0) return;
  run.emit({ type: 'step', replica: replica.name, step: 'settling' });
  let streak = { life: '', since: 0, endsAt: 0 };
  let longest = 0;
  await awaitNextPod(run, replica, async (pod) => {
    const restarts = pod.status?.containerStatuses?.map(({ restartCount }) => restartCount);
    const life = isReady(pod) ? `${pod.metadata.uid} ${restarts?.join()}` : '';
    if (life === '' || life !== streak.life)
      streak = { life, since: performance.now(), endsAt: Date.now() + seconds * 1000 };
    const ready = (performance.now() - streak.since) / 1000;
    longest = Math.max(longest, Math.floor(ready));
    if (life !== '' && ready >= seconds) return { done: pod };
    return {
      wait: {
        reason: `it to stay Ready for ${seconds}s`,
        ...(life === '' ? { clusterSaid: podProblemOf(pod) } : { endsAt: streak.endsAt }),
      },
      progress: longest,
    };
  });
}

/** Waits until a released replica is scheduled and started. */
export async function awaitStart(run: Run, replica: ReplicaPlan): Promise<void> {
  if (hadNoPod(run, replica)) return;
  await notePlacement(run, replica, await awaitScheduled(run, replica));
  const pod = await awaitStarted(run, replica);
  if (!pod || isReady(pod)) noteBackUp(run, replica, pod);
  if (pod) await eachMethod(run, replica, 'afterStart');
}

export async function awaitConfirmed(run: Run, replica: ReplicaPlan): Promise<void> {
  // A replica that was already down has been waited for in the `start` step.
  const pod = await awaitStarted(run, replica, 0);
  if (isReady(pod)) {
    await awaitSettled(run, replica);
    await awaitGate(run, replica, 'after-start');
  } else if (pod && !(await isAnotherDown(run, replica))) {
    const message = `${replica.name} wasn't Ready before, and still isn't: ${whyNotReady(pod)}`;
    run.emit({ type: 'finding', finding: { id: 'unready-replica', severity: 'warning', message, fix: '' } });
  }
}
