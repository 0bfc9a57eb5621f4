import { journalName } from '../../journal/names.ts';
import { swapsOf } from '../../journal/progress.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { CLAIMS, NETWORK_POLICIES, SECRETS, STATEFULSETS, VOLUMES } from '../../kube/kinds.ts';
import { readClaim, readVolumesOf, unlessForbidden } from '../../kube/read.ts';
import { namesOf } from '../../model/cluster-state.ts';
import { kubectlCommand, pluginCommand } from '../../model/command-line.ts';
import { withManagersRestored } from '../../model/field-managers.ts';
import { withoutFinalizers } from '../../model/finalizers.ts';
import { HOLD, KEPT_CLAIM, OPERATION_LABEL } from '../../model/marks.ts';
import type { SetResult } from '../../model/outcome.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { keysName, policyName } from '../../mover/spec/connection.ts';
import { CLAIM_ANNOTATION } from '../../mover/spec/names.ts';
import { readOperationLeftovers, type OperationLeftovers } from '../../planning/commands/salvage/leftovers.ts';
import { remainsToRestore } from '../../planning/commands/salvage/plan.ts';
import { reconstruct } from '../../planning/commands/salvage/reconstruct.ts';
import { REPLACE } from '../../planning/plan/owners/marks.ts';
import type { NextStep } from '../../planning/plan/owners/next-step.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { underLock, withoutLock, type EngineSession, type Locked } from '../context/under-lock.ts';
import { updateReplicaPod } from '../context/update-pod.ts';
import { ensureNotCoOwned } from '../temporary/co-owner.ts';
import { revertTemporary } from '../temporary/list.ts';
import { deleteMoverPods } from '../volumes/copy/remove.ts';
import { withoutWakeMark } from '../volumes/expand/wake.ts';
import { ensureSetAside } from '../volumes/rebind.ts';
import { restoreReclaimPolicy, ensureKept, ensureRetained } from '../volumes/retain.ts';
import { removeSnapshots } from '../volumes/snapshot/take.ts';
import { protectIfForeign } from '../volumes/staging/protect.ts';
import { withoutStamps } from '../volumes/stamps.ts';
import { Queue } from './queue.ts';
import { withRun } from './with-run.ts';

// `abandon` when the journal has no usable operation. It stores no operation either: if it dies, the labels,
// annotations and finalizers in the cluster still show what is left to do.

/**
 * Deletes movers, staging PVCs and temporary snapshots. Their PVs are kept: without a journal, nothing proves that they
 * are only copies.
 */
async function removeTemporaries(
  run: Run,
  { movers, staging, snapshots, ownClaims }: OperationLeftovers,
): Promise<void> {
  const { cluster, namespace } = run;
  await deleteMoverPods(run, movers);
  for (const claim of staging) {
    const { labels, annotations, uid, name } = claim.metadata;
    const [id = '', claimName = ''] = [labels?.[OPERATION_LABEL], annotations?.[CLAIM_ANNOTATION]];
    const volume = claim.spec.volumeName && (await cluster.get(VOLUMES, { name: claim.spec.volumeName }));
    if (volume && !volume.metadata.deletionTimestamp && !(await protectIfForeign(run, name, volume.metadata.name))) {
      await ensureRetained(run, volume.metadata.name, claimName, claim);
      await ensureKept(run, volume.metadata.name, claimName);
    }
    await cluster.remove(CLAIMS, claim.metadata, { uid });
    await run.until(undefined, async () => ((await readClaim(run, name)) ? waitFor(`${name} to be deleted`) : DONE));
    await cluster.remove(NETWORK_POLICIES, { namespace, name: policyName({ id, set: run.name }) });
  }
  await removeSnapshots(run, snapshots);
  const ids = new Set([...movers, ...staging].map(({ metadata }) => metadata.labels?.[OPERATION_LABEL] ?? ''));
  for (const id of ids) {
    for (const { metadata } of ownClaims)
      await cluster.remove(SECRETS, { namespace, name: keysName(id, metadata.name) });
  }
}

/** Runs first, so that a retry never finds two PVs reserved for the same PVC. */
async function releaseCompetingVolumes(run: Run, { volumes }: OperationLeftovers): Promise<void> {
  for (const { plan, record } of run.operation.plan.replicas.flatMap((replica) => swapsOf(run.operation, replica))) {
    const competing = volumes.filter(
      ({ metadata, spec }) =>
        metadata.name !== record.oldVolume && spec.claimRef?.name === plan.claim && !spec.claimRef.uid,
    );
    for (const { metadata } of competing) await ensureSetAside(run, metadata.name, plan.claim);
  }
}

/** Reverts the temporary changes. Resolves to the steps that the user must take, because the journal is gone. */
async function revertTemporaryChanges(
  run: Run,
  { set }: OperationLeftovers,
  { basis }: WorkOrderTo<'salvage'>,
): Promise<NextStep[]> {
  const steps = await revertTemporary(run, ['cordon', 'guard', 'pin']);
  if ((await revertTemporary(run, ['pause'])).length > 0) {
    steps.push({
      why: 'The operator stays paused. Make sure that its custom resource matches the StatefulSet, then confirm that with',
      command: pluginCommand(run.address, 'abandon', run.name, '--accept', 'owner-updated'),
    });
  }
  if (!basis.isSpoilt || !isStatefulSet(run.name) || (set && !set.metadata.deletionTimestamp)) return steps;
  const why = `The StatefulSet ${run.name} is missing. If it should exist, follow "The StatefulSet is missing" in docs/safety.md. To print the corrupt journal`;
  return [
    ...steps,
    { why, command: kubectlCommand(run.address, 'get', 'configmap', journalName(run.name), '-o', 'yaml') },
  ];
}

async function removeMarks(run: Run, remains: OperationLeftovers): Promise<void> {
  for (const { metadata } of remains.heldClaims)
    await run.update(CLAIMS, metadata, (claim) => withoutFinalizers(claim, HOLD));
  for (const { metadata } of remains.heldPods)
    await updateReplicaPod(run, metadata.name, (pod) => withoutFinalizers(pod, HOLD));
  await removeTemporaries(run, remains);
  await ensureNotCoOwned(run);
  for (const { metadata } of remains.volumes) {
    await run.update(VOLUMES, metadata, withoutStamps);
    await restoreReclaimPolicy(run, metadata.name, metadata.annotations?.[KEPT_CLAIM] ?? '');
  }
  // A PV whose reclaim policy was already restored has no owner annotation any more, so find it through its PVC.
  for (const { metadata } of (await unlessForbidden(readVolumesOf(run, namesOf(remains.ownClaims)))) ?? []) {
    await run.update(VOLUMES, metadata, withoutStamps);
  }
  for (const { metadata } of remains.pods) await updateReplicaPod(run, metadata.name, withoutStamps);
  for (const unmark of [withoutStamps, withoutWakeMark, withManagersRestored]) {
    for (const { metadata } of remains.ownClaims.filter(unmark)) await run.update(CLAIMS, metadata, unmark);
  }
}

export async function salvage(session: EngineSession, order: WorkOrderTo<'salvage'>, result: SetResult): Promise<void> {
  const { basis, isNamespaceGoing } = order;
  const settings = settingsFrom(session.given);
  async function work(locked: Locked): Promise<void> {
    const remains = await readOperationLeftovers({ ...basis, cluster: locked.cluster });
    const operation = reconstruct(basis, remainsToRestore(remains, order), settings);
    await withRun({ session, locked, settings, result }, operation, async (run) => {
      session.explainWith(undefined);
      await releaseCompetingVolumes(run, remains);
      await new Queue(run).endOpenTurn('abort');
      await removeMarks(run, { ...(await readOperationLeftovers(run)), volumes: remains.volumes });
      if (isNamespaceGoing && remains.set && isStatefulSet(run.name))
        await run.update(STATEFULSETS, remains.set.metadata, (set) => withoutFinalizers(set, REPLACE));
      result.next = await revertTemporaryChanges(run, remains, order);
      result.outcome = result.next.length > 0 ? 'waiting' : 'done';
    });
  }
  await (isNamespaceGoing ? work(withoutLock(session, basis)) : underLock(session, basis, work));
}
