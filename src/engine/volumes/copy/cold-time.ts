import { recordOf, swapsOf } from '../../../journal/progress.ts';
import { readUsage } from '../../../kube/usage.ts';
import type { Claim, Pod } from '../../../model/objects.ts';
import { capacityOf } from '../../../model/replicas.ts';
import { coldCopyTime, type CopyTime } from '../../../mover/spec/copy-time.ts';
import type { Run } from '../../context/run.ts';

/** The time of a smaller copy says more about its mover's start than about the disks. */
const LEAST_TELLING_BYTES = 256 * 2 ** 20;

/** The slowest of this operation's cold copies so far. */
function measuredRate({ operation }: Run): number | undefined {
  const rates = operation.plan.replicas.flatMap((replica) => {
    const { syncSeconds } = recordOf(operation, replica);
    const cold = swapsOf(operation, replica).filter(({ plan }) => plan.action === 'copy' && !plan.warm);
    const bytes = Math.max(0, ...cold.map(({ record }) => record.verifiedBytes ?? 0));
    return syncSeconds && bytes >= LEAST_TELLING_BYTES ? bytes / syncSeconds : [];
  });
  return rates.length > 0 ? Math.min(...rates) : undefined;
}

/** By the kubelet's figure if we may have it, and else as if the volume were full. */
export async function coldTimeOf(run: Run, pod: Pod | undefined, claim: Claim): Promise<CopyTime> {
  const { usage } = await readUsage(run.cluster, pod ? [pod] : []);
  const used = usage.get(`${run.namespace}/${claim.metadata.name}`)?.usedBytes;
  return coldCopyTime(used ?? Number(capacityOf(claim)), used === undefined ? 'capacity' : 'used', measuredRate(run));
}
