import { foundEmptyIn, recordOf } from '../../../journal/progress.ts';
import { isApiError } from '../../../kube/cluster.ts';
import { CLAIMS, PODS, VOLUMES } from '../../../kube/kinds.ts';
import { readClaim, refOf } from '../../../kube/read.ts';
import { expansionOf } from '../../../model/expansion.ts';
import { NUDGE } from '../../../model/marks.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { stagingClaimName } from '../../../mover/spec/staging-claim.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { protectIfForeign } from '../staging/protect.ts';

const PATIENCE_MS = 60_000;

/** At the swap, a PVC that requests more than its PV's capacity would never bind. */
async function dropIfTooSmall(run: Run, name: string, { to }: VolumePlan): Promise<void> {
  const claim = await readClaim(run, name);
  const volume = claim?.spec.volumeName ? await run.cluster.get(VOLUMES, { name: claim.spec.volumeName }) : undefined;
  if (!claim || !volume || bytesOf(volume.spec.capacity?.storage) >= bytesOf(to.size)) return;
  await protectIfForeign(run, name, volume.metadata.name, volume.metadata.name);
  await run.cluster.remove(CLAIMS, claim.metadata, { uid: claim.metadata.uid });
}

/** Tries to grow a prepared copy in place, to avoid copying again. If it stays too small, it is created again. */
export async function growStaging(run: Run, replica: ReplicaPlan, volume: VolumePlan): Promise<void> {
  const name = stagingClaimName(run.operation.id, volume.claim);
  const swap = recordOf(run.operation, replica).swaps[volume.claim];
  const ours = swap && foundEmptyIn(swap);
  if (!ours || (await readClaim(run, name))?.spec.volumeName !== ours) return;
  try {
    await run.update(CLAIMS, refOf(run, name), () => ({
      spec: { resources: { requests: { storage: volume.to.size } } },
    }));
  } catch (error) {
    if (isApiError(error, 403, 422)) return;
    throw error;
  }
  const giveUpAt = performance.now() + Math.min(PATIENCE_MS, run.settings.timeoutSeconds * 500);
  let nudged = false;
  await run.until(replica.name, async () => {
    const claim = await readClaim(run, name);
    const { state, message } = claim ? expansionOf(claim) : { state: 'done', message: undefined };
    if (['done', 'rejected', 'needs-detach'].includes(state) || performance.now() > giveUpAt) return DONE;
    if (state === 'node' && !nudged) {
      const movers = (await run.cluster.list(PODS, { namespace: run.namespace })).filter((pod) =>
        claimNamesOf(pod).includes(name),
      );
      if (movers.length === 0) return DONE;
      for (const { metadata } of movers) {
        await run.update(PODS, metadata, () => ({ metadata: { annotations: { [NUDGE]: String(Date.now()) } } }));
      }
      nudged = true;
    }
    return waitFor('the new volume to grow', message);
  });
  await dropIfTooSmall(run, name, volume);
}
