import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS } from '../../kube/kinds.ts';
import { readClaim } from '../../kube/read.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { ordinalsOf, templateNamesOf, templatesOf } from '../../model/replicas.ts';
import { addedTemplates, nameOfTemplate } from '../../model/set-fields.ts';
import { claimFromTemplate } from '../../model/template-claim.ts';
import type { Run } from '../context/run.ts';

/** Creates those of a replica's PVCs that are missing, as the controller does before it creates a pod. */
export async function ensureClaims(
  run: Run,
  set: StatefulSet,
  ordinal: number,
  names: string[] = templateNamesOf(set),
): Promise<void> {
  for (const template of templatesOf(set).filter((each) => names.includes(nameOfTemplate(each)))) {
    const claim = claimFromTemplate(set, template, ordinal);
    if (await readClaim(run, claim.metadata.name)) continue;
    await run.cluster.create(CLAIMS, claim).catch((error: unknown) => {
      if (!isApiError(error, 409)) throw error;
    });
  }
}

/**
 * Creates a replica's PVCs for the volumeClaimTemplates that the operation adds. The controller may not get to that
 * replica, and a PVC that is refused must be found out before the pod stops (safety rule 12).
 */
export async function ensureAddedClaims(run: Run, set: StatefulSet, ordinal: number): Promise<void> {
  const change = run.operation.plan.template?.set;
  const added = change && ordinalsOf(set).includes(ordinal) ? addedTemplates(change).map(nameOfTemplate) : [];
  await ensureClaims(run, set, ordinal, added);
}
