import type { SetRef } from '../../journal/lock.ts';
import type { Finding } from '../../model/finding.ts';
import type { SetResult } from '../../model/outcome.ts';
import { Problem } from '../../model/problem.ts';
import type { Session } from '../../planning/session.ts';
import type { Submission } from '../../planning/submission.ts';
import { WatchdogLauncher, type WatchdogOptions } from '../watchdog/launch.ts';
import { newActor, type Actor } from './actor.ts';
import { carryOut } from './carry-out.ts';
import { cordonEvacuated, handOverEvacuated } from './evacuation.ts';
import { withTrail } from './trail.ts';

/**
 * Carries a submission out in this process. `takeUp` is told of each StatefulSet as its order begins, and gives the
 * result to keep up to date. Resolves to the findings that belong to no one of them, if there are new ones.
 */
export async function runHere(
  session: Session,
  { command, orders, evacuation }: Submission,
  takeUp: (set: SetRef) => SetResult,
  options: Omit<WatchdogOptions, 'avoid'>,
): Promise<Finding[] | undefined> {
  if (evacuation?.isDue) await cordonEvacuated(session, evacuation);
  let isWhole = true;
  let actor: Actor | undefined;
  for (const order of orders) {
    session.signal.throwIfAborted();
    const result = takeUp(order.basis);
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
    isWhole &&= result.outcome !== 'waiting';
  }
  return evacuation && isWhole ? handOverEvacuated(session, evacuation) : undefined;
}
