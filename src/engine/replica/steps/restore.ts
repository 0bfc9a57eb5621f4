import { hasStopped } from '../../../journal/hold-state.ts';
import { swapsOf } from '../../../journal/progress.ts';
import { readNode, readPod, readSet, unlessForbidden } from '../../../kube/read.ts';
import { isNodeReady, revisionOf } from '../../../model/pods.ts';
import type { Run } from '../../context/run.ts';
import { unlessItTimesOut } from '../../context/waiting.ts';
import { ensureUnpinned } from '../../temporary/pin.ts';
import { removeSteeringPods } from '../../temporary/steering-pods.ts';
import { ensureTiedToPod } from '../../volumes/host-path.ts';
import { eachMethod } from '../../volumes/methods.ts';
import { ensureRenamed } from '../../volumes/rename.ts';
import { restoreReclaimPolicy } from '../../volumes/retain.ts';
import type { Turn } from '../turn.ts';
import { hadNoPod, replaceUnscheduled } from './hold.ts';
import { awaitLanding, orWarn, releaseDespite, stopSteering, uncordonAfterFailure } from './release.ts';
import { awaitStarted, noteBackUp, notePlacement } from './start.ts';
import { steeringPodsOf, tryCreate, UNSTEERED } from './steering.ts';
import { ensureOnOldVolumes } from './unswap.ts';

/** Starts the replica on its old PVs, and keeps the new PVs ready for another try. */
export async function returnToOldVolumes(run: Run, turn: Turn): Promise<void> {
  const { replica, record, steeringBack } = turn;
  const pod = await readPod(run, replica.name);
  const neverStopped = pod !== undefined && pod.metadata.uid === record.holdId && !pod.metadata.deletionTimestamp;
  await ensureOnOldVolumes(run, replica);
  await ensureRenamed(run, replica.ordinal);
  // A turn that was begun by an older version of this plugin has not done this yet.
  if (!neverStopped && pod?.spec.nodeName) await ensureTiedToPod(run, replica);
  const unpins = !neverStopped && !record.onlyMoves;
  const steering = steeringBack && !neverStopped && pod && hasStopped(pod) ? steeringBack : UNSTEERED;
  await releaseDespite(run, replica, [
    stopSteering(run, replica).then(() => tryCreate(run, replica, steering, steeringPodsOf(steering))),
    orWarn(run, 'undo --pin in the pod template', unpins ? ensureUnpinned(run) : Promise.resolve()),
  ]);
  await uncordonAfterFailure(run, turn, replica.from.node);
  // A pod that was created before the pin was removed keeps that node affinity, which may exclude the node of its PV.
  const set = unpins && run.operation.pin?.stage === 'unpinned' ? await readSet(run) : undefined;
  if (set) await replaceUnscheduled(run, replica, (next) => revisionOf(next) !== set.status?.updateRevision);
  await awaitLanding(run, replica, steering);
  if (steering.pods.length > 0) await removeSteeringPods(run);
  if (!neverStopped) await eachMethod(run, replica, 'afterRestore');
  else if (record.wasServing) record.stoppedAt = undefined;
  await eachMethod(run, replica, 'afterHold');
  for (const { plan, record: swap } of swapsOf(run.operation, replica))
    await restoreReclaimPolicy(run, swap.oldVolume, plan.claim);

  const nodeName = pod?.spec.nodeName;
  const isLost = nodeName && (await unlessForbidden(readNode(run, nodeName).then((node) => !isNodeReady(node))));
  if (!record.wasServing || neverStopped || isLost || hadNoPod(run, replica)) return;
  const started = await unlessItTimesOut(awaitStarted(run, replica));
  await unlessForbidden(notePlacement(run, replica, started));
  if (started) noteBackUp(run, replica, started);
}
