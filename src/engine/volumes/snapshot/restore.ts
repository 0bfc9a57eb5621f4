import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import { lastWarningOn } from '../../../kube/read.ts';
import { named } from '../../../model/cluster-state.ts';
import type { Volume, VolumeSnapshot } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { SELECTED_NODE } from '../../../model/replicas.ts';
import { describeOverlap, describeStorage, isMadeForItsClaim } from '../../../model/storage.ts';
import { restoringClaim, stagingClaim } from '../../../mover/spec/staging-claim.ts';
import { isOtherFilesystem } from '../../../planning/plan/methods/snapshot/plan.ts';
import { waitFor, type WaitResult, type Run } from '../../context/run.ts';
import {
  bindsAtOnce,
  boundVolumeOf,
  provisioningWarning,
  readEndpoints,
  type CopyEndpoints,
} from '../staging/endpoints.ts';
import { ErrorTimer } from '../staging/error-timer.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { readAgain, type WaitOptions } from './take.ts';

export type MovedVolume = VolumePlan & { action: 'snapshot' };

export const movedVolumesOf = (replica: ReplicaPlan): MovedVolume[] =>
  replica.volumes.filter((volume) => volume.action === 'snapshot');

export type Restored = CopyEndpoints<MovedVolume> & { made: Volume };

/** Kubernetes binds a PVC to any Available PV of its StorageClass that fits, ignoring the PVC's dataSource. */
async function requireRestored(run: Run, ends: CopyEndpoints<MovedVolume>): Promise<Volume> {
  const all = await run.cluster.list(VOLUMES);
  const [made, old] = [named(all, boundVolumeOf(ends.staging)), named(all, ends.swap.oldVolume)];
  const unusable = (why: string, fix: string): Problem =>
    new Problem('failed', `The new volume for ${ends.volume.claim} can't be used: ${why}.`, {
      id: 'restore-unusable',
      fix: `Roll back, and ${fix}, or use --strategy copy.`,
    });
  if (!made || made.metadata.deletionTimestamp) throw unusable('someone has deleted it', 'start again');
  const isOfDriver = made.spec.csi !== undefined && made.spec.csi.driver === old?.spec.csi?.driver;
  if (!isOfDriver || !isMadeForItsClaim(made) || made.spec.claimRef?.uid !== ends.staging.metadata.uid) {
    throw unusable(
      `${describeStorage(made)} was not made from its snapshot`,
      'choose a StorageClass that has no Available PVs',
    );
  }
  const overlap = describeOverlap(made, all);
  if (overlap) throw unusable(overlap, 'choose another StorageClass');
  const type = made.spec.csi?.fsType;
  if (isOtherFilesystem(old, type))
    throw unusable(`it would be mounted as ${type}`, 'choose a StorageClass with the same filesystem');
  return made;
}

/** The pause before the provisioner is asked again. It has no back-off of its own in that case. */
const RESELECT_SECONDS = 2;

interface RestoreRequest {
  plan: MovedVolume;
  snapshot: VolumeSnapshot;
  node: string;
  pace: WaitOptions;
}

/**
 * Creates the staging PVC from a snapshot, where the node can attach its volume. The staging PVC must not exist yet.
 */
export async function restoreSnapshot(
  run: Run,
  replica: ReplicaPlan,
  { plan, snapshot, node, pace }: RestoreRequest,
): Promise<Restored> {
  const timer = new ErrorTimer(run, pace.troubleSeconds);
  let reselections = 0;
  /** The warning after which we last selected the node again. It says nothing about the provisioner's next try. */
  let answered: string | undefined;

  /**
   * After `ResourceExhausted`, the provisioner removes the selected node and waits for the scheduler to choose again. No
   * pod uses this PVC, so that is up to us.
   */
  async function whyUnbound(ends: CopyEndpoints<MovedVolume>): Promise<string | undefined> {
    const { staging } = ends;
    const isUnselected = !staging.metadata.annotations?.[SELECTED_NODE] && !(await bindsAtOnce(run, staging));
    if (!isUnselected && answered && answered === (await lastWarningOn(run.cluster, staging))) return undefined;
    const warning = await provisioningWarning(run, ends, timer);
    if (isUnselected && timer.secondsOf(`unselected ${reselections}`) >= RESELECT_SECONDS) {
      await run.update(CLAIMS, staging.metadata, ({ metadata }) =>
        metadata.uid === staging.metadata.uid ? { metadata: { annotations: { [SELECTED_NODE]: node } } } : undefined,
      );
      [answered, reselections] = [warning, reselections + 1];
    }
    return warning;
  }
  async function look(): Promise<WaitResult<CopyEndpoints<MovedVolume>>> {
    const [{ staging, ...old }] = await Promise.all([readEndpoints(run, replica, plan), readAgain(run, snapshot)]);
    const waiting = `a new volume for ${plan.claim}`;
    if (!staging) {
      // The disk may have been grown since the plan, and rounded up by its provider.
      const { restoreSize = '0' } = snapshot.status ?? {};
      const size = bytesOf(restoreSize) > bytesOf(plan.to.size) ? restoreSize : plan.to.size;
      const empty = stagingClaim(operationOf(run), old.claim, { ...plan.to, size });
      const selected = (await bindsAtOnce(run, empty)) ? undefined : node;
      await createTemporary(run, CLAIMS, restoringClaim(empty, snapshot.metadata.name, selected));
      return waitFor(waiting);
    }
    // A process that has lost the lock may still have had a create request in flight.
    if (staging.spec.dataSource?.name !== snapshot.metadata.name || staging.metadata.deletionTimestamp) {
      throw new Problem('failed', `Someone has replaced the staging PVC ${staging.metadata.name}.`, {
        id: 'claim-changed',
      });
    }
    if (boundVolumeOf(staging)) return { done: { ...old, staging } };
    const progress = Math.floor(Math.min(timer.secondsOf('restore'), pace.uploadSeconds));
    return { ...waitFor(waiting, await whyUnbound({ ...old, staging })), progress };
  }
  const ends = await run.until(replica.name, look, pace);
  return { ...ends, made: await requireRestored(run, ends) };
}
