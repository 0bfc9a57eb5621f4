import { swapsOf, type Swap } from '../../../journal/progress.ts';
import { STORAGE_CLASSES, NODES } from '../../../kube/kinds.ts';
import { inParallel } from '../../../model/concurrency.ts';
import type { Volume, VolumeSnapshot } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { snapshotTime, type CopyTime } from '../../../mover/spec/copy-time.ts';
import { canMount } from '../../../planning/plan/placement/volumes.ts';
import type { Run } from '../../context/run.ts';
import type { PrepareDepth } from '../method.ts';
import { discardStaged } from '../staging/discard.ts';
import { ensureReachable, requireNode, routeFinder } from '../staging/route.ts';
import { awaitAttachable, isOldVolumeAttached, removeAttachingPod } from './attach.ts';
import { restoreSnapshot, type MovedVolume } from './restore.ts';
import {
  awaitReady,
  awaitUnprotected,
  awaitUnreadyGone,
  isFailing,
  ownSnapshots,
  removeSnapshots,
  takeSnapshot,
  whileServing,
} from './take.ts';

/** A first snapshot that took longer than this was a full one, so its time doesn't predict an incremental one. */
const QUICK_SECONDS = 5;
/** A snapshot younger than this is reused, because providers limit how often a disk may be snapshotted. */
const FRESH_MS = 60_000;

export type MovedSwap = Swap & { plan: MovedVolume };

export const movedSwapsOf = (run: Run, replica: ReplicaPlan): MovedSwap[] =>
  swapsOf(run.operation, replica).filter((swap): swap is MovedSwap => swap.plan.action === 'snapshot');

export async function discardRestored(run: Run, replica: string, swap: MovedSwap): Promise<void> {
  await removeAttachingPod(run, swap.plan.claim);
  await discardStaged(run, replica, swap);
}

async function timed<T>(work: Promise<T>): Promise<[result: T, seconds: number]> {
  const began = performance.now();
  return [await work, (performance.now() - began) / 1000];
}

/** Leaves one ready snapshot, so that the final one is incremental, and measures how long an incremental one takes. */
async function ensureWarm(
  run: Run,
  replica: string,
  { plan, record }: MovedSwap,
  depth: PrepareDepth,
): Promise<VolumeSnapshot> {
  const pace = whileServing(bytesOf(plan.from.size));
  const take = (): Promise<[VolumeSnapshot, number]> => timed(takeSnapshot(run, replica, plan, pace));
  const earlier = (await ownSnapshots(run, plan.claim)).findLast((each) => !isFailing(each));
  let latest = earlier && (await awaitReady(run, replica, earlier, pace));
  const freshMs = FRESH_MS + 1000 * (record.snapshotSeconds ?? 0);
  const isStale = depth === 'now' && Date.now() - Date.parse(latest?.metadata.creationTimestamp ?? '') > freshMs;
  if (!latest || isStale || record.snapshotSeconds === undefined) {
    const first = await take();
    [latest, record.snapshotSeconds] = !latest && first[1] > QUICK_SECONDS ? await take() : first;
  }
  const { name } = latest.metadata;
  await removeSnapshots(
    run,
    (await ownSnapshots(run, plan.claim)).filter(({ metadata }) => metadata.name !== name),
  );
  return latest;
}

/**
 * Refuses a StorageClass with Immediate binding if it could create the real volume in another zone than the trial
 * volume.
 */
async function requirePredictableZone(run: Run, { plan }: MovedSwap, made: Volume): Promise<void> {
  const itsClass = await run.cluster.get(STORAGE_CLASSES, { name: plan.to.storageClass ?? '' });
  const [only, ...others] = itsClass?.allowedTopologies ?? [];
  const isPinned = others.length === 0 && only?.matchLabelExpressions?.every(({ values }) => values.length === 1);
  if (itsClass?.volumeBindingMode !== 'Immediate' || isPinned) return;
  if ((await run.cluster.list(NODES)).every((node) => canMount(node, made))) return;
  throw new Problem(
    'failed',
    `StorageClass ${plan.to.storageClass} has volumeBindingMode: Immediate, so a restored volume may be created where its replica can't run.`,
    {
      id: 'volume-unreachable',
      fix: 'Roll back, and use a StorageClass with volumeBindingMode: WaitForFirstConsumer, or --strategy copy.',
    },
  );
}

/**
 * Restores each snapshot as a trial, attaches the volume and deletes it, so that errors show before the replica is stopped.
 */
async function rehearse(run: Run, replica: ReplicaPlan, warm: Map<MovedSwap, VolumeSnapshot>): Promise<void> {
  const route = await routeFinder(run, replica)();
  run.emit({ type: 'step', replica: replica.name, step: 'provisioning', detail: 'trying a restore' });
  const trials = await inParallel(
    [...warm],
    warm.size,
    async ([swap, snapshot]): Promise<[MovedSwap, Volume, number]> => {
      const { plan } = swap;
      const order = { plan, snapshot, node: route.target, pace: whileServing(bytesOf(plan.from.size)) };
      const [{ made }, seconds] = await timed(restoreSnapshot(run, replica, order));
      return [swap, made, seconds];
    },
  );
  for (const [swap, made] of trials) await requirePredictableZone(run, swap, made);
  await ensureReachable(
    run,
    replica,
    route,
    trials.map(([, made]) => made),
  );
  const node = await requireNode(run, replica.to?.node ?? route.target);
  await inParallel(trials, trials.length, async ([swap, , seconds]) => {
    const { plan, record } = swap;
    const request = { claim: plan.claim, node, pace: whileServing(bytesOf(plan.from.size)) };
    const [isLate, attachSeconds] = (await isOldVolumeAttached(run, replica.name, plan.claim))
      ? await timed(awaitAttachable(run, replica.name, request))
      : [false, 0];
    await discardRestored(run, replica.name, swap);
    record.restoresAfterBinding = isLate || undefined;
    record.restoreSeconds = seconds + (isLate ? attachSeconds : 0);
  });
}

export async function ensureSnapshottedAhead(
  run: Run,
  replica: ReplicaPlan,
  depth: PrepareDepth,
): Promise<CopyTime | undefined> {
  const swaps = movedSwapsOf(run, replica);
  if (depth !== 'begun') {
    run.emit({ type: 'step', replica: replica.name, step: 'snapshotting' });
    for (const swap of swaps) await discardRestored(run, replica.name, swap);
    const warm = await inParallel(
      swaps,
      swaps.length,
      async (swap) => [swap, await ensureWarm(run, replica.name, swap, depth)] as const,
    );
    if (swaps.some(({ record }) => record.restoreSeconds === undefined)) await rehearse(run, replica, new Map(warm));
    for (const { plan } of swaps) {
      await awaitUnreadyGone(run, replica.name, plan.claim);
      await awaitUnprotected(run, replica.name, plan.claim);
    }
    await run.save();
  }
  run.emit({ type: 'step', replica: replica.name, step: 'prepared' });
  return snapshotTime(
    Math.max(...swaps.map(({ record }) => (record.snapshotSeconds ?? 0) + (record.restoreSeconds ?? 0))),
  );
}
