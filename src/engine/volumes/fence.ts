import type { Swap } from '../../journal/progress.ts';
import type { Claim } from '../../model/objects.ts';
import { getsFreshVolume, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { foreignFinalizersOf } from '../../planning/plan/checks/claims.ts';
import { TurnAborted } from '../context/errors.ts';
import type { Run } from '../context/run.ts';
import { hasGrown } from './growth.ts';
import { deletePvcKeepingVolume } from './rebind.ts';

/**
 * Aborts the turn if the PVC got a finalizer or was expanded since the eviction. The replica then runs again while that
 * is dealt with.
 */
function requireUnchanged(run: Run, { name }: ReplicaPlan, plan: VolumePlan, claim: Claim): void {
  const [finalizer] = run.settings.accept.includes('claim-finalizer') ? [] : foreignFinalizersOf(claim);
  if (finalizer)
    throw new TurnAborted(
      `The PVC ${plan.claim} got the finalizer ${finalizer} while ${name} was down, so the run will try this replica again.`,
    );
  if (getsFreshVolume(plan) && hasGrown(claim, plan))
    throw new TurnAborted(
      `Someone has expanded the PVC ${plan.claim} while ${name} was down, so the run will try this replica again.`,
    );
}

/** Deletes an old PVC and keeps its PV, so that no pod can start on it. */
export const ensureFenced = (run: Run, replica: ReplicaPlan, { plan, record }: Swap): Promise<void> =>
  deletePvcKeepingVolume(run, record.claim, plan.claim, (claim) => requireUnchanged(run, replica, plan, claim));
