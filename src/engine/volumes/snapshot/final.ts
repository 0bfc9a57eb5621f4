import { VOLUMES } from '../../../kube/kinds.ts';
import { readNode } from '../../../kube/read.ts';
import { inParallel } from '../../../model/concurrency.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { isInUseOn } from '../../../model/storage.ts';
import { canMount } from '../../../planning/plan/placement/volumes.ts';
import { DONE, waitFor, type Run } from '../../context/run.ts';
import { ensureRetained } from '../retain.ts';
import { requireNode, routeFinder } from '../staging/route.ts';
import { awaitAttachable } from './attach.ts';
import { askForGrowth } from './growth.ts';
import { discardRestored, movedSwapsOf, type MovedSwap } from './prepare.ts';
import { restoreSnapshot } from './restore.ts';
import { awaitUnprotected, takeSnapshot, WHILE_DOWN } from './take.ts';

/**
 * Data that the application never flushed reaches the disk, and so the snapshot, only when the node unmounts the
 * volume.
 */
async function awaitUnmounted(run: Run, replica: string, { plan, record }: MovedSwap, node: string): Promise<void> {
  const volume = await run.cluster.get(VOLUMES, { name: record.oldVolume });
  const probe = async (): Promise<typeof DONE> =>
    isInUseOn(await readNode(run, node), volume) ? waitFor(`${node} to unmount ${plan.claim}`) : DONE;
  await run.until(replica, probe, WHILE_DOWN);
}

/**
 * Creates the new volumes from snapshots of a replica that is held and stopped. Only a snapshot that this process took
 * is used, because any pod can write to a PVC until the PVC is deleted.
 */
export async function restoreFromFinalSnapshots(run: Run, replica: ReplicaPlan): Promise<void> {
  // Nodes and PVs are not watched, so read from the API server.
  run.needFreshReads();
  const { name } = replica;
  const swaps = movedSwapsOf(run, replica);
  const { source, target } = await routeFinder(run, replica)();
  const node = await requireNode(run, target);
  run.emit({ type: 'step', replica: name, step: 'final-snapshot' });
  const failure = new AbortController();

  async function move(together: Run, swap: MovedSwap): Promise<void> {
    const { plan, record } = swap;
    await discardRestored(together, name, swap);
    await awaitUnmounted(together, name, swap, source);
    const snapshot = await takeSnapshot(together, name, plan, WHILE_DOWN);
    run.emit({ type: 'step', replica: name, step: 'from-snapshot' });
    const { made, staging } = await restoreSnapshot(together, replica, {
      plan,
      snapshot,
      node: target,
      pace: WHILE_DOWN,
    });
    if (!canMount(node, made)) {
      throw new Problem(
        'failed',
        `The new volume for ${plan.claim} was created where node ${target} can't attach it.`,
        {
          id: 'volume-unreachable',
          fix: 'Roll back, and use a StorageClass with volumeBindingMode: WaitForFirstConsumer.',
        },
      );
    }
    // Wait for the data here, where --max-downtime and a failure can still bring the replica back on its old PV.
    if (record.restoresAfterBinding) {
      const pace = { ...WHILE_DOWN, uploadSeconds: record.restoreSeconds ?? 0 };
      await awaitAttachable(together, name, { claim: plan.claim, node, pace });
    }
    await ensureRetained(run, made.metadata.name, plan.claim, staging);
    await askForGrowth(run, plan, made.metadata.name);
    await awaitUnprotected(together, name, plan.claim);
    record.newVolume = made.metadata.name;
  }

  await inParallel(swaps, swaps.length, (swap) =>
    move(run.stoppedBy(failure.signal), swap).catch((error: unknown) => {
      failure.abort(error);
      throw error;
    }),
  );
}
