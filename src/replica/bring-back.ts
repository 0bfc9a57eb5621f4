import { readNode, readPod, requireSet } from '../inventory/read.ts';
import { recordOf, swapsOf } from '../journal/progress.ts';
import { isNodeReady } from '../model/pods.ts';
import { Problem } from '../model/problem.ts';
import { ordinalsOf } from '../model/replicas.ts';
import type { LiveRun } from '../operation/live-run.ts';
import { FEWEST_TO_REBUILD, rebuilds, type ReplicaPlan } from '../plan/plan.ts';
import { ensureUncordoned } from '../temporary/cordon.ts';
import { ensureUnpinned } from '../temporary/pin.ts';
import { ensureStagedAgain } from '../volumes/copy/give-up.ts';
import { removeMovers } from '../volumes/copy/remove.ts';
import { ensureHandedBack } from '../volumes/retain.ts';
import { copies } from './clearance.ts';
import { enter } from './driver.ts';
import { ensureReleased, hadNoPod, isPodStillHeld } from './steps/hold.ts';
import { unreadyPeers } from './steps/peers.ts';
import { keepOldVolumes, notePlacement } from './steps/release.ts';
import { awaitStarted, noteBackUp } from './steps/start.ts';
import { ensureOnNewVolumes } from './steps/swap.ts';
import { ensureOnOldVolumes, tryUnseal } from './steps/unswap.ts';

/** A mover on a lost node never goes. */
const MOVER_EXIT_SECONDS = 30;

/** For waits that make things tidier or better known, and whose timeout must not hide why we are here. */
async function unlessItTimesOut<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Problem && error.details.id === 'timeout') return undefined;
    throw error;
  }
}

async function ontoOldVolumes(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  const record = recordOf(run.operation, replica);
  const pod = await readPod(run, replica.name);
  const neverStopped = pod !== undefined && pod.metadata.uid === record.holdId && !pod.metadata.deletionTimestamp;
  await ensureOnOldVolumes(run, replica);
  if (!neverStopped) await ensureUnpinned(run);
  await ensureUncordoned(run);
  await ensureReleased(run, replica);

  if (neverStopped) record.stoppedAt = undefined;
  else if (copies(replica)) await unlessItTimesOut(removeMovers(run.uninterruptible(MOVER_EXIT_SECONDS), replica));
  await ensureStagedAgain(run, replica);
  for (const swap of swapsOf(run.operation, replica))
    await ensureHandedBack(run, swap.record.oldVolume, swap.plan.claim);

  const isLost = pod?.spec.nodeName !== undefined && !isNodeReady(await readNode(run, pod.spec.nodeName));
  if (record.wasServing && !neverStopped && !isLost && !hadNoPod(run, replica)) {
    const started = await unlessItTimesOut(awaitStarted(run, replica));
    await notePlacement(run, replica, started);
    if (started) noteBackUp(run, replica, started);
  }
  await enter(run, replica, 'pending');
  run.emit({ type: 'step', replica: replica.name, step: 'queued', detail: 'back as it was' });
}

/** For a rebuild with no way back. Starting empty among too few peers is worse than staying down. */
async function requireFitToStartEmpty(run: LiveRun, replica: ReplicaPlan): Promise<void> {
  if (!rebuilds(replica) || recordOf(run.operation, replica).escaped || !(await isPodStillHeld(run, replica))) return;
  const set = await requireSet(run);
  if (ordinalsOf(set).length >= FEWEST_TO_REBUILD && !(await unreadyPeers(run, replica))) return;
  throw new Problem('failed', `${replica.name} can't return to its old volume, and lacks the peers to start empty.`, {
    id: 'replica-held',
    fix: `Have ${FEWEST_TO_REBUILD} or more replicas, with all the others Ready. Or allow claims of its old class again, and stop any other pod that mounts them.`,
  });
}

/**
 * Ends a hold, whatever has gone wrong. Before the commit point the replica goes back to its old volumes, and its
 * turn is `pending` again. If a pod may have run on the new ones, it stays on those, at stage `releasing`.
 */
export async function bringBack(live: LiveRun, replica: ReplicaPlan): Promise<void> {
  const run = live.uninterruptible();
  const record = recordOf(run.operation, replica);
  if (record.stage === 'pending' || record.stage === 'done') return;

  if (record.stage !== 'releasing' || (await isPodStillHeld(run, replica))) {
    run.emit({ type: 'step', replica: replica.name, step: 'restoring' });
    await enter(run, replica, 'restoring');
    if (await tryUnseal(run, replica)) return ontoOldVolumes(run, replica);
    await requireFitToStartEmpty(run, replica);
    await ensureOnNewVolumes(run, replica);
    await enter(run, replica, 'releasing');
  }
  await ensureUncordoned(run);
  await ensureReleased(run, replica);
  await keepOldVolumes(run, replica);
}
