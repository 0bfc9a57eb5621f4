import { midTurn, recordOf } from '../journal/progress.ts';
import { bringBack } from '../replica/bring-back.ts';
import { enter, noteRebuiltVolumes } from '../replica/driver.ts';
import { discardCopies } from '../volumes/copy/give-up.ts';
import type { LiveRun } from './live-run.ts';
import { ensureTemplate } from './template/replace.ts';
import { tidy } from './tidy.ts';

/** Brings an unfinished operation to rest: no replica held, nothing temporary left. What it committed stays. */
export async function unwind(run: LiveRun): Promise<void> {
  const { operation } = run;
  if (operation.template?.stage === 'replacing') await ensureTemplate(run);
  for (const replica of midTurn(operation)) {
    await bringBack(run, replica);
    if (recordOf(operation, replica).stage === 'pending') continue;
    // It is not waited for: an application that won't start on its new volume is a reason to roll back.
    await noteRebuiltVolumes(run, replica);
    recordOf(operation, replica).unconfirmed = true;
    await enter(run, replica, 'done');
  }
  for (const replica of operation.plan.replicas) await discardCopies(run, replica);
  await tidy(run);
  await run.save();
}
