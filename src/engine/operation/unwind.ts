import { hasMoved, midTurn, recordOf } from '../../journal/progress.ts';
import { readPod } from '../../kube/read.ts';
import { isReady } from '../../model/pods.ts';
import type { Run } from '../context/run.ts';
import { endRenameOutage } from '../rename/transfer.ts';
import { rejoinOrWarn } from '../replica/steps/membership.ts';
import { noteBackUp } from '../replica/steps/start.ts';
import { eachMethod } from '../volumes/methods.ts';
import { Queue } from './queue.ts';
import { settleTemplate } from './template/replace.ts';
import { tidy } from './tidy.ts';

/** Afterwards the StatefulSet exists, and no replica is held. */
export async function restoreService(run: Run): Promise<void> {
  const { rename } = run.operation.plan;
  if (rename) return endRenameOutage(run, rename);
  await settleTemplate(run);
  await new Queue(run).endOpenTurn('abort');
  // Don't wait for a released replica: the user may be here because the application doesn't start on its new PV.
  for (const replica of midTurn(run.operation)) {
    await eachMethod(run, replica, 'afterRelease');
    const pod = await readPod(run, replica.name);
    if (isReady(pod)) noteBackUp(run, replica, pod);
  }
}

/**
 * Ends the open turn, deletes unused copies and reverts changes to nodes. Replicas that already use their new PVs stay
 * on them.
 */
export async function unwind(run: Run): Promise<void> {
  await restoreService(run);
  for (const replica of midTurn(run.operation)) await rejoinOrWarn(run, replica);
  for (const replica of run.operation.plan.replicas) {
    if (!hasMoved(recordOf(run.operation, replica))) await eachMethod(run, replica, 'discard');
  }
  await tidy(run);
  await run.save();
}
