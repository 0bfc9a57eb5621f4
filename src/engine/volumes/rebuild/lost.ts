import { swapsOf } from '../../../journal/progress.ts';
import { NODES, VOLUMES } from '../../../kube/kinds.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { isLost } from '../../../planning/plan/placement/volumes.ts';
import type { Run } from '../../context/run.ts';

/** A node that seemed lost may register again, and its disk may have writes that no other replica has. */
export async function requireStillLost(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    if (plan.action !== 'rebuild' || !plan.lost) continue;
    const [volume, nodes] = await Promise.all([
      run.cluster.get(VOLUMES, { name: record.oldVolume }),
      run.cluster.list(NODES),
    ]);
    if (!volume || isLost(volume, nodes)) continue;
    throw new Problem(
      'failed',
      `The node with the disk of ${plan.claim} is back, so ${replica.name} is not given an empty volume.`,
      {
        id: 'disk-found',
        fix: `Abandon this operation:\n${pluginCommand(run.address, 'abandon', run.name)}`,
      },
    );
  }
}
