import { cordonEvacuated, handOverEvacuated } from '../fleet/evacuation.ts';
import type { SetRef } from '../journal/lock.ts';
import type { Finding } from '../model/finding.ts';
import { abandon, giveUpBatch } from '../operation/abandon.ts';
import { begin } from '../operation/begin.ts';
import { cleanUp } from '../operation/cleanup.ts';
import { resume } from '../operation/resume.ts';
import { rollBack } from '../operation/rollback.ts';
import { salvage } from '../operation/salvage/salvage.ts';
import type { Order, Submission } from '../operation/submission.ts';
import type { SetResult } from '../plan/outcome.ts';
import type { Session } from '../run/session.ts';

function carryOut(session: Session, order: Order, result: SetResult): Promise<void> {
  switch (order.to) {
    case 'begin':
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
    case 'clean-up':
      return cleanUp(session, order, result);
  }
}

/**
 * Carries a submission out in this process. `takeUp` is told of each StatefulSet as its order begins, and gives the
 * result to keep up to date. Resolves to the findings that belong to no one of them, if there are new ones.
 */
export async function runHere(
  session: Session,
  { orders, evacuation }: Submission,
  takeUp: (set: SetRef) => SetResult,
): Promise<Finding[] | undefined> {
  if (evacuation?.isDue) await cordonEvacuated(session, evacuation);
  let isWhole = true;
  for (const order of orders) {
    session.signal.throwIfAborted();
    const result = takeUp(order.basis);
    await carryOut(session, order, result);
    session.explain = undefined;
    isWhole &&= result.outcome !== 'waiting';
  }
  return evacuation && isWhole ? handOverEvacuated(session, evacuation) : undefined;
}
