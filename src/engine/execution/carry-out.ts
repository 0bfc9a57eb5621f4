import type { SetResult } from '../../model/outcome.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import type { EngineSession } from '../context/under-lock.ts';
import { abandon, giveUpBatch } from '../operation/abandon.ts';
import { begin } from '../operation/begin.ts';
import { cleanUp } from '../operation/cleanup.ts';
import { resume } from '../operation/resume.ts';
import { requireAsReviewed } from '../operation/reviewed.ts';
import { rollBack } from '../operation/rollback.ts';
import { salvage } from '../operation/salvage.ts';
import { carryOutRename, removeOldName } from '../rename/operation.ts';

export async function carryOut(session: EngineSession, order: WorkOrder, result: SetResult): Promise<void> {
  switch (order.to) {
    case 'begin':
      await requireAsReviewed(session, order.operation.plan, order.operation.goal);
      return begin(session, order, result);
    case 'resume':
      return resume(session, order, result);
    case 'roll-back':
      return rollBack(session, order, result);
    case 'abandon':
      return abandon(session, order, result);
    case 'salvage':
      return salvage(session, order, result);
    case 'give-up-batch':
      return giveUpBatch(session, order, result);
    case 'rename':
      return carryOutRename(session, order, result);
    case 'remove-old-name':
      return removeOldName(session, order, result);
    case 'clean-up':
      return cleanUp(session, order, result);
  }
}
