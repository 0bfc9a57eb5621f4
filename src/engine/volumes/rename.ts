// Moves the PVs of a renamed volumeClaimTemplate to PVCs with the new name. No data is copied, and no PV is ever unbound.
import { recordOf } from '../../journal/progress.ts';
import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn, readClaim, readPod, readSet } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { NUDGE } from '../../model/marks.ts';
import type { Claim, StatefulSet } from '../../model/objects.ts';
import { volumesOf, type ReplicaPlan } from '../../model/plan.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { podNameOf, templateNamesOf } from '../../model/replicas.ts';
import { canTakeVolumeOf, claimRenames, isBound, renamedClaim, type ClaimRename } from '../../planning/plan/renames.ts';
import { movePatch } from '../../planning/preflight/rehearsal/swap-requests.ts';
import { DONE, waitFor, type Run, type WaitResult } from '../context/run.ts';
import { isBoundTo, restoreReclaimPolicy } from './retain.ts';
import { withoutStamps } from './stamps.ts';

const NUDGE_MS = 200;

/** The PVCs that still have an old name: all of them, or one replica's. */
async function readRenames(run: Run, ordinal?: number): Promise<(ClaimRename & { claim?: Claim })[]> {
  const { renames } = run.operation.plan.template?.set ?? {};
  const claims = renames ? await run.cluster.list(CLAIMS, { namespace: run.namespace }) : [];
  return claimRenames(run, claims, renames)
    .filter((each) => each.ordinal === (ordinal ?? each.ordinal))
    .map((each) => ({ ...each, claim: named(claims, each.to) }));
}

async function ensureNewClaim(run: Run, successor: StatefulSet, rename: ClaimRename, found?: Claim): Promise<Claim> {
  const { old, to } = rename;
  const isUsable = (each?: Claim): each is Claim => !!each && !each.metadata.deletionTimestamp;
  const claim = isUsable(found)
    ? found
    : await run.until<Claim>(undefined, async () => {
        try {
          return { done: await run.cluster.create(CLAIMS, renamedClaim(successor, rename)) };
        } catch (error) {
          if (!isApiError(error, 409)) throw error;
          const other = await readClaim(run, to);
          return isUsable(other) ? { done: other } : waitFor(`the earlier PVC ${to} to be deleted`);
        }
      });
  if (canTakeVolumeOf(old, claim)) return claim;
  throw new Problem('failed', `PVC ${old.metadata.name} can't be renamed, because someone has created a PVC ${to}.`, {
    id: 'claim-changed',
    data: `The data is still on ${old.metadata.name}.`,
    fix: `Check what ${to} holds, and delete it if nothing needs it.`,
  });
}

/** Creates the PVCs with the new names. They must exist before a StatefulSet with those names does (safety rule 2). */
export async function ensureNamesTaken(run: Run, successor: StatefulSet, replica?: ReplicaPlan): Promise<void> {
  const renames = (await readRenames(run, replica?.ordinal)).filter(({ old }) => isBound(old));
  for (const rename of renames) await ensureNewClaim(run, successor, rename, rename.claim);
  if (!replica || renames.length === 0) return;
  recordOf(run.operation, replica).renamedVolumes = renames.flatMap(({ old }) => old.spec.volumeName ?? []);
}

/** Waits for the PV controller to update a PVC whose PV has just been changed. */
export async function nudgeUntil(
  run: Run,
  name: string,
  reason: string,
  isDone: (claim: Claim | undefined) => boolean,
): Promise<void> {
  let nudgedAt = -Infinity;
  const probe = async (): Promise<WaitResult<undefined>> => {
    const claim = await readClaim(run, name);
    if (isDone(claim)) return DONE;
    if (!claim || performance.now() - nudgedAt < NUDGE_MS) return waitFor(reason);
    const began = performance.now();
    // The PV controller would otherwise look at this PVC only at its resync, about 15 s later.
    await run.update(CLAIMS, claim.metadata, () => ({ metadata: { annotations: { [NUDGE]: String(Date.now()) } } }));
    const isFirst = nudgedAt === -Infinity;
    nudgedAt = performance.now() + 2 * (performance.now() - began);
    return waitFor(reason, isFirst ? undefined : await lastWarningOn(run.cluster, claim));
  };
  // This is part of an outage, and the run's watches may not cover this PVC, so don't back off.
  await run.until(undefined, probe, { everyMs: NUDGE_MS / 2 });
}

export const awaitBound = (run: Run, name: string, volume: string): Promise<void> =>
  nudgeUntil(run, name, `${name} to bind to ${volume}`, (claim) => {
    if (claim) return isBound(claim);
    const message = `Someone has deleted the PVC ${name}. Its PV ${volume} is retained.`;
    throw new Problem('failed', message, { id: 'claim-changed' });
  });

/** Deletes a PVC, unless it has changed since it was read. The caller has seen that no PV is bound to it. */
async function removeUnbound(run: Run, { metadata }: Claim): Promise<void> {
  const { uid, resourceVersion, deletionTimestamp } = metadata;
  if (deletionTimestamp) return;
  await run.cluster.remove(CLAIMS, metadata, { uid, resourceVersion }).catch((error: unknown) => {
    if (!isApiError(error, 409)) throw error;
  });
}

async function moveVolume(run: Run, set: StatefulSet, rename: ClaimRename & { claim?: Claim }): Promise<void> {
  const { old, to, template, ordinal } = rename;
  const name = old.spec.volumeName;
  const pod = await readPod(run, podNameOf(run.name, ordinal));
  if (pod && !pod.metadata.deletionTimestamp && claimNamesOf(pod).includes(old.metadata.name)) return;
  if (!name) return isBound(rename.claim) ? removeUnbound(run, old) : undefined;
  if (old.metadata.deletionTimestamp && !isBound(old)) return;
  const claim = isBound(old) ? await ensureNewClaim(run, set, rename, rename.claim) : rename.claim;
  if (!claim) return;
  const volume = await run.update(VOLUMES, { name }, (found) =>
    isBoundTo(found, old) ? movePatch(run, found, claim.metadata) : undefined,
  );
  if (!volume || !isBoundTo(volume, claim)) return;
  await awaitBound(run, to, name);
  const planned = volumesOf(run.operation.plan).find((each) => each.claim === old.metadata.name);
  if (planned) Object.assign(planned, { template, claim: to });
  await Promise.all([
    run.save(),
    restoreReclaimPolicy(run, name, to),
    run.update(CLAIMS, claim.metadata, withoutStamps),
  ]);
  // Last, because the old PVC is what shows that this is unfinished.
  await run.cluster.remove(CLAIMS, old.metadata, { uid: old.metadata.uid });
}

/**
 * Once the StatefulSet has the new names, moves each PV that no running pod mounts under its old name. A replica can
 * start again only after this, so it is also done when a turn is aborted.
 */
export async function ensureRenamed(run: Run, ordinal?: number): Promise<void> {
  const renames = await readRenames(run, ordinal);
  const set = renames.length > 0 ? await readSet(run) : undefined;
  for (const rename of renames) {
    if (set && templateNamesOf(set).includes(rename.template)) await moveVolume(run, set, rename);
  }
}

/** When an operation ends: finishes the moves that were begun, or deletes the new PVCs if the StatefulSet was never replaced. */
export async function settleRenames(run: Run): Promise<void> {
  await ensureRenamed(run);
  const renames = await readRenames(run);
  const set = renames.length > 0 ? await readSet(run) : undefined;
  for (const { old, claim, template } of renames) {
    if (!set || templateNamesOf(set).includes(template) || claim?.status?.phase !== 'Pending') continue;
    const volume = old.spec.volumeName && (await run.cluster.get(VOLUMES, { name: old.spec.volumeName }));
    if (volume && isBoundTo(volume, old) && claim.spec.volumeName === old.spec.volumeName)
      await removeUnbound(run, claim);
  }
}
