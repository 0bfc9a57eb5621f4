import { randomUUID } from 'node:crypto';
import { SNAPSHOTS } from '../../../kube/kinds.ts';
import { readClaim } from '../../../kube/read.ts';
import { isOnlySlow } from '../../../model/driver-errors.ts';
import { OPERATION_LABEL } from '../../../model/marks.ts';
import type { VolumeSnapshot } from '../../../model/objects.ts';
import type { BackupPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { isUsable, SOURCE_PROTECTION } from '../../../model/volume-snapshots.ts';
import { CLAIM_ANNOTATION } from '../../../mover/spec/names.ts';
import { volumeSnapshot } from '../../../mover/spec/volume-snapshot.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { Patience } from '../staging/patience.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';

export interface Pace {
  /** For how long errors may last. The controller tries again by itself, and many of them pass. */
  troubleSeconds?: number;
  /** For how long an upload counts as progress, though nothing shows any. */
  uploadSeconds: number;
  everyMs: number;
}

/** Longer than the 15 seconds that EBS wants between two snapshots of a disk. */
export const WHILE_DOWN: Pace = { troubleSeconds: 20, uploadSeconds: 0, everyMs: 200 };

const SLOWEST_UPLOAD = 10 * 2 ** 20;

export const whileServing = (bytes: bigint): Pace => ({ uploadSeconds: Number(bytes) / SLOWEST_UPLOAD, everyMs: 1000 });

const failed = (message: string, clusterSaid?: string): Problem =>
  new Problem('failed', message, {
    id: 'snapshot-failed',
    clusterSaid,
    fix: clusterSaid && 'Mend what the driver names, or roll back and do without snapshots.',
  });

/** Throws if it has gone. */
export async function readAgain(run: Run, { metadata }: VolumeSnapshot): Promise<VolumeSnapshot> {
  const found = await run.cluster.get(SNAPSHOTS, metadata);
  if (found && !found.metadata.deletionTimestamp && found.metadata.uid === (metadata.uid ?? found.metadata.uid))
    return found;
  throw failed(`Someone has deleted the snapshot ${metadata.name}.`);
}

export function awaitReady(run: Run, replica: string, snapshot: VolumeSnapshot, pace: Pace): Promise<VolumeSnapshot> {
  const patience = new Patience(run, pace.troubleSeconds);
  const claim = snapshot.spec.source.persistentVolumeClaimName;
  return run.until<VolumeSnapshot>(
    replica,
    async () => {
      const found = await readAgain(run, snapshot);
      if (isUsable(found)) return { done: found };
      const error = found.status?.error?.message;
      if (error && !isOnlySlow(error) && patience.isOverFor('error'))
        throw failed(`The snapshot of ${claim} has failed.`, error);
      const uploading = found.status?.creationTime ? Math.min(patience.secondsOf('upload'), pace.uploadSeconds) : -1;
      const said = found.status ? error : 'No snapshot controller has taken it up.';
      return { ...waitFor(`the snapshot of ${claim}`, said), progress: Math.floor(uploading) };
    },
    pace,
  );
}

/** A new snapshot, which can show nothing older than this call. */
export async function takeSnapshot(run: Run, replica: string, plan: BackupPlan, pace: Pace): Promise<VolumeSnapshot> {
  const wanted = volumeSnapshot(operationOf(run), run.namespace, plan, randomUUID());
  return awaitReady(run, replica, (await createTemporary(run, SNAPSHOTS, wanted)) ?? wanted, pace);
}

/** This operation's, the oldest first. Those that it keeps are not among them. */
export async function ownSnapshots(run: Run, claim?: string): Promise<VolumeSnapshot[]> {
  const labelSelector = `${OPERATION_LABEL}=${run.operation.id}`;
  return (await run.cluster.list(SNAPSHOTS, { namespace: run.namespace, labelSelector }))
    .filter(
      ({ metadata }) => !metadata.deletionTimestamp && (!claim || metadata.annotations?.[CLAIM_ANNOTATION] === claim),
    )
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''));
}

export async function removeSnapshots(run: Run, snapshots: VolumeSnapshot[]): Promise<void> {
  for (const { metadata } of snapshots) await run.cluster.remove(SNAPSHOTS, metadata, { uid: metadata.uid });
}

/** One that failed or was given up, even while it is being deleted, keeps the next one's finalizer on the claim. */
export function awaitUnreadyGone(run: Run, replica: string, claim: string): Promise<void> {
  return run.until(replica, async () => {
    const unready = (await run.cluster.list(SNAPSHOTS, { namespace: run.namespace })).find(
      ({ spec, status }) => spec.source.persistentVolumeClaimName === claim && !status?.readyToUse,
    );
    return unready
      ? waitFor(`the snapshot ${unready.metadata.name} to be ready or gone`, unready.status?.error?.message)
      : DONE;
  });
}

/** Until then the claim can't be deleted, and a swap would keep its replica down. */
export function awaitUnprotected(run: Run, replica: string, claim: string): Promise<void> {
  return run.until(replica, async () =>
    (await readClaim(run, claim))?.metadata.finalizers?.includes(SOURCE_PROTECTION)
      ? waitFor(`every snapshot of ${claim} to be ready or gone`, `It has the finalizer ${SOURCE_PROTECTION}.`)
      : DONE,
  );
}
