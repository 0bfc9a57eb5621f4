import { CLAIMS } from '../../cluster/kinds.ts';
import { readClaim, readPod } from '../../inventory/read.ts';
import { claimForJournal, recordOf, swapsOf, type Swap } from '../../journal/progress.ts';
import { successorClaim } from '../../model/claim-manifest.ts';
import type { Claim } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { stagingClaimName } from '../../mover/staging-claim.ts';
import { pruneGuard } from '../../plan/owners/prune.ts';
import { replacesVolume, type ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import { TurnVoided } from '../../run/setbacks.ts';
import { ensureBound, ensureCondemned, type Binding } from '../../volumes/rebind.ts';
import { ensureRetained } from '../../volumes/retain.ts';
import { awaitStopped, ensureEvicted, hasStopped, holdLost, isHoldIntact, requireHold } from './hold.ts';
import { claimSharer, objectionToStop } from './peers.ts';

/** Notes in the operation each claim that is to be replaced, as it is now. The caller saves. */
export async function recordClaims(run: Run, replica: ReplicaPlan): Promise<void> {
  const { swaps } = recordOf(run.operation, replica);
  for (const plan of replica.volumes.filter(replacesVolume)) {
    const claim = await readClaim(run, plan.claim);
    const oldVolume = claim?.spec.volumeName;
    const known = swaps[plan.claim];
    if (!claim || !oldVolume || claim.metadata.deletionTimestamp || (known && known.oldVolume !== oldVolume)) {
      throw new Problem('failed', `Someone has deleted or replaced the claim ${plan.claim} since this was planned.`, {
        id: 'claim-changed',
        fix: 'Roll this operation back, and then give the command again.',
      });
    }
    const newVolume = plan.action === 'revert' ? plan.volume : known?.newVolume;
    swaps[plan.claim] = { claim: claimForJournal(claim), oldVolume, newVolume };
  }
}

/** Journals the volumes first: a rollback gives back the reclaim policy only of those that the journal names. */
export async function ensureBothRetained(run: Run, replica: ReplicaPlan): Promise<void> {
  await recordClaims(run, replica);
  await run.save();
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    await ensureRetained(run, record.oldVolume, plan.claim, await readClaim(run, plan.claim));
    if (!record.newVolume) continue;
    await ensureRetained(run, record.newVolume, plan.claim, await readStaging(run, plan.claim));
  }
}

const readStaging = (run: Run, claimName: string): Promise<Claim | undefined> =>
  readClaim(run, stagingClaimName(run.operation.id, claimName));

async function requireUndisturbed(run: Run, replica: ReplicaPlan): Promise<void> {
  const [sharer] = await Promise.all([claimSharer(run, replica), requireHold(run, replica)]);
  if (sharer)
    throw new TurnVoided(`Another pod may have written to ${replica.name}'s volume: waiting for ${sharer.reason}.`);
}

/** Whether someone has recovered the replica onto its old volumes since the seal. Its copy is stale then. */
export async function wasPutBackByHand(run: Run, replica: ReplicaPlan): Promise<boolean> {
  const swaps = swapsOf(run.operation, replica);
  const onOld = await Promise.all(
    swaps.map(async ({ plan, record }) => {
      const claim = await readClaim(run, plan.claim);
      return claim?.spec.volumeName === record.oldVolume && !claim.metadata.deletionTimestamp;
    }),
  );
  if (!onOld.includes(true) || (await isHoldIntact(run, replica))) return false;
  if (!onOld.includes(false)) return true;
  throw new Problem(
    'failed',
    `Someone has put some of ${replica.name}'s claims back on their old volumes, and not all.`,
    {
      id: 'claim-changed',
      fix: 'Put the others back too, as docs/safety.md shows.',
    },
  );
}

/**
 * Condemns the old claims. If the hold is intact both before and after, nothing has written to the old volumes
 * since the final pass, and nothing can any more.
 */
export async function ensureSealed(run: Run, replica: ReplicaPlan): Promise<void> {
  const record = recordOf(run.operation, replica);
  if (record.sealed && (await wasPutBackByHand(run, replica))) throw holdLost(replica);
  if (record.sealed) return;
  await requireUndisturbed(run, replica);
  for (const swap of swapsOf(run.operation, replica)) await ensureCondemned(run, swap.record.claim, swap.plan.claim);
  await requireUndisturbed(run, replica);
  record.sealed = true;
  await run.save();
}

/** For when someone has removed our hold, and a pod runs on a claim that has to go: it is held in its turn. */
async function ensureUnused(run: Run, replica: ReplicaPlan, { plan, record: swap }: Swap): Promise<void> {
  const record = recordOf(run.operation, replica);
  const running = await run.until(replica.name, async () => {
    const pod = await readPod(run, replica.name);
    if (!pod?.spec.nodeName || hasStopped(pod)) return { done: undefined };
    const volume = (await readClaim(run, plan.claim))?.spec.volumeName;
    if (volume && ![swap.oldVolume, swap.newVolume].includes(volume) && !run.settings.accept.includes('third-volume')) {
      throw new Problem(
        'failed',
        `${replica.name} now runs on ${volume}, which is neither its old volume nor our copy.`,
        {
          id: 'third-volume',
          data: `Its earlier data is on ${swap.oldVolume}. Nothing has been deleted.`,
          fix: `To stay on ${volume}, drop the journal as docs/safety.md shows. To leave it, add --accept third-volume.`,
        },
      );
    }
    const { wait } = await objectionToStop(run, replica);
    return wait ? { wait } : { done: pod };
  });
  if (!running) return;
  Object.assign(record, { holdId: running.metadata.uid, escaped: record.sealed });
  await run.save();
  await ensureEvicted(run, replica);
  await awaitStopped(run, replica);
}

export function bindingOf(run: Run, replica: ReplicaPlan, swap: Swap, wanted: Claim): Binding {
  const { record } = swap;
  return {
    replica: replica.name,
    wanted,
    original: record.claim,
    known: [record.oldVolume, record.newVolume],
    ensureUnused: () => ensureUnused(run, replica, swap),
  };
}

export async function ensureOnNewVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const swap of swapsOf(run.operation, replica)) {
    const { plan, record } = swap;
    const volume = plan.action === 'rebuild' ? undefined : record.newVolume;
    if (plan.action !== 'rebuild' && !volume) throw new Problem('failed', `${plan.claim} has no new volume yet.`);
    const staging = plan.action === 'copy' ? await readStaging(run, plan.claim) : undefined;
    if (staging?.spec.volumeName && !staging.metadata.deletionTimestamp) {
      await ensureRetained(run, staging.spec.volumeName, plan.claim, staging);
      await run.cluster.remove(CLAIMS, staging.metadata, { uid: staging.metadata.uid });
    }
    const wanted = successorClaim(record.claim, { ...plan.to, volume, annotations: pruneGuard(record.claim) });
    await ensureBound(run, bindingOf(run, replica, swap, wanted));
  }
}

/** Throws unless each claim is on the volume that was verified for it. */
export async function requireOnNewVolumes(run: Run, replica: ReplicaPlan): Promise<void> {
  for (const { plan, record } of swapsOf(run.operation, replica)) {
    const volume = (await readClaim(run, plan.claim))?.spec.volumeName;
    if (volume === undefined || volume === record.newVolume) continue;
    throw new Problem(
      'failed',
      `Someone has put ${plan.claim} on ${volume}, not on its new volume ${record.newVolume}.`,
      {
        id: 'claim-changed',
        data: `${record.oldVolume} (old) and ${record.newVolume} (new) are both set to Retain.`,
        fix: 'Bind the claim to the volume that has the right data, as docs/safety.md shows.',
      },
    );
  }
}
