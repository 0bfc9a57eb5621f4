import { randomUUID } from 'node:crypto';
import { recordOf, swapsOf } from '../../../journal/progress.ts';
import { VOLUMES } from '../../../kube/kinds.ts';
import { readPodsOfReplica } from '../../../kube/read.ts';
import { readUsage } from '../../../kube/usage.ts';
import { named } from '../../../model/cluster-state.ts';
import type { Claim, Pod, Volume } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { Problem } from '../../../model/problem.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { capacityOf } from '../../../model/replicas.ts';
import { longestOf } from '../../../model/time-estimate.ts';
import { isOnSeveralNodes, isStatefulSet } from '../../../model/workload.ts';
import { coldCopyTime, finalPassTime, type CopyTime } from '../../../mover/spec/copy-time.ts';
import { lastingProblem } from '../../../mover/spec/failure.ts';
import { isBlock } from '../../../mover/spec/pod.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import { waitFor, type Run, type WaitResult } from '../../context/run.ts';
import { ensureTiedToPod } from '../host-path.ts';
import type { PrepareDepth } from '../method.ts';
import { bindsAtOnce, boundVolumeOf, provisioningWarning, type CopyEndpoints } from '../staging/endpoints.ts';
import { ErrorTimer } from '../staging/error-timer.ts';
import { ensureReachable, routeFinder, type Route } from '../staging/route.ts';
import { inspect, requireOwnStorage, wasFoundEmpty } from './inspect.ts';
import { copiedVolumesOf, verifyModeOf } from './lookups.ts';
import { ProgressEvents, progressKeyOf } from './progress.ts';
import { readMovers } from './remove.ts';
import { ensureStaging } from './staging.ts';
import { MoverSupervisor, type MoverRequest, type MoverState } from './supervisor.ts';

/** A smaller copy mostly measures how long the mover takes to start, not the speed of the disks. */
const MIN_SAMPLE_BYTES = 256 * 2 ** 20;

/** The slowest of this operation's cold copies so far. */
function measuredRate({ operation }: Run): number | undefined {
  const rates = operation.plan.replicas.flatMap((replica) => {
    const { syncSeconds } = recordOf(operation, replica);
    const cold = swapsOf(operation, replica).filter(({ plan }) => plan.action === 'copy' && !plan.warm);
    const bytes = Math.max(0, ...cold.map(({ record }) => record.verifiedBytes ?? 0));
    return syncSeconds && bytes >= MIN_SAMPLE_BYTES ? bytes / syncSeconds : [];
  });
  return rates.length > 0 ? Math.min(...rates) : undefined;
}

/** Uses the kubelet's usage figure if we may read it. Otherwise assumes that the volume is full. */
async function coldTimeOf(run: Run, pod: Pod | undefined, claim: Claim): Promise<CopyTime> {
  const { usage } = await readUsage(run.cluster, pod ? [pod] : []);
  const used = usage.get(`${run.namespace}/${claim.metadata.name}`)?.usedBytes;
  return coldCopyTime(used ?? Number(capacityOf(claim)), used === undefined ? 'capacity' : 'used', measuredRate(run));
}

/** Checks the new PVs that are bound so far. Returns them by the name of the PVC that each is for. */
async function checkVolumes(
  run: Run,
  replica: ReplicaPlan,
  route: Route,
  all: CopyEndpoints[],
): Promise<Map<string, Volume>> {
  const everyVolume = await run.cluster.list(VOLUMES);
  const volumes = new Map<string, Volume>();
  for (const ends of all.filter(({ staging }) => boundVolumeOf(staging))) {
    const { staging, claim, volume: plan } = ends;
    const volume = named(everyVolume, boundVolumeOf(staging));
    if (!volume) {
      throw new Problem('failed', `The new volume for ${plan.claim} has been deleted.`, { id: 'claim-changed' });
    }
    await requireOwnStorage(run, ends, volume, everyVolume);
    const room = bytesOf(volume.spec.capacity?.storage);
    const amounts = { needed: Number(capacityOf(claim)), room: Number(room) };
    if (isBlock(claim) && room < capacityOf(claim))
      throw lastingProblem(plan.claim, { cause: 'bytes', message: '', amounts });
    volumes.set(plan.claim, volume);
  }
  await ensureReachable(run, replica, route, [...volumes.values()]);
  return volumes;
}

function announce(events: ProgressEvents, reports: MoverReport[]): void {
  const busy = reports.filter(({ phase }) => phase === 'copying');
  if (busy.length === 0) return;
  events.step('copying', busy.every(({ lastPassAt }) => lastPassAt) ? 'catching up' : undefined);
  events.progress(busy);
}

const reportOf = (state: MoverState | undefined): MoverReport | undefined =>
  state && 'report' in state ? state.report : undefined;

/** A replica's volumes are copied in parallel, so the slowest one decides. */
async function timeOf(
  run: Run,
  replica: ReplicaPlan,
  route: Route,
  all: CopyEndpoints[],
  states: MoverState[],
): Promise<CopyTime> {
  const each = await Promise.all(
    all.map(async ({ claim }, index) => {
      const { backlog, tracking } = reportOf(states[index]) ?? {};
      return backlog
        ? finalPassTime(backlog, verifyModeOf(run, replica), tracking?.seconds)
        : coldTimeOf(run, route.pod, claim);
    }),
  );
  return { ...longestOf(each), floor: Math.max(...each.map(({ floor }) => floor)) };
}

function recordMeasurements(run: Run, replica: ReplicaPlan, states: MoverState[]): void {
  const backlogs = states.flatMap((state) => reportOf(state)?.backlog ?? []);
  const record = recordOf(run.operation, replica);
  if (backlogs.length === states.length) record.dataBytes = backlogs.reduce((sum, { whole }) => sum + whole.bytes, 0);
  // A block volume has no files to count, and a cold copy has not listed them yet.
  const counts = states.map((state) => reportOf(state)?.backlog?.dataFiles ?? NaN);
  record.dataFiles = counts.some(Number.isNaN) ? undefined : counts.reduce((sum, files) => sum + files, 0);
}

/** Provisions a replica's new volumes and copies into them while it runs. */
export async function ensureCopiedAhead(
  run: Run,
  replica: ReplicaPlan,
  depth: PrepareDepth,
): Promise<CopyTime | undefined> {
  const volumes = copiedVolumesOf(replica);
  const token = randomUUID();
  const supervisorsFor = (order: MoverRequest): MoverSupervisor[] =>
    volumes.map(() => new MoverSupervisor(run, replica, order));
  const inspectors = supervisorsFor({ kind: 'inspect', token });
  const copiers = supervisorsFor({ kind: 'catch-up', token, skipIfRunning: depth !== 'now' });
  const isFarEnough = ({ answered, caughtUp }: MoverReport): boolean =>
    ({ begun: true, once: caughtUp, now: answered === token })[depth];
  const findRoute = routeFinder(run, replica);
  const events = new ProgressEvents(run, replica.name);
  const timer = new ErrorTimer(run);
  let checked = { setting: '', volumes: new Map<string, Volume>() };
  await ensureTiedToPod(run, replica);
  if (!isStatefulSet(replica.name))
    recordOf(run.operation, replica).onSeveralNodes =
      isOnSeveralNodes(await readPodsOfReplica(run, replica.name), replica.name) || undefined;

  async function look(): Promise<WaitResult<CopyTime>> {
    const all: CopyEndpoints[] = [];
    for (const staged of await Promise.all(volumes.map((volume) => ensureStaging(run, replica, volume)))) {
      if ('wait' in staged) return staged;
      all.push(staged.done);
    }
    const unbound = all.filter(({ staging }) => !boundVolumeOf(staging));
    for (const ends of unbound) {
      events.step('provisioning');
      if (!(await bindsAtOnce(run, ends.staging))) continue;
      return waitFor(`a new volume for ${ends.volume.claim}`, await provisioningWarning(run, ends, timer));
    }

    let route = await findRoute();
    const setting = JSON.stringify([route.target, all.map(({ staging }) => boundVolumeOf(staging))]);
    if (setting !== checked.setting && unbound.length < all.length) {
      checked = { setting, volumes: await checkVolumes(run, replica, route, all) };
      route = await findRoute();
    }

    const states = await Promise.all(
      all.map(async (ends, index) => {
        const movers = await readMovers(run, ends.volume.claim);
        if (wasFoundEmpty(ends)) return (copiers[index] as MoverSupervisor).advance(ends, route, movers);
        const volume = boundVolumeOf(ends.staging) ? checked.volumes.get(ends.volume.claim) : undefined;
        return inspect(run, inspectors[index] as MoverSupervisor, { ends, route, movers, volume });
      }),
    );
    const reports = states.flatMap((state) => ('report' in state ? [state.report] : []));
    announce(events, reports);

    const waiting = states.find((state) => 'wait' in state);
    if (!waiting && unbound.length === 0 && reports.every(isFarEnough)) {
      events.step('prepared');
      recordMeasurements(run, replica, states);
      return { done: await timeOf(run, replica, route, all, states) };
    }
    return {
      ...(waiting ?? { wait: { reason: 'the copy', isForCopy: true } }),
      progress: `${checked.setting} ${all.map(wasFoundEmpty).join()} ${progressKeyOf(reports, run.settings.bytesPerSecond)}`,
    };
  }

  return run.until(replica.name, look, { everyMs: 500 });
}
