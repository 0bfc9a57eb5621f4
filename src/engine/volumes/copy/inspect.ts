import { foundEmptyIn } from '../../../journal/progress.ts';
import { VOLUMES } from '../../../kube/kinds.ts';
import { RETURNING, SPARED } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { Problem } from '../../../model/problem.ts';
import { describeOverlap, describeStorage, isMadeForItsClaim } from '../../../model/storage.ts';
import { servesClaim } from '../../../planning/commands/verify-journal.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { ensureTiedTo } from '../host-path.ts';
import { boundVolumeOf, type CopyEndpoints } from '../staging/endpoints.ts';
import { protectFromDeletion } from '../staging/protect.ts';
import type { Route } from '../staging/route.ts';
import { discardCopyVolume } from '../staging/scratch.ts';
import { forgetNewVolume } from '../stamps.ts';
import { deleteMoversOfClaim, type Movers } from './remove.ts';
import { isMadeFor, type MoverState, type MoverSupervisor } from './supervisor.ts';

// The journal records a new PV only after it was found empty, so everything on a recorded PV was written by a mover.

const UNTOUCHED = 'It is set to Retain, and this plugin will never delete it.';

export const wasFoundEmpty = ({ swap, staging }: CopyEndpoints): boolean =>
  foundEmptyIn(swap) !== undefined && foundEmptyIn(swap) === boundVolumeOf(staging);

/** From now on the PV may hold someone else's data, so it is protected from deletion and removed from the journal. */
async function giveUpVolume(run: Run, { swap, volume: plan }: CopyEndpoints, volume: Volume): Promise<void> {
  await protectFromDeletion(run, volume);
  await deleteMoversOfClaim(run, plan.claim);
  if (swap.newVolume !== volume.metadata.name) return;
  await forgetNewVolume(run, swap);
  Object.assign(swap, { uninspected: undefined, emptyOn: undefined });
  await run.save();
}

/** Stops the copy if another PV points to the same storage as the new one. */
export async function requireOwnStorage(run: Run, ends: CopyEndpoints, volume: Volume, all: Volume[]): Promise<void> {
  const overlap = describeOverlap(volume, all);
  // The process that protected the PV may have died before it updated the journal.
  const isStillInJournal = volume.metadata.annotations?.[SPARED] && ends.swap.newVolume === volume.metadata.name;
  if (overlap ?? isStillInJournal) await giveUpVolume(run, ends, volume);
  if (!overlap) return;
  throw new Problem('failed', `The new volume for ${ends.volume.claim} can't be used: ${overlap}. ${UNTOUCHED}`, {
    id: 'volume-overlap',
    fix: run.operation.plan.undoes
      ? 'The old StorageClass provides storage that another PV already uses. Abandon this rollback, and migrate to another StorageClass.'
      : 'Roll back and choose a StorageClass that gives each PVC storage of its own, or delete the duplicate PV.',
  });
}

async function adopt(
  run: Run,
  { swap, volume: plan }: CopyEndpoints,
  volume: Volume,
  { node, emptyOn }: { node?: string; emptyOn?: string },
): Promise<void> {
  const { name, labels, annotations } = volume.metadata;
  if (swap.newVolume && swap.newVolume !== name) {
    await discardCopyVolume(run, swap.newVolume, plan.claim, foundEmptyIn(swap));
    await forgetNewVolume(run, swap);
  }
  // Someone may have made the PV Available by hand while an earlier run was still doing so.
  if (annotations?.[SPARED] ?? labels?.[RETURNING]) {
    const metadata = { labels: { [RETURNING]: null }, annotations: { [SPARED]: null } };
    await run.update(VOLUMES, { name }, () => ({ metadata }));
  }
  await ensureTiedTo(run, volume, node);
  Object.assign(swap, { newVolume: name, uninspected: undefined, emptyOn });
  await run.save();
}

/**
 * Versions that wrote journal format 1 didn't inspect new volumes. An inspector would mistake their copy for someone
 * else's data.
 */
function isEarlierCopy(run: Run, ends: CopyEndpoints, { source }: Movers, volume: Volume): boolean {
  if (volume.metadata.annotations?.[SPARED]) return false;
  const { running, terminated } = source?.status?.containerStatuses?.[0]?.state ?? {};
  if ((running ?? terminated) && !source?.metadata.deletionTimestamp && isMadeFor(source, ends)) return true;
  const wasCopiedTo = ends.volume.warm && servesClaim(run, volume, ends.volume.claim);
  return ends.swap.uninspected === true && (wasCopiedTo || isMadeForItsClaim(volume));
}

/** One poll of the inspection of a new volume. `volume` is undefined until the staging PVC is bound. */
export async function inspect(
  run: Run,
  supervisor: MoverSupervisor,
  { ends, route, movers, volume }: { ends: CopyEndpoints; route: Route; movers: Movers; volume?: Volume },
): Promise<MoverState> {
  const { claim } = ends.volume;
  const waiting = waitFor(`the new volume for ${claim} to be inspected`);
  if (volume && isEarlierCopy(run, ends, movers, volume)) {
    await adopt(run, ends, volume, { node: (movers.receiver ?? movers.source)?.spec.nodeName ?? route.target });
    return waiting;
  }

  const state = await supervisor.advance(ends, route, movers);
  if ('wait' in state) return state;
  const found = 'report' in state ? state.report.found : undefined;
  if (!volume || !found) return waiting;
  // A storage pool may provision a device that still has old bytes, and wipe only its filesystem signatures.
  if (found.kind === 'nothing' || (found.kind === 'data' && isMadeForItsClaim(volume))) {
    const node = movers.inspector?.spec.nodeName;
    await adopt(run, ends, volume, { node, emptyOn: found.kind === 'nothing' ? node : undefined });
    return waiting;
  }
  await giveUpVolume(run, ends, volume);
  const message = `The new volume for ${claim}, ${describeStorage(volume)}, is not empty: it holds ${found.description}.`;
  throw new Problem('failed', `${message} No mover has written to it. ${UNTOUCHED}`, {
    id: 'volume-not-empty',
    fix: 'If nobody needs that data, empty the volume. Otherwise roll back; no PVC will be bound to that PV afterwards.',
  });
}
