import { readNode, readPod } from '../../inventory/read.ts';
import { swapsOf } from '../../journal/progress.ts';
import { isNodeReady } from '../../model/pods.ts';
import type { Run } from '../../run/run.ts';
import { unlessItTimesOut } from '../../run/waiting.ts';
import { TEMPORARY } from '../../temporary/list.ts';
import { ensureUnpinned } from '../../temporary/pin.ts';
import { ensureTiedToPod } from '../../volumes/host-path.ts';
import { eachMethod } from '../../volumes/methods.ts';
import { ensureHandedBack } from '../../volumes/retain.ts';
import type { Turn } from '../turn.ts';
import { ensureReleased, hadNoPod, hasStopped } from './hold.ts';
import { releaseOnto } from './release.ts';
import { awaitStarted, noteBackUp, notePlacement } from './start.ts';
import { ensureOnOldVolumes } from './unswap.ts';

/** Lets the replica start on its old volumes, and leaves the new ones ready for another try. */
export async function restore(run: Run, turn: Turn): Promise<void> {
  const { replica, record, steeringBack } = turn;
  const pod = await readPod(run, replica.name);
  const neverStopped = pod !== undefined && pod.metadata.uid === record.holdId && !pod.metadata.deletionTimestamp;
  await ensureOnOldVolumes(run, replica);
  // A turn that an earlier release began has not seen to this.
  if (!neverStopped && pod?.spec.nodeName) await ensureTiedToPod(run, replica);
  if (!neverStopped && !record.onlyMoves) await ensureUnpinned(run);
  await TEMPORARY.cordon.revert(run);
  if (steeringBack && !neverStopped && pod && hasStopped(pod)) await releaseOnto(run, turn, steeringBack);
  else await ensureReleased(run, replica);

  if (!neverStopped) await eachMethod(run, replica, 'afterRestore');
  else if (record.wasServing) record.stoppedAt = undefined;
  await eachMethod(run, replica, 'afterHold');
  for (const { plan, record: swap } of swapsOf(run.operation, replica))
    await ensureHandedBack(run, swap.oldVolume, plan.claim);

  const isLost = pod?.spec.nodeName !== undefined && !isNodeReady(await readNode(run, pod.spec.nodeName));
  if (!record.wasServing || neverStopped || isLost || hadNoPod(run, replica)) return;
  const started = await unlessItTimesOut(awaitStarted(run, replica));
  await notePlacement(run, replica, started);
  if (started) noteBackUp(run, replica, started);
}
