import { swapsOf } from '../../journal/progress.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { ensureUncordoned } from '../../temporary/cordon.ts';
import { TEMPORARY } from '../../temporary/list.ts';
import { ensureSucceeded } from '../../volumes/retain.ts';
import { isPodHeld } from '../safety.ts';
import type { Turn } from '../turn.ts';
import { ensureReleased, hadNoPod, holdOf } from './hold.ts';
import { awaitScheduled } from './start.ts';
import { planSteering, UNSTEERED } from './steering.ts';

/** However long --timeout is, other people's pods aren't kept off a node for longer. */
const LONGEST_CORDON_SECONDS = 60;
/** After a long shutdown or copy, nodes may have come or emptied. A fresh look then costs little by comparison. */
const STEERING_KEEPS_MS = 30_000;

async function keepOldVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    await ensureSucceeded(run, record.oldVolume, plan.claim, record.newVolume);
  }
}

/** The commit point. The next pod is steered to its nodes. */
export async function release(run: Run, { replica, record, pod, set, steering: planned }: Turn): Promise<void> {
  const isHeld = isPodHeld({ hold: holdOf(record, pod, set) });
  if (isHeld && run.operation.pin?.stage === 'unpinned') await TEMPORARY.pin.apply(run);
  const isFresh = planned && performance.now() - planned.at < STEERING_KEEPS_MS;
  const steering = !isHeld ? UNSTEERED : isFresh ? planned : await planSteering(run, replica);
  const steered = run.uninterruptible(Math.min(LONGEST_CORDON_SECONDS, run.settings.timeoutSeconds));
  try {
    await TEMPORARY.cordon.apply(steered, replica.name, steering);
    run.emit({ type: 'step', replica: replica.name, step: 'starting' });
    await ensureReleased(run, replica);
    // After a crash, cordons of ours may stand that this process didn't plan.
    const mayBeSteered = steering.cordon.length > 0 || (!planned && replica.to && !hadNoPod(run, replica));
    if (mayBeSteered) await awaitScheduled(steered, replica);
  } finally {
    await ensureUncordoned(run, planned && steering.cordon);
  }
  await keepOldVolumes(run, replica);
}

/** The same after a failure, when any node will do. */
export async function letGo(run: Run, replica: ReplicaPlan): Promise<void> {
  await TEMPORARY.cordon.revert(run);
  await ensureReleased(run, replica);
  await keepOldVolumes(run, replica);
}
