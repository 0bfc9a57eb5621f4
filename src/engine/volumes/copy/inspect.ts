import { foundEmptyIn } from '../../../journal/progress.ts';
import { VOLUMES } from '../../../kube/kinds.ts';
import { RETURNING, SPARED } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { Problem } from '../../../model/problem.ts';
import { describeOverlap, describeStorage, isMadeForItsClaim } from '../../../model/storage.ts';
import { servesClaim } from '../../../planning/commands/verify-journal.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { ensureTiedTo } from '../host-path.ts';
import { boundVolumeOf, type Ends } from '../staging/ends.ts';
import type { Route } from '../staging/route.ts';
import { discardScratch } from '../staging/scratch.ts';
import { ensureSpared } from '../staging/spare.ts';
import { forgetNewVolume } from '../stamps.ts';
import { dismissMovers, type Movers } from './remove.ts';
import { isMadeFor, type MoverState, type MoverSupervisor } from './supervisor.ts';

// Rule 8. The journal names a new volume only once it was found empty, so what is on that volume is a mover's own.

const UNTOUCHED = 'It is set to Retain, and no command of ours deletes it.';

export const wasFoundEmpty = ({ swap, staging }: Ends): boolean =>
  foundEmptyIn(swap) !== undefined && foundEmptyIn(swap) === boundVolumeOf(staging);

/** Whatever is on it from now on may be someone else's, so the journal no longer vouches for it. */
async function giveUpVolume(run: Run, { swap, volume: plan }: Ends, volume: Volume): Promise<void> {
  await ensureSpared(run, volume);
  await dismissMovers(run, plan.claim);
  if (swap.newVolume !== volume.metadata.name) return;
  await forgetNewVolume(run, swap);
  Object.assign(swap, { uninspected: undefined, emptyOn: undefined });
  await run.save();
}

/** Stops the copy if another volume names the storage of the new one. */
export async function requireOwnStorage(run: Run, ends: Ends, volume: Volume, all: Volume[]): Promise<void> {
  const overlap = describeOverlap(volume, all);
  // The process that spared it may have died before the journal said so.
  const isStillVouchedFor = volume.metadata.annotations?.[SPARED] && ends.swap.newVolume === volume.metadata.name;
  if (overlap ?? isStillVouchedFor) await giveUpVolume(run, ends, volume);
  if (!overlap) return;
  throw new Problem('failed', `The new volume for ${ends.volume.claim} can't be used: ${overlap}. ${UNTOUCHED}`, {
    id: 'volume-overlap',
    fix: run.operation.plan.undoes
      ? 'The old class leads back to storage that is taken. Abandon this rollback, and migrate to another class.'
      : 'Roll back and choose a class that gives each claim storage of its own, or remove the PersistentVolume that is one too many.',
  });
}

async function adopt(
  run: Run,
  { swap, volume: plan }: Ends,
  volume: Volume,
  { node, emptyOn }: { node?: string; emptyOn?: string },
): Promise<void> {
  const { name, labels, annotations } = volume.metadata;
  if (swap.newVolume && swap.newVolume !== name) {
    await discardScratch(run, swap.newVolume, plan.claim, foundEmptyIn(swap));
    await forgetNewVolume(run, swap);
  }
  // Someone may have freed it by hand while an earlier run was giving it back.
  if (annotations?.[SPARED] ?? labels?.[RETURNING]) {
    const metadata = { labels: { [RETURNING]: null }, annotations: { [SPARED]: null } };
    await run.update(VOLUMES, { name }, () => ({ metadata }));
  }
  await ensureTiedTo(run, volume, node);
  Object.assign(swap, { newVolume: name, uninspected: undefined, emptyOn });
  await run.save();
}

/** A release that wrote format 1 inspected nothing. An inspector would take the bytes of its mover for someone else's. */
function isEarlierCopy(run: Run, ends: Ends, { source }: Movers, volume: Volume): boolean {
  if (volume.metadata.annotations?.[SPARED]) return false;
  const { running, terminated } = source?.status?.containerStatuses?.[0]?.state ?? {};
  if ((running ?? terminated) && !source?.metadata.deletionTimestamp && isMadeFor(source, ends)) return true;
  const wasCopiedTo = ends.volume.warm && servesClaim(run, volume, ends.volume.claim);
  return ends.swap.uninspected === true && (wasCopiedTo || isMadeForItsClaim(volume));
}

/** One look at a new volume that hasn't been found empty yet. `volume` is absent until it is bound. */
export async function inspect(
  run: Run,
  supervisor: MoverSupervisor,
  { ends, route, movers, volume }: { ends: Ends; route: Route; movers: Movers; volume?: Volume },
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
  // A pool hands out blocks that still have old bytes, and wipes only their signatures.
  if (found.kind === 'nothing' || (found.kind === 'data' && isMadeForItsClaim(volume))) {
    const node = movers.inspector?.spec.nodeName;
    await adopt(run, ends, volume, { node, emptyOn: found.kind === 'nothing' ? node : undefined });
    return waiting;
  }
  await giveUpVolume(run, ends, volume);
  const message = `The new volume for ${claim}, ${describeStorage(volume)}, is not empty: it holds ${found.description}.`;
  throw new Problem('failed', `${message} No mover has written to it. ${UNTOUCHED}`, {
    id: 'volume-not-empty',
    fix: 'If nobody needs that, empty it. Otherwise roll back, after which no claim is given that volume.',
  });
}
