import type { StatefulSet } from '../../../model/objects.ts';
import { readOwner } from '../../../planning/inventory/owners.ts';
import { readDeployment } from '../../../planning/inventory/pausable.ts';
import type { ClaimChange } from '../../../planning/plan/owners/change.ts';
import { accepts } from '../../../planning/plan/owners/next-step.ts';
import { describeOwner, isPausedBySwitch, compareResource } from '../../../planning/plan/owners/resource.ts';
import type { Run } from '../../context/run.ts';

/**
 * Who creates the new StatefulSet. `contested`: a running operator would create it with different volumeClaimTemplates.
 */
export type Recreator = { by: 'us' } | { by: 'operator' | 'contested'; owner: string };

/**
 * Decided just before the delete, because the custom resource or the operator's pause may have changed since planning.
 */
export async function recreatorOf(run: Run, successor: StatefulSet, changes: ClaimChange[]): Promise<Recreator> {
  const owner = await readOwner(run.cluster, successor);
  if (!owner || isPausedBySwitch(owner)) return { by: 'us' };
  const deployment = await readDeployment(run.cluster, run.operation.paused?.deployment);
  if (deployment?.pauseSwitch.isOn(deployment.object)) return { by: 'us' };

  const stance = compareResource(owner, successor, changes);
  if (stance.is === 'agreed' || (stance.is === 'unknown' && accepts(run.settings, 'owner-updated'))) {
    return { by: 'operator', owner: describeOwner(owner) };
  }
  return accepts(run.settings, 'owner-active') ? { by: 'us' } : { by: 'contested', owner: describeOwner(owner) };
}
