// Passes the PVs of a rename from one PVC to another. A PV is Retain throughout, and is never Available.
import { randomUUID } from 'node:crypto';
import { isGivenTo, markOf, RENAME_MARK, stateOn, type RenameState } from '../../journal/rename-mark.ts';
import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { withManagersRestored } from '../../model/field-managers.ts';
import { FORMER_POLICY, isMarkedFor, KEPT_CLAIM, KEPT_LABEL, OWNER, setKey } from '../../model/marks.ts';
import type { Claim, Volume } from '../../model/objects.ts';
import { failedCheck, Problem } from '../../model/problem.ts';
import { transferOf, type RenamePlan, type RenameTarget, type Transfer } from '../../model/rename.ts';
import { foreignVolumeError, servesClaim } from '../../planning/commands/verify-journal.ts';
import { replacesData } from '../../planning/plan/rename/checks.ts';
import { isBound } from '../../planning/plan/renames.ts';
import { movePatch } from '../../planning/preflight/rehearsal/swap-requests.ts';
import { waitFor, type Run } from '../context/run.ts';
import { awaitBound, nudgeUntil } from '../volumes/rename.ts';
import { ensureKept, ensureRetained, isBoundTo, restoreReclaimPolicy } from '../volumes/retain.ts';
import { withoutStamps } from '../volumes/stamps.ts';
import { POLLING } from './workloads.ts';

type Move = Transfer['moves'][number];

/** A copy of the run with the namespace and name of one side of the rename. */
const at = (run: Run, { namespace, name }: RenameTarget): Run => ({ ...run, namespace, name });

const eachMove = <T>({ moves }: Transfer, work: (move: Move) => Promise<T>): Promise<T[]> =>
  inParallel(moves, REQUESTS_AT_ONCE, work);

const namesClaim = ({ spec: { claimRef } }: Volume, { metadata }: Claim): boolean =>
  claimRef !== undefined && claimRef.namespace === metadata.namespace && claimRef.name === metadata.name;

const changed = (message: string): Problem => new Problem('failed', message, { id: 'claim-changed' });

/** With `isNew`, the user has just confirmed the plan, so a PV that belongs to its old PVC may get its first mark. */
export async function ensureMarked(
  update: Run['update'],
  rename: RenamePlan,
  state: RenameState,
  isNew = false,
): Promise<void> {
  await inParallel(rename.moves, REQUESTS_AT_ONCE, async ({ volume: name, from }) => {
    const marked = await update(VOLUMES, { name }, (volume) => {
      const present = stateOn(volume, rename);
      if (!present && !(isNew && namesClaim(volume, from))) throw foreignVolumeError(name, from.metadata.name);
      return present === state ? undefined : { metadata: { annotations: { [RENAME_MARK]: markOf(rename, state) } } };
    });
    if (!marked) throw changed(`PV ${name}, of PVC ${from.metadata.name}, no longer exists.`);
  });
}

/** Sets the PVs that the source still has to Retain, so that nothing that happens to its PVCs can delete a disk. */
export async function ensureSourceRetained(run: Run, transfer: Transfer): Promise<void> {
  await eachMove(transfer, async ({ volume: name, source }) => {
    const [volume, claim] = await Promise.all([
      run.cluster.get(VOLUMES, { name }),
      run.cluster.get(CLAIMS, source.metadata),
    ]);
    if (volume && isBoundTo(volume, claim))
      await ensureRetained(at(run, transfer.source), name, source.metadata.name, claim);
  });
}

/**
 * Makes sure that the PVC `wanted` exists. It names its PV, so it stays Pending until it is given that PV, and meanwhile
 * no controller can create an empty one. Another PVC of that name is deleted, and its PV kept, if `mayReplace` says so.
 */
export function ensureClaim(
  run: Run,
  end: RenameTarget,
  wanted: Claim,
  mayReplace: (volume: string) => boolean,
): Promise<Claim> {
  const { name } = wanted.metadata;
  async function remove(claim: Claim): Promise<void> {
    const { volumeName } = claim.spec;
    const volume = volumeName ? await run.cluster.get(VOLUMES, { name: volumeName }) : undefined;
    if (volume && isBoundTo(volume, claim)) {
      if (!mayReplace(volume.metadata.name)) {
        const finding = replacesData([name]);
        throw failedCheck({ ...finding, fix: `${finding.fix} If so, add --accept ${finding.id}.` }, finding.message);
      }
      await ensureRetained(at(run, end), volume.metadata.name, name, claim);
      await ensureKept(at(run, end), volume.metadata.name, name);
    }
    const { uid, resourceVersion } = claim.metadata;
    await run.cluster.remove(CLAIMS, claim.metadata, { uid, resourceVersion });
  }
  return run.until<Claim>(
    undefined,
    async () => {
      const claim = await run.cluster.get(CLAIMS, wanted.metadata);
      const isGoing = claim?.metadata.deletionTimestamp !== undefined;
      if (claim && !isGoing && claim.spec.volumeName === wanted.spec.volumeName) return { done: claim };
      try {
        if (!claim) return { done: await run.cluster.create(CLAIMS, wanted) };
        if (!isGoing) await remove(claim);
        return waitFor(`the earlier PVC ${name} to be deleted`, claim.metadata.finalizers?.join(', '));
      } catch (error) {
        // A ResourceQuota still counts a deleted PVC until its controller notices the deletion.
        if (!isApiError(error, 409) && !(isApiError(error, 403) && /exceeded quota/.test(error.message))) throw error;
        return waitFor(`the PVC ${name} to be created`, error.message);
      }
    },
    POLLING,
  );
}

/** Points a PV at one PVC, in one write that also makes it Retain. */
async function pointAt(
  run: Run,
  end: RenameTarget,
  name: string,
  next: { name: string; uid?: string },
  isDue: (volume: Volume) => boolean,
): Promise<void> {
  const volume = await run.update(VOLUMES, { name }, (found) => {
    if (!isDue(found)) return undefined;
    const policy = found.metadata.annotations?.[FORMER_POLICY] ?? found.spec.persistentVolumeReclaimPolicy;
    return movePatch(end, { ...found, spec: { ...found.spec, persistentVolumeReclaimPolicy: policy } }, next);
  });
  if (!volume) throw changed(`PV ${name}, of PVC ${next.name}, no longer exists.`);
}

function requireOurs(volume: Volume, rename: RenamePlan, move: Move): void {
  if (!stateOn(volume, rename)) throw foreignVolumeError(move.volume, move.source.metadata.name);
  if (!namesClaim(volume, move.source) && !namesClaim(volume, move.target))
    throw changed(`Someone has bound the PV ${move.volume} to another PVC.`);
}

/**
 * Takes the PVs from the source's PVCs. From then on no pod can start on them, under either name: before each mount, the
 * kubelet reads the PV from the API server and compares its claimRef with the PVC's uid.
 */
export async function ensureFenced(run: Run, rename: RenamePlan, transfer: Transfer): Promise<void> {
  await eachMove(transfer, async (move) => {
    const { name } = move.source.metadata;
    const claim = await run.cluster.get(CLAIMS, move.source.metadata);
    if (claim?.spec.volumeName !== move.volume) return;
    await pointAt(run, transfer.source, move.volume, { name, uid: randomUUID() }, (volume) => {
      requireOurs(volume, rename, move);
      return isBoundTo(volume, claim);
    });
  });
}

/** Waits until the source's PVCs show that they have no PV. The new pods needn't wait for that. */
export async function awaitAllLost(run: Run, transfer: Transfer): Promise<void> {
  await eachMove(transfer, ({ volume, source: { metadata } }) =>
    nudgeUntil(
      at(run, transfer.source),
      metadata.name,
      `${metadata.name} to lose its PV`,
      (claim) => claim?.spec.volumeName !== volume || !isBound(claim),
    ),
  );
}

/** Gives the fenced PVs to the target's PVCs. */
export async function ensureGiven(run: Run, rename: RenamePlan, transfer: Transfer): Promise<void> {
  await eachMove(transfer, async (move) => {
    const claim = await ensureClaim(run, transfer.target, move.target, () => false);
    await pointAt(run, transfer.target, move.volume, claim.metadata, (volume) => {
      requireOurs(volume, rename, move);
      return !isGivenTo(volume, claim);
    });
  });
}

export async function awaitAllBound(run: Run, transfer: Transfer): Promise<void> {
  await eachMove(transfer, ({ volume, target }) => awaitBound(at(run, transfer.target), target.metadata.name, volume));
}

/** Removes our temporary annotations from a PVC, and restores its field managers and its PV's reclaim policy. */
async function tidyClaim(run: Run, end: RenameTarget, { metadata, spec }: Claim): Promise<void> {
  await run.update(CLAIMS, metadata, withoutStamps);
  await run.update(CLAIMS, metadata, withManagersRestored);
  await restoreReclaimPolicy(at(run, end), spec.volumeName ?? '', metadata.name);
}

export async function tidyClaims(run: Run, transfer: Transfer): Promise<void> {
  await eachMove(transfer, async ({ source, target }) => {
    await run.update(CLAIMS, source.metadata, withoutStamps);
    await tidyClaim(run, transfer.target, target);
  });
}

/**
 * The PVs that earlier operations kept follow their PVCs, so that `status` and `cleanup` find them under the new name.
 * Only those go back in a rollback: any other kept PV of the new name has data that the old name never had.
 */
export async function moveKeptVolumes(run: Run, rename: RenamePlan, isBack: boolean): Promise<void> {
  const { source, target, moves } = transferOf(rename, isBack);
  const moveOf = (volume: Volume): Move | undefined =>
    isMarkedFor(volume, source.namespace, source.name) && (!isBack || stateOn(volume, rename))
      ? moves.find((move) => servesClaim(source, volume, move.source.metadata.name))
      : undefined;
  const kept = await run.cluster.list(VOLUMES, { labelSelector: `${KEPT_LABEL}=${source.namespace}` });
  await inParallel(kept.filter(moveOf), REQUESTS_AT_ONCE, ({ metadata }) =>
    run.update(VOLUMES, metadata, (volume) => {
      const annotations = {
        [OWNER]: setKey(target.namespace, target.name),
        [KEPT_CLAIM]: moveOf(volume)?.target.metadata.name,
        [RENAME_MARK]: markOf(rename, isBack ? 'undone' : 'renamed'),
      };
      return moveOf(volume) && { metadata: { labels: { [KEPT_LABEL]: target.namespace }, annotations } };
    }),
  );
}

/** After a rollback, binds the new name's PVCs to the PVs that they had before the rename, unless those have been deleted. */
export async function restoreReplacedVolumes(run: Run, { to, moves }: RenamePlan): Promise<void> {
  await inParallel(moves, REQUESTS_AT_ONCE, async ({ replaced }) => {
    const volume = replaced && (await run.cluster.get(VOLUMES, { name: replaced.volume }));
    if (!replaced || !volume || !servesClaim(to, volume, replaced.claim.metadata.name)) return;
    if (volume.metadata.deletionTimestamp || volume.spec.persistentVolumeReclaimPolicy !== 'Retain') return;
    const claim = await ensureClaim(run, to, replaced.claim, () => false);
    await pointAt(
      run,
      to,
      replaced.volume,
      claim.metadata,
      (found) => namesClaim(found, claim) && !isGivenTo(found, claim),
    );
    await awaitBound(at(run, to), claim.metadata.name, replaced.volume);
    await tidyClaim(run, to, replaced.claim);
  });
}
