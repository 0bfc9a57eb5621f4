import { readNode } from '../../inventory/read.ts';
import { recordOf, swapsOf } from '../../journal/progress.ts';
import type { Pod } from '../../model/objects.ts';
import type { LiveRun } from '../../operation/live-run.ts';
import { zoneOf } from '../../plan/placement/zones.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { ensureCordoned, ensureUncordoned, type Steering } from '../../temporary/cordon.ts';
import { ensurePinned } from '../../temporary/pin.ts';
import { ensureKept } from '../../volumes/retain.ts';
import { ensureReleased, hadNoPod, isHoldIntact } from './hold.ts';
import { awaitScheduled } from './start.ts';
import { planSteering, UNSTEERED } from './steering.ts';

/** However long --timeout is, other people's pods aren't kept off a node for longer. */
const LONGEST_CORDON_SECONDS = 60;
/** After a long shutdown or copy, nodes may have come or emptied. A fresh look then costs little by comparison. */
const STEERING_KEEPS_MS = 30_000;

export async function notePlacement(run: LiveRun, replica: ReplicaPlan, pod: Pod | undefined): Promise<void> {
  const node = pod?.spec.nodeName;
  if (!node) return;
  recordOf(run.operation, replica).node = node;
  run.emit({ type: 'placed', replica: replica.name, node, zone: zoneOf(await readNode(run, node)) });
}

/** The commit point. `planned` is the steering worked out before the stop, if this process was there for it. */
export async function release(run: LiveRun, replica: ReplicaPlan, planned?: Steering): Promise<void> {
  const isHeld = !hadNoPod(run, replica) && (await isHoldIntact(run, replica));
  if (isHeld && run.operation.pin?.stage === 'unpinned') await ensurePinned(run);
  const isFresh = planned && performance.now() - planned.at < STEERING_KEEPS_MS;
  const steering = !isHeld ? UNSTEERED : isFresh ? planned : await planSteering(run, replica);
  const steered = run.uninterruptible(Math.min(LONGEST_CORDON_SECONDS, run.settings.timeoutSeconds));
  try {
    await ensureCordoned(steered, replica.name, steering);
    run.emit({ type: 'step', replica: replica.name, step: 'starting' });
    await ensureReleased(run, replica);
    // After a crash, cordons of ours may stand that this process didn't plan.
    if (steering.cordon.length > 0 || (!planned && replica.to && !hadNoPod(run, replica)))
      await awaitScheduled(steered, replica);
  } finally {
    await ensureUncordoned(run, planned && steering.cordon);
  }
  await keepOldVolumes(run, replica);
}

export async function keepOldVolumes(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) await ensureKept(run, record.oldVolume, plan.claim);
}
