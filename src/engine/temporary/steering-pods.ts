import { isApiError } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { ROLE_LABEL, SET_LABEL } from '../../model/marks.ts';
import type { Pod } from '../../model/objects.ts';
import { storedName } from '../../model/workload.ts';
import { STEERING_ROLE } from '../../mover/spec/steering-pod.ts';
import type { Run } from '../context/run.ts';

export async function createSteeringPods({ cluster }: Run, pods: Pod[]): Promise<void> {
  await inParallel(pods, REQUESTS_AT_ONCE, (pod) =>
    cluster.create(PODS, pod).catch((error: unknown) => {
      if (!isApiError(error, 409) || error.reason !== 'AlreadyExists') throw error;
    }),
  );
}

/**
 * Deletes this StatefulSet's steering pods, whichever process created them. They expire by themselves, so a refusal is
 * not an error.
 */
export async function removeSteeringPods(run: Run): Promise<Pod[]> {
  const { cluster, namespace, name } = run;
  const labelSelector = `${SET_LABEL}=${storedName(name)},${ROLE_LABEL}=${STEERING_ROLE}`;
  try {
    const pods = await cluster.list(PODS, { namespace, labelSelector });
    await inParallel(pods, REQUESTS_AT_ONCE, ({ metadata }) =>
      cluster.remove(PODS, metadata, { uid: metadata.uid, gracePeriodSeconds: 0 }),
    );
    return pods;
  } catch (error) {
    if (!isApiError(error)) throw error;
    run.emit({
      type: 'note',
      message: `could not delete the steering pods, which expire by themselves: ${error.message}`,
    });
    return [];
  }
}
