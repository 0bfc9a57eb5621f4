import { swapsOf } from '../../journal/progress.ts';
import { CLAIMS } from '../../kube/kinds.ts';
import { refOf } from '../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { withManagersRestored } from '../../model/field-managers.ts';
import { volumesOf, type ReplicaPlan } from '../../model/plan.ts';
import type { Run } from '../context/run.ts';

async function restore(run: Run, names: string[]): Promise<void> {
  await inParallel(names, REQUESTS_AT_ONCE, (name) => run.update(CLAIMS, refOf(run, name), withManagersRestored));
}

/** Restores the managedFields of the PVCs that a replica's turn created. Runs after the release, to add no downtime. */
export const restoreManagersOf = (run: Run, replica: ReplicaPlan): Promise<void> =>
  restore(
    run,
    swapsOf(run.operation, replica).flatMap(({ plan, record }) =>
      record.claim.metadata.managedFields ? plan.claim : [],
    ),
  );

/** Restores the managedFields of every PVC in the plan, whichever process created or patched it. */
export async function restoreAllManagers(run: Run): Promise<void> {
  const claims = await run.cluster.list(CLAIMS, { namespace: run.namespace });
  const planned = new Set(volumesOf(run.operation.plan).map(({ claim }) => claim));
  const saved = claims.filter(withManagersRestored).map(({ metadata }) => metadata.name);
  await restore(
    run,
    saved.filter((name) => planned.has(name)),
  );
}
