import { readClaim, requireSet } from '../inventory/read.ts';
import { recordOf, swapsOf } from '../journal/progress.ts';
import type { Stage } from '../journal/record.ts';
import { isReady, troubleOf } from '../model/pods.ts';
import { Problem } from '../model/problem.ts';
import { formatBytes } from '../model/quantity.ts';
import { listOf } from '../model/wording.ts';
import type { LiveRun } from '../operation/live-run.ts';
import { rebuilds, replacesVolume, type ReplicaPlan } from '../plan/plan.ts';
import type { Steering } from '../temporary/cordon.ts';
import { ensureFinalCopy } from '../volumes/copy/final.ts';
import { removeMovers } from '../volumes/copy/remove.ts';
import { awaitGrownAtMount, ensureGrownDetached, ensureParkedMoversGone } from '../volumes/expand/restarting.ts';
import { copies } from './clearance.ts';
import { awaitStopped, ensureEvicted, hadNoPod, isHoldIntact, isPodStillHeld, requireHold } from './steps/hold.ts';
import { requirePeersToRefill, unreadyPeers } from './steps/peers.ts';
import { notePlacement, release } from './steps/release.ts';
import { awaitScheduled, awaitSettled, awaitStarted, noteBackUp } from './steps/start.ts';
import { allowedNodes } from './steps/steering.ts';
import { ensureOnNewVolumes, ensureSealed, requireOnNewVolumes } from './steps/swap.ts';
import { awaitGate } from './steps/user-command.ts';

export async function enter(run: LiveRun, replica: ReplicaPlan, stage: Stage): Promise<void> {
  recordOf(run.operation, replica).stage = stage;
  await run.save();
}

export async function stop(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  if (hadNoPod(run, replica)) return;
  run.emit({ type: 'step', replica: replica.name, step: 'stopping' });
  await ensureEvicted(run, replica);
  if (recordOf(run.operation, replica).wasServing) run.emit({ type: 'down', replica: replica.name });
}

async function requirePeersReady(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  const unready = await unreadyPeers(run, replica);
  if (!unready) return;
  throw new Problem('failed', `Another replica went down during ${replica.name}'s turn, so that turn was stopped.`, {
    id: 'unready-replica',
    clusterSaid: unready.clusterSaid,
    fix: `Wait for ${unready.reason}.`,
  });
}

async function workWhileDown(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  const { holdId = '', wasServing } = recordOf(run.operation, replica);
  await (hadNoPod(run, replica) ? requireHold(run, replica) : awaitStopped(run, replica));
  await ensureParkedMoversGone(run, replica);
  await ensureGrownDetached(run, replica);
  if (copies(replica)) await ensureFinalCopy(run, replica, holdId);
  if (wasServing && replica.volumes.some(replacesVolume)) await requirePeersReady(run, replica);
}

async function swap(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  run.emit({ type: 'step', replica: replica.name, step: 'swapping' });
  if (copies(replica)) await removeMovers(run, replica);
  await ensureSealed(run, replica);
  await ensureOnNewVolumes(run, replica);
}

async function confirmRecovery(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  await notePlacement(run, replica, await awaitScheduled(run, replica));
  const pod = await awaitStarted(run, replica);
  noteBackUp(run, replica, pod);
  if (!pod) return;
  await awaitGrownAtMount(run, replica);
  if (isReady(pod)) {
    await awaitSettled(run, replica);
    await awaitGate(run, replica, 'after-start');
    return;
  }
  const message = `${replica.name} wasn't Ready before, and still isn't: ${troubleOf(pod)}`;
  run.emit({ type: 'finding', finding: { id: 'unready-replica', severity: 'warning', message, fix: '' } });
}

export function misplacement(run: LiveRun, replica: ReplicaPlan): string | undefined {
  const { node } = recordOf(run.operation, replica);
  const allowed = allowedNodes(run, replica);
  if (!run.operation.goal.where && run.operation.goal.command !== 'rollback') return undefined;
  if (!node || !allowed || allowed.includes(node)) return undefined;
  return `${replica.name} landed on ${node}, not on ${listOf(allowed)}.`;
}

export async function noteRebuiltVolumes(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    if (plan.action === 'rebuild') record.newVolume = (await readClaim(run, plan.claim))?.spec.volumeName;
  }
}

async function conclude(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  await noteRebuiltVolumes(run, replica);
  await requireOnNewVolumes(run, replica);
  const swaps = swapsOf(run.operation, replica);
  const misplaced = misplacement(run, replica);
  // A move can be tried again; a swap must not be.
  await enter(run, replica, misplaced && swaps.length === 0 ? 'pending' : 'done');
  if (misplaced) {
    const fix =
      'Something else decides where it runs: another scheduler, a webhook, a new node, or a toleration of cordons.';
    throw new Problem('failed', misplaced, { id: 'landed-elsewhere', fix });
  }
  const verified = swaps.reduce((sum, { record }) => sum + (record.verifiedBytes ?? 0), 0);
  const detail = copies(replica) ? `${formatBytes(verified)} verified` : undefined;
  run.emit({ type: 'step', replica: replica.name, step: 'done', detail });
}

/** Takes a replica that has been stopped from wherever the journal says it is to the end of its turn. */
export async function advance(run: LiveRun, replica: ReplicaPlan, steering?: Steering): Promise<void> {
  const record = recordOf(run.operation, replica);
  // The claims may have changed since the process that swapped them died.
  if (record.stage === 'releasing' && (await isHoldIntact(run, replica))) await ensureOnNewVolumes(run, replica);
  if (record.stage === 'stopping') {
    await workWhileDown(run, replica);
    run.signal.throwIfAborted();
    await enter(run, replica, replica.volumes.some(replacesVolume) ? 'swapping' : 'releasing');
  }
  if (record.stage === 'swapping') {
    await swap(run, replica);
    run.signal.throwIfAborted();
    await enter(run, replica, 'releasing');
  }
  if (rebuilds(replica) && (await isPodStillHeld(run, replica))) {
    // The last moment to keep it from starting empty, and perhaps long after its turn began.
    requirePeersToRefill(await requireSet(run), replica);
    await requirePeersReady(run, replica);
  }
  await release(run, replica, steering);
  if (!hadNoPod(run, replica)) await confirmRecovery(run, replica);
  await conclude(run, replica);
}
