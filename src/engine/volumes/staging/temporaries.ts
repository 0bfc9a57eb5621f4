import { isApiError } from '../../../kube/cluster.ts';
import type { Kind } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../model/objects.ts';
import { Problem } from '../../../model/problem.ts';
import type { OperationRef } from '../../../mover/spec/names.ts';
import type { Run } from '../../context/run.ts';

export const operationOf = ({ operation, name, settings }: Run): OperationRef => ({
  id: operation.id,
  set: name,
  labels: settings.moverTemplate?.metadata?.labels,
});

/** Returns undefined if the object exists already. The caller then reads it on its next poll. */
export async function createTemporary<T extends KubeObject>(
  run: Run,
  kind: Kind<T>,
  object: T,
  options?: { dryRun: true },
): Promise<T | undefined> {
  try {
    return await run.cluster.create(kind, object, options);
  } catch (error) {
    if (isApiError(error, 409)) return undefined;
    if (!isApiError(error, 400, 403, 422)) throw error;
    throw new Problem(
      'failed',
      `The cluster refused the ${kind.kind} ${object.metadata.name}, which the operation needs.`,
      {
        id: 'copy-refused',
        clusterSaid: error.message,
        fix: 'Make room for it in the ResourceQuota, or allow it in the policy or role that refused it.',
      },
    );
  }
}
