import { hasStopped, holdAmong, podsAtTurn } from '../../../journal/hold-state.ts';
import { isFenced } from '../../../journal/phase.ts';
import { claimForJournal, recordOf, swapsOf, type Swap } from '../../../journal/progress.ts';
import { PODS, VOLUMES } from '../../../kube/kinds.ts';
import {
  readClaim,
  readNode,
  readPods,
  readPodsAround,
  readPodsOfReplica,
  readSet,
  requireSet,
} from '../../../kube/read.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import { selectedNodeOf } from '../../../model/drivers.ts';
import type { Claim, Pod } from '../../../model/objects.ts';
import { rebuilds, replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { isNodeReady, isReady } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { kindOf } from '../../../model/workload.ts';
import { newClaimFor } from '../../../planning/preflight/rehearsal/swap-requests.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../../context/run.ts';
import { ensureFenced } from '../../volumes/fence.ts';
import { METHODS } from '../../volumes/methods.ts';
import { ensureBound, ensureClaimHeld, type RebindRequest } from '../../volumes/rebind.ts';
import { ensureRetained } from '../../volumes/retain.ts';
import { mayStop } from '../safety.ts';
import { ensureBlocked, isDeployment } from './deployment.ts';
import { ensureEvicted, holdLost } from './hold.ts';
import { obstacleTo, otherPodOnClaims, unreadyPeers } from './peers.ts';

/** Records the current state of each PVC that is to be replaced. The caller saves the journal. */
export async function recordClaims(run: Run, replica: ReplicaPlan): Promise<void> {
  const { swaps } = recordOf(run.operation, replica);
  for (const plan of replica.volumes.filter(replacesVolume)) {
    const claim = await readClaim(run, plan.claim);
    const oldVolume = claim?.spec.volumeName;
    const known = swaps[plan.claim];
    if (!claim || !oldVolume || claim.metadata.deletionTimestamp || (known && known.oldVolume !== oldVolume)) {
      throw new Problem('failed', `Someone has deleted or replaced the PVC ${plan.claim} since this was planned.`, {
        id: 'claim-changed',
        fix: 'Roll this operation back, and then run the command again.',
      });
    }
    swaps[plan.claim] = {
      ...known,
      claim: claimForJournal(claim),
      oldVolume,
      verifiedBytes: undefined,
      readBytes: undefined,
    };
  }
}

/**
 * Sets the old and new PVs to Retain. The journal is saved first, because a rollback restores the reclaim policy only
 * of the PVs that it lists.
 */
export async function ensureBothRetained(run: Run, replica: ReplicaPlan): Promise<void> {
  await recordClaims(run, replica);
  await run.save();
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    await ensureRetained(run, record.oldVolume, plan.claim, await readClaim(run, plan.claim));
    if (!record.newVolume) continue;
    const standIn = METHODS[plan.action].standInClaim?.(run, plan.claim);
    await ensureRetained(run, record.newVolume, plan.claim, standIn ? await readClaim(run, standIn) : undefined);
  }
}

/** Reads the objects that the outage will need while the replica still runs, so that they are in the read cache. */
export async function readAhead(run: Run, replica: ReplicaPlan, node: string | undefined): Promise<void> {
  const ofSwaps = swapsOf(run.operation, replica).flatMap(({ plan, record }) => {
    const claims = [plan.claim, METHODS[plan.action].standInClaim?.(run, plan.claim)];
    return [
      ...claims.map((name) => name && readClaim(run, name)),
      ...[record.oldVolume, record.newVolume].map((name) => name && run.cluster.get(VOLUMES, { name })),
    ];
  });
  await Promise.all([
    run.cluster.list(PODS, { namespace: run.namespace }),
    readSet(run),
    readNode(run, node),
    ...ofSwaps,
  ]);
}

/**
 * Handles the PVCs in parallel in a normal outage, when reads are cached. Otherwise one at a time, because any of them
 * may have to stop a pod.
 */
async function eachSwap(run: Run, replica: ReplicaPlan, work: (swap: Swap) => Promise<unknown>): Promise<void> {
  await inParallel(swapsOf(run.operation, replica), run.areReadsCached() ? REQUESTS_AT_ONCE : 1, work);
}

export const ensureOldClaimsHeld = (run: Run, replica: ReplicaPlan): Promise<void> =>
  eachSwap(run, replica, ({ record }) => ensureClaimHeld(run, record.claim));

/** Deletes the old PVCs and keeps their PVs. The copy is valid only if the pod is still held afterwards. */
export async function ensureOldClaimsDeleted(run: Run, replica: ReplicaPlan): Promise<void> {
  await eachSwap(run, replica, (swap) => ensureFenced(run, replica, swap));
}

/** If a pod of the replica is running, waits until it may be stopped, and returns it. */
async function probeRunning(
  run: Run,
  replica: ReplicaPlan,
  { plan, record }: Swap,
): Promise<WaitResult<Pod | undefined>> {
  const pod = (await readPodsOfReplica(run, replica.name)).find((each) => each.spec.nodeName && !hasStopped(each));
  // We stop no pod for `pvc/NAME`. But one may have started on a PVC that someone else created while ours was missing.
  const user = kindOf(replica.name) === 'pvc' ? await otherPodOnClaims(run, replica) : undefined;
  if (!pod && !user) return DONE;
  const volume = (await readClaim(run, plan.claim))?.spec.volumeName;
  const isThird = volume && ![record.oldVolume, record.newVolume].includes(volume);
  if (isThird && !run.settings.accept.includes('third-volume')) {
    throw new Problem(
      'failed',
      `${replica.name} now uses the PV ${volume}, which is neither its old PV nor the copy.`,
      {
        id: 'third-volume',
        data: `Its earlier data is on ${record.oldVolume}. Nothing has been deleted.`,
        fix: `To stay on ${volume}, delete the journal as docs/safety.md shows. To move the replica off that PV, add --accept third-volume.`,
      },
    );
  }
  if (!pod) return isThird && user ? { wait: user } : DONE;
  const set = await requireSet(run);
  const obstacle = await obstacleTo(run, replica, pod, set);
  const peers = unreadyPeers(set, await readPods(run, set), replica);
  const newVolumes = rebuilds(replica) ? 'empty' : 'kept';
  const wait = mayStop({ serves: isReady(pod), peersReady: !peers }, { newVolumes }) ? obstacle : peers;
  return wait ? { wait } : { done: pod };
}

/** If someone has removed our hold and a new pod runs on a PVC that must be deleted, holds and stops that pod too. */
async function ensureUnused(run: Run, replica: ReplicaPlan, swap: Swap): Promise<void> {
  const record = recordOf(run.operation, replica);
  const running = await run.until(replica.name, () => probeRunning(run, replica, swap));
  if (!running) return;
  Object.assign(record, { holdId: running.metadata.uid, escaped: isFenced(record.phase) });
  if (isDeployment(replica)) record.pods = podsAtTurn(replica, await readPodsAround(run, replica.name));
  await run.save();
  await ensureBlocked(run, replica);
  await ensureEvicted(run, replica);
  await run.until(replica.name, async () => {
    const [pods, node] = await Promise.all([readPodsAround(run, replica.name), readNode(run, running.spec.nodeName)]);
    const hold = holdAmong(replica.name, record, pods);
    if (hold === 'gone') throw holdLost(replica);
    if (!isNodeReady(node)) return waitFor(`node ${running.spec.nodeName} to be Ready`);
    return hold === 'stopped' ? DONE : waitFor('the pod to shut down');
  });
}

export function rebindingOf(run: Run, replica: ReplicaPlan, swap: Swap, wanted: Claim): RebindRequest {
  const { record } = swap;
  return {
    replica: replica.name,
    wanted,
    original: record.claim,
    known: [record.oldVolume, record.newVolume],
    ensureUnused: () => ensureUnused(run, replica, swap),
  };
}

export function ensureOnNewVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  return eachSwap(run, replica, async (swap) => {
    const { plan, record } = swap;
    const volume = await METHODS[plan.action].target?.(run, swap);
    const node = volume && selectedNodeOf(await run.cluster.get(VOLUMES, { name: volume }));
    const wanted = newClaimFor(record.claim, plan.to, { name: volume, node });
    await ensureBound(run, rebindingOf(run, replica, swap, wanted));
  });
}

/** Throws unless each PVC is bound to the PV that was verified for it. */
export async function requireOnNewVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    const claim = await readClaim(run, plan.claim);
    const volume = claim?.spec.volumeName;
    if (claim?.status?.phase === 'Lost') {
      throw new Problem(
        'failed',
        `The PVC ${plan.claim} has lost its new PV ${volume}, so no other replica is stopped.`,
        {
          id: 'claim-changed',
          fix: `Back up ${replica.name} while it still runs. Then find out what deleted or rebound that PV.`,
        },
      );
    }
    if (volume === undefined || volume === record.newVolume) continue;
    throw new Problem(
      'failed',
      `Someone has bound the PVC ${plan.claim} to ${volume}, not to its new PV ${record.newVolume}.`,
      {
        id: 'claim-changed',
        data: `${record.oldVolume} (old) and ${record.newVolume} (new) are both set to Retain.`,
        fix: 'Bind the PVC to the PV that has the right data, as docs/safety.md shows.',
      },
    );
  }
}
