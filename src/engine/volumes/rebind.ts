import { randomUUID } from 'node:crypto';
import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn, readClaim, refOf } from '../../kube/read.ts';
import { withHold, withoutFinalizers } from '../../model/finalizers.ts';
import { HOLD, isTemporary, NUDGE } from '../../model/marks.ts';
import type { Claim } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { accessModeOf, classOf, PVC_PROTECTION, requestOf } from '../../model/replicas.ts';
import { foreignVolumeError, servesClaim } from '../../planning/commands/verify-journal.ts';
import { reservePatch } from '../../planning/preflight/rehearsal/swap-requests.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../context/run.ts';
import { ensureKept, ensureRetained, isBoundTo } from './retain.ts';

const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';
const NUDGE_MS = 200;

export interface RebindRequest {
  replica: string;
  /** The PVC as it should be. Without `volumeName`, it gets an empty PV. */
  wanted: Claim;
  /** The replica's PVC as it was before its turn. Our annotations on the PVs contain its name. */
  original: Claim;
  /**
   * The old and new PVs of this swap. A PVC bound to any other PV was created meanwhile by the StatefulSet controller.
   */
  known: (string | undefined)[];
  /** Resolves once no pod of the replica runs, stopping it if need be. */
  ensureUnused(): Promise<void>;
}

/**
 * Adds our finalizer, so that the StatefulSet controller can't replace the PVC with an empty one, even if this process
 * dies and the pod's hold is removed.
 */
export const ensureClaimHeld = (run: Run, { metadata: { name, uid } }: Claim): Promise<Claim | undefined> =>
  run.update(CLAIMS, refOf(run, name), (each) => (each.metadata.uid === uid ? withHold(each) : undefined));

/**
 * Sets the PV to Retain and deletes the PVC, which stays Terminating because of our finalizer. From then on no pod can
 * start on it. `check` may throw to prevent the deletion.
 */
export async function deletePvcKeepingVolume(
  run: Run,
  claim: Claim,
  claimName: string,
  check?: (found: Claim) => void,
): Promise<void> {
  const { uid, name } = claim.metadata;
  await run.until(undefined, async () => {
    const found = await ensureClaimHeld(run, claim);
    if (!found || found.metadata.uid !== uid) return DONE;
    if (found.spec.volumeName) await ensureRetained(run, found.spec.volumeName, claimName, found);
    if (found.metadata.deletionTimestamp) return DONE;
    check?.(found);
    try {
      await run.cluster.remove(CLAIMS, found.metadata, { uid, resourceVersion: found.metadata.resourceVersion });
      return DONE;
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
      return waitFor(`${name} to be deleted`, error.message);
    }
  });
}

/**
 * Sets a retained PV's claimRef, so that only the next PVC of that name can bind to it. With a `uid` that no PVC has,
 * none can.
 */
export async function ensureReserved(
  run: Run,
  volume: string,
  claimName: string,
  next: { name: string; uid?: string },
): Promise<void> {
  await ensureRetained(run, volume, claimName);
  const current = await readClaim(run, next.name);
  const holdsIt = current?.spec.volumeName === volume && !current.metadata.deletionTimestamp;
  await run.update(VOLUMES, { name: volume }, (found) => {
    const { namespace = run.namespace, name, uid } = found.spec.claimRef ?? {};
    if (!servesClaim(run, found, claimName) || namespace !== run.namespace) throw foreignVolumeError(volume, claimName);
    if (name === next.name && (uid === next.uid || (holdsIt && isBoundTo(found, current)))) return undefined;
    return reservePatch(run, next);
  });
}

/** Keeps a PV so that no PVC can bind to it. It may have writes that no other PV has, so no successor is recorded. */
export async function ensureSetAside(run: Run, volume: string, claimName: string): Promise<void> {
  // Add the label first: without it, this PV would look like the one that the replica has just left.
  await ensureKept(run, volume, claimName);
  await ensureReserved(run, volume, claimName, { name: claimName, uid: randomUUID() });
}

function isRight(claim: Claim, { wanted, original }: RebindRequest): boolean {
  if (claim.metadata.deletionTimestamp) return false;
  const isOriginal = claim.metadata.uid === original.metadata.uid;
  if (!wanted.spec.volumeName) {
    const isEmpty = !isOriginal && claim.spec.volumeName !== original.spec.volumeName;
    return isEmpty && [classOf, requestOf, accessModeOf].every((aspectOf) => aspectOf(claim) === aspectOf(wanted));
  }
  const isCreatedByUs = isOriginal || isTemporary(claim) || !claim.metadata.annotations?.[BOUND_BY_CONTROLLER];
  return claim.spec.volumeName === wanted.spec.volumeName && isCreatedByUs;
}

/** Makes the PVC match `wanted` and binds it to the wanted PV, starting from any state. */
export async function ensureBound(run: Run, binding: RebindRequest): Promise<void> {
  const { wanted, original } = binding;
  const { name } = wanted.metadata;
  const { volumeName } = wanted.spec;
  const markedAs = original.metadata.name;
  const reserve = async (): Promise<void> => {
    if (volumeName) await ensureReserved(run, volumeName, markedAs, { name });
  };

  async function deleteWrongClaim(claim: Claim): Promise<void> {
    if (claim.metadata.uid !== original.metadata.uid) run.needFreshReads();
    await binding.ensureUnused();
    await deletePvcKeepingVolume(run, claim, markedAs);
    // A pod may have been scheduled just before the PVC was deleted.
    await binding.ensureUnused();
    const other = (await readClaim(run, name))?.spec.volumeName;
    if (other && !binding.known.includes(other)) await ensureKept(run, other, markedAs);
    await reserve();
    // The held pod would keep the pvc-protection finalizer in place for ever. Removing it is safe: the pod has stopped,
    // and the PV is set to Retain.
    await run.update(CLAIMS, wanted.metadata, (found) =>
      found.metadata.uid === claim.metadata.uid ? withoutFinalizers(found, HOLD, PVC_PROTECTION) : undefined,
    );
  }

  let nudgedAt = performance.now();
  let made: Claim | undefined;
  async function awaitBound(claim: Claim): Promise<WaitResult<undefined>> {
    if (!volumeName) return DONE;
    if (run.areReadsCached() && claim.metadata.uid === made?.metadata.uid) {
      // The PV controller updates the PV before the PVC, so the PV needs no check.
      if (claim.status?.phase === 'Bound') return DONE;
      if (performance.now() - nudgedAt < NUDGE_MS) return waitFor(`${name} to bind`);
    }
    // PVs are not watched, so read from the API server.
    run.needFreshReads();
    const volume = await run.cluster.get(VOLUMES, { name: volumeName });
    if (!volume) throw new Problem('failed', `PV ${volumeName}, of PVC ${name}, no longer exists.`);
    if (claim.status?.phase === 'Bound' && isBoundTo(volume, claim)) return DONE;
    // The PV controller may have bound it to a PVC that was being deleted.
    if (volume.spec.claimRef?.uid && !isBoundTo(volume, claim)) await reserve();
    if (performance.now() - nudgedAt > NUDGE_MS) {
      const began = performance.now();
      // After a conflict the PV controller would otherwise wait for its resync, about 15 s.
      await run.update(CLAIMS, claim.metadata, () => ({ metadata: { annotations: { [NUDGE]: String(Date.now()) } } }));
      // If writes are slow, patching again too soon would make the PV controller's own write conflict again.
      nudgedAt = performance.now() + 2 * (performance.now() - began);
    }
    return waitFor(`${name} to bind to ${volumeName}`, await lastWarningOn(run.cluster, claim));
  }

  await run.until(binding.replica, async () => {
    let claim = await readClaim(run, name);
    if (claim && isRight(claim, binding)) return awaitBound(claim);
    if (claim) await deleteWrongClaim(claim);
    else await reserve();
    try {
      made = await run.cluster.create(CLAIMS, wanted);
      nudgedAt = performance.now();
      return volumeName ? waitFor(`${name} to bind`) : DONE;
    } catch (error) {
      if (!isApiError(error, 409) && !isStaleQuota(error)) throw error;
      claim = await readClaim(run, name);
      return waitFor(`the old PVC ${name} to be deleted`, claim?.metadata.finalizers?.join(', ') ?? error.message);
    }
  });
}

/** A ResourceQuota still counts deleted PVCs until its controller notices the deletion. */
const isStaleQuota = (error: unknown): error is Error => isApiError(error, 403) && /exceeded quota/.test(error.message);
