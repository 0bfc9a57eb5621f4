import { CLAIMS, VOLUMES } from '../../../kube/kinds.ts';
import type { Volume, VolumeSnapshot } from '../../../model/objects.ts';
import type { ReplicaPlan, VolumePlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { named } from '../../../model/snapshot.ts';
import { describeOverlap, describeStorage, isMadeForItsClaim } from '../../../model/storage.ts';
import { restoringClaim, stagingClaim } from '../../../mover/spec/staging-claim.ts';
import { isOtherFilesystem } from '../../../planning/plan/methods/snapshot/plan.ts';
import { waitFor, type Probe, type Run } from '../../context/run.ts';
import { bindsAtOnce, boundVolumeOf, provisioningTrouble, readEnds, type Ends } from '../staging/ends.ts';
import { Patience } from '../staging/patience.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { readAgain, type Pace } from './take.ts';

export type MovedVolume = VolumePlan & { action: 'snapshot' };

export const movedVolumesOf = (replica: ReplicaPlan): MovedVolume[] =>
  replica.volumes.filter((volume) => volume.action === 'snapshot');

export type Restored = Ends<MovedVolume> & { made: Volume };

/** The binder gives a claim any free volume of its class that fits, whatever its data source. */
async function requireRestored(run: Run, ends: Ends<MovedVolume>): Promise<Volume> {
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
      'choose a class that has no free volumes',
    );
  }
  const overlap = describeOverlap(made, all);
  if (overlap) throw unusable(overlap, 'choose another class');
  const type = made.spec.csi?.fsType;
  if (isOtherFilesystem(old, type))
    throw unusable(`it would be mounted as ${type}`, 'choose a class of the same filesystem');
  return made;
}

interface Order {
  plan: MovedVolume;
  snapshot: VolumeSnapshot;
  node: string;
  pace: Pace;
}

/** Has a volume made from a snapshot, within the node's reach, under the staging claim. There must be none yet. */
export async function restore(
  run: Run,
  replica: ReplicaPlan,
  { plan, snapshot, node, pace }: Order,
): Promise<Restored> {
  const patience = new Patience(run, pace.troubleSeconds);
  async function look(): Promise<Probe<Ends<MovedVolume>>> {
    const [{ staging, ...old }] = await Promise.all([readEnds(run, replica, plan), readAgain(run, snapshot)]);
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
    // A process that has lost the lock may have had a request on its way.
    if (staging.spec.dataSource?.name !== snapshot.metadata.name || staging.metadata.deletionTimestamp) {
      throw new Problem('failed', `Someone has replaced the claim ${staging.metadata.name}.`, { id: 'claim-changed' });
    }
    if (boundVolumeOf(staging)) return { done: { ...old, staging } };
    const progress = Math.floor(Math.min(patience.secondsOf('restore'), pace.uploadSeconds));
    return { ...waitFor(waiting, await provisioningTrouble(run, { ...old, staging }, patience)), progress };
  }
  const ends = await run.until(replica.name, look, pace);
  return { ...ends, made: await requireRestored(run, ends) };
}
