import { setTimeout as sleep } from 'node:timers/promises';
import { holdAmong } from '../../../journal/hold-state.ts';
import { LockLost } from '../../../journal/lock.ts';
import { swapsOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { readNode } from '../../../kube/read.ts';
import type { Pod } from '../../../model/objects.ts';
import { copies, type ReplicaPlan } from '../../../model/plan.ts';
import { isNodeReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { waitFor, type WaitResult, type Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { ensureUncordoned, liftFreshCordons } from '../../temporary/cordon.ts';
import { TEMPORARY } from '../../temporary/list.ts';
import { removeSteeringPods } from '../../temporary/steering-pods.ts';
import { eachMethod } from '../../volumes/methods.ts';
import { ensureKeptAsReplaced } from '../../volumes/retain.ts';
import { isPodHeld } from '../safety.ts';
import type { Steering, Turn } from '../turn.ts';
import { ensureReleased, hadNoPod, replaceUnscheduled } from './hold.ts';
import { awaitNextPod, awaitScheduled } from './start.ts';
import { planSteering, steeringPodsOf, tryCreate, UNSTEERED } from './steering.ts';

/** After this long, steering ends: a replica on the wrong node is better than one that is down. */
const LONGEST_STEERING_SECONDS = { required: 20, optional: 5 };
/**
 * Steering is planned again after this long: nodes may have been added or freed, and the steering pods are about to
 * expire.
 */
const STEERING_KEEPS_MS = 30_000;
/** The longest that a pod's release waits for optional work. */
const HEAD_START_MS = 5000;

async function keepOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    await ensureKeptAsReplaced(run, record.oldVolume, plan.claim, record.newVolume);
  }
}

/**
 * For work that must never keep a replica down. A failure becomes a warning, and the work is retried when the operation
 * ends.
 */
export async function orWarn(run: Run, what: string, work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (error instanceof LockLost || !(isApiError(error) || error instanceof Problem)) throw error;
    const message = `Could not ${what}: ${error.message}`;
    run.emit({ type: 'finding', finding: { id: 'not-reverted', severity: 'warning', message, fix: '' } });
  }
}

/**
 * Removes the hold once `work` has succeeded or failed, or after `HEAD_START_MS`. Then waits for the rest of `work`.
 */
export async function releaseDespite(run: Run, replica: ReplicaPlan, work: Promise<unknown>[]): Promise<void> {
  await Promise.race([Promise.allSettled(work), sleep(HEAD_START_MS, undefined, { ref: false })]);
  await ensureReleased(run, replica);
  await Promise.all(work);
}

/**
 * Deletes the steering pods. If the replica's pod is Unschedulable, it is replaced: some schedulers take five minutes
 * to notice that a pod with anti-affinity is gone.
 */
export async function stopSteering(run: Run, replica: ReplicaPlan): Promise<void> {
  const removed = await removeSteeringPods(run);
  if (!removed.some(({ spec }) => spec.affinity?.podAntiAffinity)) return;
  await replaceUnscheduled(
    run,
    replica,
    ({ status }) => !!status?.conditions?.some(({ reason }) => reason === 'Unschedulable'),
  );
}

/**
 * Binds the pod to the node ourselves, while a steering pod keeps the scheduler from placing it. If that fails, the
 * scheduler places it later.
 */
async function bind(run: Run, pod: Pod, nodeName: string): Promise<WaitResult<Pod>> {
  if (pod.spec.nodeName) return { done: pod };
  const node = await readNode(run, nodeName);
  if (!isNodeReady(node) || node?.spec?.unschedulable) return { done: pod };
  try {
    await run.cluster.bind(pod.metadata, nodeName);
  } catch (error) {
    if (!isApiError(error)) throw error;
    if ([404, 409].includes(error.code)) return waitFor('a node', error.message);
    run.emit({ type: 'note', message: `${pod.metadata.name} could not be bound to ${nodeName}: ${error.message}` });
  }
  return { done: pod };
}

function steeredRun(run: Run, { isOptional }: Steering): Run {
  const limit = LONGEST_STEERING_SECONDS[isOptional ? 'optional' : 'required'];
  return run.uninterruptible(Math.min(limit, run.settings.timeoutSeconds));
}

/** Waits, for a short time, until the replica's next pod has a node. */
export async function awaitLanding(run: Run, replica: ReplicaPlan, steering: Steering): Promise<void> {
  if (steering.pods.length + steering.cordon.length === 0 || hadNoPod(run, replica)) return;
  const steered = steeredRun(run, steering);
  const target = steering.pods.find(({ effect }) => effect === 'block')?.node.metadata.name;
  await unlessItTimesOut(
    target ? awaitNextPod(steered, replica, (pod) => bind(steered, pod, target)) : awaitScheduled(steered, replica),
  );
}

/** Creates these steering pods, removes the hold, and waits until the next pod has a node. */
async function releaseOnto(run: Run, turn: Turn, steering: Steering, pods: Pod[]): Promise<void> {
  const { replica } = turn;
  const hasInheritedCordons = !turn.steering && run.operation.cordons;
  try {
    await TEMPORARY.cordon.apply(steeredRun(run, steering), replica.name, steering);
    const isSteered = await tryCreate(run, replica, steering, pods);
    run.emit({ type: 'step', replica: replica.name, step: 'starting' });
    await ensureReleased(run, replica);
    run.needFreshReads();
    turn.releasedAt = Date.now();
    if (isSteered) await awaitLanding(run, replica, steering);
  } catch (error) {
    // Bringing the replica back is more urgent. These nodes are uncordoned after its pod is released.
    if (!hasInheritedCordons) turn.freshCordons = steering.cordon;
    throw error;
  }
  await stopSteering(run, replica);
  // A node that still had the held pod has not been drained.
  const heldOn = turn.pod?.metadata.uid === turn.record.holdId ? turn.pod?.spec.nodeName : undefined;
  const uncordoning = hasInheritedCordons ? ensureUncordoned(run, heldOn) : liftFreshCordons(run, steering.cordon);
  await orWarn(run, 'uncordon the nodes', uncordoning);
}

/** The commit point: removes the hold, and steers the next pod to its planned nodes. */
export async function release(run: Run, turn: Turn): Promise<void> {
  const { replica, record, around = [], set, steering: planned } = turn;
  const isHeld = isPodHeld({ hold: holdAmong(replica.name, record, around, set) });
  if (isHeld && run.operation.pin?.stage === 'unpinned') await TEMPORARY.pin.apply(run);
  if (!isHeld) {
    await releaseOnto(run, turn, UNSTEERED, []);
  } else if (planned && performance.now() - planned.at < STEERING_KEEPS_MS) {
    await releaseOnto(run, turn, planned, planned.manifests.atRelease);
  } else {
    const [steering] = await Promise.all([planSteering(run, replica), removeSteeringPods(run)]);
    await releaseOnto(run, turn, steering, steeringPodsOf(steering));
  }
  await keepOldVolumes(run, replica);
  if (isHeld && copies(replica)) {
    await unlessItTimesOut(awaitScheduled(run.uninterruptible(LONGEST_STEERING_SECONDS.optional), replica));
  }
  await eachMethod(run, replica, 'afterHold');
}

/** Call it after the release. `needed` is the node that the replica may need in order to start. */
export const uncordonAfterFailure = (run: Run, { freshCordons }: Turn, needed: string | undefined): Promise<void> =>
  orWarn(run, 'uncordon the nodes', freshCordons ? liftFreshCordons(run, freshCordons) : ensureUncordoned(run, needed));

/** Removes the hold after a failure, without steering: the pod may start on any node. */
export async function releaseAnywhere(run: Run, turn: Turn): Promise<void> {
  const { replica } = turn;
  await releaseDespite(run, replica, [stopSteering(run, replica)]);
  await uncordonAfterFailure(run, turn, replica.to?.node ?? replica.from.node);
  await keepOldVolumes(run, replica);
  await eachMethod(run, replica, 'afterHold');
}
