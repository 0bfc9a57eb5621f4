import { randomUUID } from 'node:crypto';
import { isApiError } from '../../kube/cluster.ts';
import { CLAIMS, VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn, readClaim, refOf } from '../../kube/read.ts';
import { withHold, withoutFinalizers } from '../../model/finalizers.ts';
import { HOLD, isTemporary, NUDGE } from '../../model/marks.ts';
import type { Claim } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { accessModeOf, classOf, PVC_PROTECTION, requestOf } from '../../model/replicas.ts';
import { foreignVolume, servesClaim } from '../../planning/commands/verify-journal.ts';
import { reservePatch } from '../../planning/preflight/rehearsal/swap-requests.ts';
import { DONE, waitFor, type Probe, type Run } from '../context/run.ts';
import { ensureKept, ensureRetained, isBoundTo } from './retain.ts';

const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';
const NUDGE_MS = 200;

export interface Binding {
  replica: string;
  /** The claim as it should be. Without `volumeName`, it is to get an empty volume. */
  wanted: Claim;
  /** The replica's claim as it was before its turn. Our marks on volumes carry its name. */
  original: Claim;
  /** The volumes of this swap. A claim bound to any other was made by the StatefulSet controller meanwhile. */
  known: (string | undefined)[];
  /** Resolves once no pod of the replica runs, stopping it if need be. */
  ensureUnused(): Promise<void>;
}

/** Keeps the controller from making an empty claim in its place, even if this process dies and the pod's hold is removed. */
export const ensureClaimHeld = (run: Run, { metadata: { name, uid } }: Claim): Promise<Claim | undefined> =>
  run.update(CLAIMS, refOf(run, name), (each) => (each.metadata.uid === uid ? withHold(each) : undefined));

/** Starts a held claim's deletion, with its volume safe. From then on no pod can start on it. `check` may throw to prevent that. */
export async function ensureCondemned(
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

/** Reserves a retained volume for the next claim of a name. With a `uid` that no claim has, for none at all. */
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
    if (!servesClaim(run, found, claimName) || namespace !== run.namespace) throw foreignVolume(volume, claimName);
    if (name === next.name && (uid === next.uid || (holdsIt && isBoundTo(found, current)))) return undefined;
    return reservePatch(run, next);
  });
}

/** Keeps a volume where no claim can take it. It may have writes that no other has, so it gets no successor. */
export async function ensureSetAside(run: Run, volume: string, claimName: string): Promise<void> {
  // The label comes first: without it, the volume would look like the one that the replica has just left.
  await ensureKept(run, volume, claimName);
  await ensureReserved(run, volume, claimName, { name: claimName, uid: randomUUID() });
}

function isRight(claim: Claim, { wanted, original }: Binding): boolean {
  if (claim.metadata.deletionTimestamp) return false;
  const isOriginal = claim.metadata.uid === original.metadata.uid;
  if (!wanted.spec.volumeName) {
    const isEmpty = !isOriginal && claim.spec.volumeName !== original.spec.volumeName;
    return isEmpty && [classOf, requestOf, accessModeOf].every((aspectOf) => aspectOf(claim) === aspectOf(wanted));
  }
  const isOurMaking = isOriginal || isTemporary(claim) || !claim.metadata.annotations?.[BOUND_BY_CONTROLLER];
  return claim.spec.volumeName === wanted.spec.volumeName && isOurMaking;
}

/** Makes the claim of this name the wanted one, bound to the wanted volume, from whatever state it is in. */
export async function ensureBound(run: Run, binding: Binding): Promise<void> {
  const { wanted, original } = binding;
  const { name } = wanted.metadata;
  const { volumeName } = wanted.spec;
  const markedAs = original.metadata.name;
  const reserve = async (): Promise<void> => {
    if (volumeName) await ensureReserved(run, volumeName, markedAs, { name });
  };

  async function clearAway(claim: Claim): Promise<void> {
    if (claim.metadata.uid !== original.metadata.uid) run.needFreshReads();
    await binding.ensureUnused();
    await ensureCondemned(run, claim, markedAs);
    // A pod may have been scheduled just before the claim was condemned.
    await binding.ensureUnused();
    const other = (await readClaim(run, name))?.spec.volumeName;
    if (other && !binding.known.includes(other)) await ensureKept(run, other, markedAs);
    await reserve();
    // The held pod would keep the protection for ever. It has stopped, and the volume is Retain.
    await run.update(CLAIMS, wanted.metadata, (found) =>
      found.metadata.uid === claim.metadata.uid ? withoutFinalizers(found, HOLD, PVC_PROTECTION) : undefined,
    );
  }

  let nudgedAt = performance.now();
  let made: Claim | undefined;
  async function awaitBinder(claim: Claim): Promise<Probe<undefined>> {
    if (!volumeName) return DONE;
    if (run.areReadsCached() && claim.metadata.uid === made?.metadata.uid) {
      // The binder writes the volume before the claim.
      if (claim.status?.phase === 'Bound') return DONE;
      if (performance.now() - nudgedAt < NUDGE_MS) return waitFor(`${name} to bind`);
    }
    // No watch tells of volumes.
    run.needFreshReads();
    const volume = await run.cluster.get(VOLUMES, { name: volumeName });
    if (!volume) throw new Problem('failed', `Volume ${volumeName}, of ${name}, no longer exists.`);
    if (claim.status?.phase === 'Bound' && isBoundTo(volume, claim)) return DONE;
    // The binder may have given it to a claim that was on its way out.
    if (volume.spec.claimRef?.uid && !isBoundTo(volume, claim)) await reserve();
    if (performance.now() - nudgedAt > NUDGE_MS) {
      const began = performance.now();
      // After a conflict the binder would otherwise wait for its resync, some 15 s.
      await run.update(CLAIMS, claim.metadata, () => ({ metadata: { annotations: { [NUDGE]: String(Date.now()) } } }));
      // Where writes are slow, the next nudge would make the binder's own write conflict again.
      nudgedAt = performance.now() + 2 * (performance.now() - began);
    }
    return waitFor(`${name} to bind to ${volumeName}`, await lastWarningOn(run.cluster, claim));
  }

  await run.until(binding.replica, async () => {
    let claim = await readClaim(run, name);
    if (claim && isRight(claim, binding)) return awaitBinder(claim);
    if (claim) await clearAway(claim);
    else await reserve();
    try {
      made = await run.cluster.create(CLAIMS, wanted);
      nudgedAt = performance.now();
      return volumeName ? waitFor(`${name} to bind`) : DONE;
    } catch (error) {
      if (!isApiError(error, 409) && !isStaleQuota(error)) throw error;
      claim = await readClaim(run, name);
      return waitFor(`the old ${name} to go`, claim?.metadata.finalizers?.join(', ') ?? error.message);
    }
  });
}

/** A quota goes on counting the deleted claims until its controller has noticed. */
const isStaleQuota = (error: unknown): error is Error => isApiError(error, 403) && /exceeded quota/.test(error.message);
