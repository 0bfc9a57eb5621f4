import { VOLUMES } from '../../cluster/kinds.ts';
import { SPARED } from '../../model/marks.ts';
import type { Volume } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { describeStorage, isMadeForItsClaim, overlapping } from '../../model/storage.ts';
import { listOf } from '../../model/wording.ts';
import { waitFor, type Run } from '../../run/run.ts';
import { ensureTiedTo } from '../host-path.ts';
import { boundVolumeOf, type Ends } from './ends.ts';
import { dismissMovers, type Movers } from './remove.ts';
import type { Route } from './route.ts';
import { discardScratch } from './scratch.ts';
import { ensureSpared } from './spare.ts';
import { isMadeFor, type MoverState, type MoverSupervisor } from './supervisor.ts';

// Rule 8. The journal names a new volume only once it was found empty, so what is on that volume is a mover's own.

const UNTOUCHED = 'It is set to Retain, and no command of ours deletes it.';

export const wasFoundEmpty = ({ swap, staging }: Ends): boolean =>
  swap.newVolume !== undefined && swap.newVolume === boundVolumeOf(staging);

/** Stops the copy if another volume names the storage of the new one. */
export async function requireOwnStorage(run: Run, claim: string, volume: Volume, all: Volume[]): Promise<void> {
  const others = overlapping(volume, all);
  if (others.length === 0) return;
  await ensureSpared(run, volume);
  await dismissMovers(run, claim);
  const message = `The new volume for ${claim}, ${describeStorage(volume)}, shares its storage with ${listOf(others.map(describeStorage))}.`;
  throw new Problem('failed', `${message} ${UNTOUCHED}`, {
    id: 'volume-overlap',
    fix: 'Roll back and choose a class that gives each claim storage of its own, or remove the PersistentVolume that is one too many.',
  });
}

async function adopt(run: Run, { swap, volume: plan }: Ends, volume: Volume, node: string | undefined): Promise<void> {
  if (swap.newVolume) await discardScratch(run, swap.newVolume, plan.claim, swap.newVolume);
  if (volume.metadata.annotations?.[SPARED]) {
    await run.update(VOLUMES, volume.metadata, () => ({ metadata: { annotations: { [SPARED]: null } } }));
  }
  await ensureTiedTo(run, volume, node);
  swap.newVolume = volume.metadata.name;
  await run.save();
}

/** One look at a new volume that hasn't been found empty yet. `volume` is absent until it is bound. */
export async function inspect(
  run: Run,
  supervisor: MoverSupervisor,
  { ends, route, movers, volume }: { ends: Ends; route: Route; movers: Movers; volume?: Volume },
): Promise<MoverState> {
  const { claim } = ends.volume;
  const waiting = waitFor(`the new volume for ${claim} to be inspected`);
  // Only a release that wrote format 1 starts these before the journal names their volume.
  const writer = [movers.receiver, movers.source].find((mover) => isMadeFor(mover, ends));
  if (writer && volume) {
    await adopt(run, ends, volume, writer.spec.nodeName);
    return waiting;
  }

  const state = await supervisor.advance(ends, route, movers);
  if ('wait' in state) return state;
  const found = 'report' in state ? state.report.found : undefined;
  if (!volume || !found) return waiting;
  // A pool hands out blocks that still have old bytes, and wipes only their signatures.
  if (found.kind === 'nothing' || (found.kind === 'data' && isMadeForItsClaim(volume))) {
    await adopt(run, ends, volume, movers.inspector?.spec.nodeName);
    return waiting;
  }
  await ensureSpared(run, volume);
  await dismissMovers(run, claim);
  const message = `The new volume for ${claim}, ${describeStorage(volume)}, is not empty: it holds ${found.description}.`;
  throw new Problem('failed', `${message} Nothing was written to it. ${UNTOUCHED}`, {
    id: 'volume-not-empty',
    fix: 'If nobody needs that, empty it. Otherwise roll back, after which no claim is given that volume.',
  });
}
