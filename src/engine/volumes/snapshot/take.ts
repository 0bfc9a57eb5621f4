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
import { ErrorTimer } from '../staging/error-timer.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { SnapshotterWaker } from './wake.ts';

export interface WaitOptions {
  /** How long to tolerate errors. The snapshot controller retries by itself, and many errors are temporary. */
  troubleSeconds?: number;
  /** How long to assume that an upload is making progress, since the API reports none. */
  uploadSeconds: number;
  everyMs: number;
}

/** Longer than the 15 seconds that EBS wants between two snapshots of a disk. */
export const WHILE_DOWN: WaitOptions = { troubleSeconds: 20, uploadSeconds: 0, everyMs: 200 };

const SLOWEST_UPLOAD = 10 * 2 ** 20;

export const whileServing = (bytes: bigint): WaitOptions => ({
  uploadSeconds: Number(bytes) / SLOWEST_UPLOAD,
  everyMs: 1000,
});

const failed = (message: string, clusterSaid?: string): Problem =>
  new Problem('failed', message, {
    id: 'snapshot-failed',
    clusterSaid,
    fix: clusterSaid && 'Fix the error that the driver reports, or roll back and run the command without snapshots.',
  });

/** Throws if the snapshot has been deleted. */
export async function readAgain(run: Run, { metadata }: VolumeSnapshot): Promise<VolumeSnapshot> {
  const found = await run.cluster.get(SNAPSHOTS, metadata);
  if (found && !found.metadata.deletionTimestamp && found.metadata.uid === (metadata.uid ?? found.metadata.uid))
    return found;
  throw failed(`Someone has deleted the snapshot ${metadata.name}.`);
}

/**
 * The snapshotter clears an error only when the snapshot is ready. So once the provider has taken the snapshot, an
 * error may be from one call that failed long ago, and doesn't mean that the upload has failed.
 */
export const isFailing = ({ status }: VolumeSnapshot): boolean =>
  !status?.creationTime && status?.error !== undefined && !isOnlySlow(status.error.message ?? '');

export async function awaitReady(
  run: Run,
  replica: string,
  snapshot: VolumeSnapshot,
  pace: WaitOptions,
): Promise<VolumeSnapshot> {
  const timer = new ErrorTimer(run, pace.troubleSeconds);
  const claim = snapshot.spec.source.persistentVolumeClaimName;
  const waker = new SnapshotterWaker(run);
  const ready = await run.until<VolumeSnapshot>(
    replica,
    async () => {
      const found = await readAgain(run, snapshot);
      if (isUsable(found)) return { done: found };
      const error = found.status?.error?.message;
      if (isFailing(found) && timer.isOverFor('error')) throw failed(`The snapshot of ${claim} has failed.`, error);
      await waker.wakeIfDue(found);
      const uploading = found.status?.creationTime ? Math.min(timer.secondsOf('upload'), pace.uploadSeconds) : -1;
      const said = found.status ? error : 'No snapshot controller has acted on it.';
      return { ...waitFor(`the snapshot of ${claim}`, said), progress: Math.floor(uploading) };
    },
    pace,
  );
  await waker.removeAnnotation();
  return ready;
}

/** Always creates a new snapshot, so that it has everything that was written before this call. */
export async function takeSnapshot(
  run: Run,
  replica: string,
  plan: BackupPlan,
  pace: WaitOptions,
): Promise<VolumeSnapshot> {
  const wanted = volumeSnapshot(operationOf(run), run.namespace, plan, randomUUID());
  return awaitReady(run, replica, (await createTemporary(run, SNAPSHOTS, wanted)) ?? wanted, pace);
}

/** This operation's temporary snapshots, oldest first. Those of `--snapshot-first` are not included. */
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

/**
 * A snapshot that isn't ready, even one that is being deleted, stops the controller from removing the PVC's snapshot
 * finalizer.
 */
export function awaitUnreadyGone(run: Run, replica: string, claim: string): Promise<void> {
  return run.until(replica, async () => {
    const unready = (await run.cluster.list(SNAPSHOTS, { namespace: run.namespace })).find(
      ({ spec, status }) => spec.source.persistentVolumeClaimName === claim && !status?.readyToUse,
    );
    return unready
      ? waitFor(`the snapshot ${unready.metadata.name} to be ready or deleted`, unready.status?.error?.message)
      : DONE;
  });
}

/**
 * Waits until the PVC has no snapshot finalizer. That would block its deletion during the swap, with the replica down.
 */
export function awaitUnprotected(run: Run, replica: string, claim: string): Promise<void> {
  return run.until(replica, async () =>
    (await readClaim(run, claim))?.metadata.finalizers?.includes(SOURCE_PROTECTION)
      ? waitFor(`every snapshot of ${claim} to be ready or deleted`, `The PVC has the finalizer ${SOURCE_PROTECTION}.`)
      : DONE,
  );
}
