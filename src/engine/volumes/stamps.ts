import type { Swap } from '../../journal/progress.ts';
import { CLAIMS, PODS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { EPOCH, NUDGE } from '../../model/marks.ts';
import type { KubeObject, ObjectRef } from '../../model/objects.ts';
import { hasWork } from '../../model/plan.ts';
import { isPodOf } from '../../model/workload.ts';
import { verifyJournalVolumes } from '../../planning/commands/verify-journal.ts';
import type { Run } from '../context/run.ts';
import { updateReplicaPod } from '../context/update-pod.ts';
import { growingOf } from './expand/request.ts';
import { withoutWakeMark } from './expand/wake.ts';

async function patchAll(run: Run, change: (object: KubeObject) => object | undefined): Promise<void> {
  const replicas = run.operation.plan.replicas.filter(hasWork);

  const claimNames = new Set(replicas.flatMap(({ volumes }) => volumes.map(({ claim }) => claim)));
  const [pods, claims, volumes] = await Promise.all([
    run.cluster.list(PODS, { namespace: run.namespace }),
    run.cluster.list(CLAIMS, { namespace: run.namespace }),
    verifyJournalVolumes(run),
  ]);
  const due = (kind: Kind, objects: KubeObject[]): [Kind, ObjectRef][] =>
    objects.filter(change).map(({ metadata }) => [kind, metadata]);
  const targets = [
    ...due(
      PODS,
      pods.filter((pod) => replicas.some(({ name }) => isPodOf(name, pod))),
    ),
    ...due(
      CLAIMS,
      claims.filter(({ metadata }) => claimNames.has(metadata.name)),
    ),
    ...due(VOLUMES, volumes),
  ];
  await inParallel(targets, REQUESTS_AT_ONCE, ([kind, ref]) =>
    kind === PODS ? updateReplicaPod(run, ref.name, change) : run.update(kind, ref, change),
  );
}

/**
 * Annotates every object that the lock's former holder may be about to write. Its writes carry the resourceVersion that
 * it read, so they now fail, and when it reads the object again it sees that another process has the lock.
 */
export const stampEpoch = (run: Run, epoch: number): Promise<void> =>
  patchAll(run, ({ metadata }) =>
    metadata.annotations?.[EPOCH] === String(epoch)
      ? undefined
      : { metadata: { annotations: { [EPOCH]: String(epoch) } } },
  );

export const withoutStamps = ({ metadata: { annotations = {} } }: KubeObject): object | undefined =>
  EPOCH in annotations || NUDGE in annotations
    ? { metadata: { annotations: { [EPOCH]: null, [NUDGE]: null } } }
    : undefined;

/**
 * Removes our annotations first, since the final cleanup covers only the PVs in the journal. The caller saves the
 * journal.
 */
export async function forgetNewVolume(run: Run, record: Swap['record']): Promise<void> {
  if (record.newVolume) await run.update(VOLUMES, { name: record.newVolume }, withoutStamps);
  record.newVolume = undefined;
}

export async function removeStamps(run: Run): Promise<void> {
  await patchAll(run, withoutStamps);
  if (run.operation.plan.replicas.some((replica) => growingOf(replica).length > 0))
    await patchAll(run, withoutWakeMark);
}
