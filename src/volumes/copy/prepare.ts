import { randomUUID } from 'node:crypto';
import { VOLUMES } from '../../cluster/kinds.ts';
import { Problem } from '../../model/problem.ts';
import { bytesOf } from '../../model/quantity.ts';
import { capacityOf } from '../../model/replicas.ts';
import { coldDowntime } from '../../mover/estimate.ts';
import { lastingProblem } from '../../mover/failure.ts';
import { isBlock } from '../../mover/pod.ts';
import type { MoverReport } from '../../mover/report.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import { waitFor, type Probe, type Run } from '../../run/run.ts';
import { bindsAtOnce, boundVolumeOf, ensureStaging, provisioningTrouble, type Ends } from './ends.ts';
import { copiedVolumesOf } from './lookups.ts';
import { Patience } from './patience.ts';
import { headwayOf, ProgressEvents } from './progress.ts';
import { readMovers } from './remove.ts';
import { ensureReachable, routeFinder, type Route } from './route.ts';
import { discardScratch } from './scratch.ts';
import { MoverSupervisor, type MoverState } from './supervisor.ts';

/** Checks the volumes that are bound by now, and journals them. */
async function adoptVolumes(run: Run, replica: ReplicaPlan, route: Route, all: Ends[]): Promise<void> {
  const bound = all.filter(({ staging }) => boundVolumeOf(staging));
  const volumes = await Promise.all(
    bound.map(async ({ staging, claim, volume: { claim: name } }) => {
      const volume = await run.cluster.get(VOLUMES, { name: boundVolumeOf(staging) ?? '' });
      if (!volume) throw new Problem('failed', `The new volume for ${name} has been deleted.`, { id: 'claim-changed' });
      const room = bytesOf(volume.spec.capacity?.storage);
      const message = `${capacityOf(claim)} ${room}`;
      if (isBlock(claim) && room < capacityOf(claim)) throw lastingProblem(name, { cause: 'bytes', message });
      return volume;
    }),
  );
  const unrecorded = bound.filter(({ swap, staging }) => swap.newVolume !== boundVolumeOf(staging));
  for (const { swap, staging, volume } of unrecorded) {
    if (swap.newVolume) await discardScratch(run, swap.newVolume, volume.claim);
    swap.newVolume = boundVolumeOf(staging);
  }
  if (unrecorded.length > 0) await run.save();
  await ensureReachable(run, replica, route, volumes);
}

function announce(events: ProgressEvents, reports: MoverReport[]): void {
  const busy = reports.filter(({ phase }) => phase === 'copying' || phase === 'verifying');
  if (busy.length === 0) return;
  const phase = busy.some((report) => report.phase === 'copying') ? 'copying' : 'verifying';
  events.step(phase, busy.every(({ lastPassAt }) => lastPassAt) ? 'catching up' : undefined);
  events.progress(busy.filter((report) => report.phase === phase));
}

/** A replica's volumes are copied side by side, so the slowest counts. Undefined until each has been measured. */
function downtimeOf(all: Ends[], states: MoverState[]): number | undefined {
  const each = all.map(({ volume, claim }, index) => {
    const state = states[index];
    if (!volume.warm) return coldDowntime(Number(capacityOf(claim)));
    return (state && 'report' in state ? state.report.downtimeSeconds : undefined) ?? NaN;
  });
  return Math.max(...each) || undefined;
}

/**
 * Provisions a replica's new volumes and copies into them while it runs. Each call waits for passes that began after
 * it, so the space check and the estimate are fresh, and the movers are resting when it returns.
 */
export async function ensurePrepared(run: Run, replica: ReplicaPlan): Promise<{ downtimeSeconds?: number }> {
  const volumes = copiedVolumesOf(replica);
  if (volumes.length === 0) return {};
  const token = randomUUID();
  const supervisors = new Map(
    volumes.map(({ claim }) => [claim, new MoverSupervisor(run, replica, { kind: 'catch-up', token })]),
  );
  const findRoute = routeFinder(run, replica);
  const events = new ProgressEvents(run, replica.name);
  const patience = new Patience(run);
  let adopted = '';

  async function look(): Promise<Probe<{ downtimeSeconds?: number }>> {
    const all: Ends[] = [];
    for (const staged of await Promise.all(volumes.map((volume) => ensureStaging(run, replica, volume)))) {
      if ('wait' in staged) return staged;
      all.push(staged.done);
    }
    const unbound = all.filter(({ staging }) => !boundVolumeOf(staging));
    for (const ends of unbound) {
      events.step('provisioning');
      if (!(await bindsAtOnce(run, ends.staging))) continue;
      return waitFor(`a new volume for ${ends.volume.claim}`, await provisioningTrouble(run, ends, patience));
    }

    let route = await findRoute();
    const toAdopt = JSON.stringify([route.target, all.map(({ staging }) => boundVolumeOf(staging))]);
    if (toAdopt !== adopted && unbound.length < all.length) {
      await adoptVolumes(run, replica, route, all);
      route = await findRoute();
      adopted = toAdopt;
    }

    const states = await Promise.all(
      all.map(async (ends) => {
        const { claim } = ends.volume;
        return (supervisors.get(claim) as MoverSupervisor).advance(ends, route, await readMovers(run, claim));
      }),
    );
    const reports = states.flatMap((state) => ('report' in state ? [state.report] : []));
    announce(events, reports);
    const downtimeSeconds = downtimeOf(all, states);
    if (downtimeSeconds !== undefined) events.estimate(downtimeSeconds);

    const waiting = states.find((state) => 'wait' in state);
    if (!waiting && unbound.length === 0 && reports.every(({ answered }) => answered === token)) {
      events.step('prepared');
      return { done: { downtimeSeconds } };
    }
    return {
      ...(waiting ?? waitFor('the copy')),
      progress: `${adopted} ${headwayOf(reports, run.settings.bytesPerSecond)}`,
    };
  }

  return run.until(replica.name, look, { everyMs: 500 });
}
