import { SNAPSHOTS } from '../../../kube/kinds.ts';
import { readVolumesOf, refOf } from '../../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { VolumeSnapshot } from '../../../model/objects.ts';
import type { BackupPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { isUsable } from '../../../model/volume-snapshots.ts';
import { count } from '../../../model/wording.ts';
import { keptSnapshot, keptSnapshotName } from '../../../mover/spec/volume-snapshot.ts';
import { describeSnapshot } from '../../../planning/plan/cleanup.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { awaitReady, awaitUnprotected, removeSnapshots, whileServing } from './take.ts';

const readBackup = (run: Run, { claim }: BackupPlan): Promise<VolumeSnapshot | undefined> =>
  run.cluster.get(SNAPSHOTS, refOf(run, keptSnapshotName(run.operation.id, claim)));

const replicaOf = ({ operation }: Run, { claim }: BackupPlan): string =>
  operation.plan.replicas.find(({ volumes }) => volumes.some((each) => each.claim === claim))?.name ?? '';

async function ensureCreated(run: Run, plan: BackupPlan): Promise<[VolumeSnapshot, bytes: bigint]> {
  const [source] = await readVolumesOf(run, [plan.claim]);
  if (!source)
    throw new Problem('failed', `Someone has deleted the PVC ${plan.claim} or its PV.`, { id: 'claim-changed' });
  run.emit({ type: 'step', replica: replicaOf(run, plan), step: 'snapshotting', detail: 'to keep' });
  const wanted = keptSnapshot(operationOf(run), run.namespace, plan, source);
  const snapshot = await run.until(replicaOf(run, plan), async () => {
    const found = (await readBackup(run, plan)) ?? (await createTemporary(run, SNAPSHOTS, wanted));
    return found && !found.metadata.deletionTimestamp
      ? { done: found }
      : waitFor(`${wanted.metadata.name} to be deleted`);
  });
  return [snapshot, bytesOf(source.spec.capacity?.storage)];
}

/**
 * For `--snapshot-first`. Creates all snapshots before waiting for any, so that they are from nearly the same moment.
 */
export async function ensureBackups(run: Run): Promise<void> {
  const { operation } = run;
  const { backups = [] } = operation.plan;
  if (backups.length === 0 || operation.backups) return;
  const asked = await inParallel(
    backups,
    REQUESTS_AT_ONCE,
    async (plan) => [plan, ...(await ensureCreated(run, plan))] as const,
  );
  const ready: VolumeSnapshot[] = [];
  for (const [plan, snapshot, bytes] of asked) {
    const replica = replicaOf(run, plan);
    ready.push(await awaitReady(run, replica, snapshot, whileServing(bytes)));
    await awaitUnprotected(run, replica, plan.claim);
    run.emit({ type: 'step', replica, step: 'queued' });
  }
  operation.backups = ready.map(describeSnapshot);
  await run.save();
  run.emit({ type: 'note', message: `${count(ready.length, 'snapshot')} taken, and kept until cleanup` });
}

/** A snapshot that never became ready has no data, and would block the deletion of its PVC for ever. */
export async function discardUnreadyBackups(run: Run): Promise<void> {
  if (run.operation.backups) return;
  const found = await inParallel(run.operation.plan.backups ?? [], REQUESTS_AT_ONCE, (plan) => readBackup(run, plan));
  await removeSnapshots(
    run,
    found.filter((each) => each !== undefined).filter((each) => !isUsable(each)),
  );
}
