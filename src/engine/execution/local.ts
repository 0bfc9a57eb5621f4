import type { SetRef } from '../../journal/lock.ts';
import type { Finding } from '../../model/finding.ts';
import type { SetResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import type { Session } from '../../planning/session.ts';
import type { Submission, WorkOrder } from '../../planning/submission.ts';
import { WatchdogLauncher, type WatchdogOptions } from '../watchdog/launch.ts';
import { newActor, type Actor } from './actor.ts';
import { carryOut } from './carry-out.ts';
import { cordonEvacuated, handOverEvacuated } from './evacuation.ts';
import { withNextFirst } from './next-order.ts';
import { withTrail } from './trail.ts';

/**
 * Executes a submission in this process. `resultFor` is called as work on each StatefulSet starts, and returns the
 * result to update. Resolves to new findings about the whole run, if there are any.
 */
export async function runHere(
  session: Session,
  { command, orders, evacuation }: Submission,
  resultFor: (set: SetRef) => SetResult,
  options: Omit<WatchdogOptions, 'avoid'>,
): Promise<Finding[] | undefined> {
  if (evacuation?.isDue) await cordonEvacuated(session, evacuation);
  let isComplete = true;
  let actor: Actor | undefined;
  for (let left = orders; left.length > 0;) {
    const [order, ...later] = (await withNextFirst(session, left, (each) => each)) as [WorkOrder, ...WorkOrder[]];
    left = later;
    session.signal.throwIfAborted();
    const result = resultFor(order.basis);
    actor ??= await newActor(session.cluster, command);
    const watchdog = new WatchdogLauncher(session, order, { ...options, avoid: evacuation?.nodes ?? [] });
    const explainWith: Session['explainWith'] = (explain) =>
      session.explainWith(explain && ((problem) => watchdog.explain(explain(problem))));
    try {
      await withTrail({ ...session, watchdog, explainWith }, { actor, operationId: order.operationId, result }, (own) =>
        carryOut(own, order, result),
      );
    } catch (error) {
      throw error instanceof Problem ? watchdog.explain(error) : error;
    } finally {
      await watchdog.close();
    }
    session.explainWith(undefined);
    isComplete &&= result.outcome !== 'waiting';
  }
  return evacuation && isComplete ? handOverEvacuated(session, evacuation) : undefined;
}
