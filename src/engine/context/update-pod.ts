import { isApiError } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import type { Pod } from '../../model/objects.ts';
import type { Run } from './run.ts';

/**
 * `run.update` for a replica's pod. If the patch is forbidden, it changes only the finalizers, since our annotations
 * are optional. OpenShift checks a pod against its SecurityContextConstraints again when an annotation changes, and may
 * refuse. It never checks a change of finalizers.
 */
export async function updateReplicaPod(
  run: Run,
  name: string,
  change: (pod: Pod) => object | undefined,
): Promise<Pod | undefined> {
  const ref = { namespace: run.namespace, name };
  try {
    return await run.update(PODS, ref, change);
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    return run.update(PODS, ref, (pod) => {
      const { finalizers } = (change(pod) as Partial<Pod> | undefined)?.metadata ?? {};
      return finalizers && { metadata: { finalizers } };
    });
  }
}
