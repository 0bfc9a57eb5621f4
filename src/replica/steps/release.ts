import { swapsOf } from '../../journal/progress.ts';
import { copies, type ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { unlessItTimesOut } from '../../run/waiting.ts';
import { ensureUncordoned, type Steering } from '../../temporary/cordon.ts';
import { TEMPORARY } from '../../temporary/list.ts';
import { eachMethod } from '../../volumes/methods.ts';
import { ensureSucceeded } from '../../volumes/retain.ts';
import { isPodHeld } from '../safety.ts';
import type { Turn } from '../turn.ts';
import { ensureReleased, hadNoPod, holdOf } from './hold.ts';
import { awaitScheduled } from './start.ts';
import { allowedNodes, planSteering, UNSTEERED } from './steering.ts';

/** However long --timeout is, other people's pods aren't kept off a node for longer. */
const LONGEST_CORDON_SECONDS = 60;
/** For a replica that may run anywhere, only not as soon. */
const LONGEST_OPTIONAL_CORDON_SECONDS = 5;
/** After a long shutdown or copy, nodes may have come or emptied. A fresh look then costs little by comparison. */
const STEERING_KEEPS_MS = 30_000;

async function keepOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    await ensureSucceeded(run, record.oldVolume, plan.claim, record.newVolume);
  }
}

/** Takes the hold off, and keeps other nodes cordoned until the next pod has one. */
export async function releaseOnto(run: Run, turn: Turn, steering: Steering): Promise<void> {
  const { replica } = turn;
  const mustLand = !steering.isOptional && allowedNodes(run, replica) !== undefined;
  const limit = mustLand ? LONGEST_CORDON_SECONDS : LONGEST_OPTIONAL_CORDON_SECONDS;
  const steered = run.uninterruptible(Math.min(limit, run.settings.timeoutSeconds));
  const patiently = (work: Promise<unknown>): Promise<unknown> => (mustLand ? work : unlessItTimesOut(work));
  try {
    await patiently(TEMPORARY.cordon.apply(steered, replica.name, steering));
    if (turn.record.phase === 'releasing') run.emit({ type: 'step', replica: replica.name, step: 'starting' });
    await ensureReleased(run, replica);
    run.mirror.close();
    turn.releasedAt = Date.now();
    // After a crash, cordons of ours may stand that this process didn't plan.
    if (run.operation.cordons && !hadNoPod(run, replica)) await patiently(awaitScheduled(steered, replica));
  } finally {
    run.mirror.close();
    await ensureUncordoned(run, turn.steering && steering.cordon);
  }
}

/** The commit point. The next pod is steered to its nodes. */
export async function release(run: Run, turn: Turn): Promise<void> {
  const { replica, record, pod, set, steering: planned } = turn;
  const isHeld = isPodHeld({ hold: holdOf(record, pod, set) });
  if (isHeld && run.operation.pin?.stage === 'unpinned') await TEMPORARY.pin.apply(run);
  const isFresh = planned && performance.now() - planned.at < STEERING_KEEPS_MS;
  await releaseOnto(run, turn, !isHeld ? UNSTEERED : isFresh ? planned : await planSteering(run, replica));
  await keepOldVolumes(run, replica);
  if (isHeld && copies(replica)) {
    await unlessItTimesOut(awaitScheduled(run.uninterruptible(LONGEST_OPTIONAL_CORDON_SECONDS), replica));
  }
  await eachMethod(run, replica, 'afterHold');
}

/** The same after a failure, when any node will do. */
export async function letGo(run: Run, replica: ReplicaPlan): Promise<void> {
  await TEMPORARY.cordon.revert(run);
  await ensureReleased(run, replica);
  await keepOldVolumes(run, replica);
  await eachMethod(run, replica, 'afterHold');
}
