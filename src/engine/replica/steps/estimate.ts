import { recordOf } from '../../../journal/progress.ts';
import { readPod } from '../../../kube/read.ts';
import { isCreatedInOutage, rebuilds, type ReplicaPlan, type VolumePlan } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import { formatSpan, longestOf, NO_TIME, sumOf, type TimeEstimate } from '../../../model/time-estimate.ts';
import type { CopyTime } from '../../../mover/spec/copy-time.ts';
import {
  shorterOutageAdvice,
  LONG_OUTAGE_SECONDS,
  outageOf,
  restartGuess,
  spanAround,
  type OutageParts,
  type Restart,
} from '../../../planning/plan/outage.ts';
import type { Run } from '../../context/run.ts';
import { attachTime } from '../../volumes/attachments.ts';
import { METHODS, methodsOf } from '../../volumes/methods.ts';
import { planStaying, UNSTEERED } from './steering.ts';

async function roundTripSeconds(run: Run, replica: ReplicaPlan): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 3) {
    const began = performance.now();
    await readPod(run, replica.name);
    samples.push((performance.now() - began) / 1000);
  }
  return samples.toSorted((a, b) => a - b)[1] ?? 0;
}

/** How long the pods took to stop and start in earlier turns of this operation. */
function restartSeen({ operation }: Run): Restart | undefined {
  const records = Object.values(operation.replicas);
  const stops = records.flatMap(({ stopSeconds }) => stopSeconds ?? []);
  const starts = records.flatMap(({ startSeconds }) => startSeconds ?? []);
  return starts.length > 0 ? { stop: spanAround(stops), start: spanAround(starts) } : undefined;
}

/**
 * The time that attaching and detaching disks adds to the downtime. A detach is assumed to last as long as this run's
 * attaches.
 */
async function attachInOutage(run: Run, replica: ReplicaPlan, node: string): Promise<TimeEstimate> {
  const next = replica.to?.node ?? node;
  const kept = await Promise.all(
    methodsOf(replica).map(async (method) => (await method.staysAttached?.(run, replica)) ?? []),
  );
  // This reads the whole cluster, so it is called only if an attach takes time.
  const mayChangeNode = async (): Promise<boolean> =>
    !replica.to && (await planStaying(run, replica, 'new')) === UNSTEERED;
  async function timeFor(volume: VolumePlan): Promise<TimeEstimate> {
    const standIn = METHODS[volume.action].standInClaim?.(run, volume.claim);
    const times = await Promise.all([attachTime(run, volume.claim, node), standIn && attachTime(run, standIn, next)]);
    const once = times[1] && times[1].high > 0 ? times[1] : times[0];
    const twice = sumOf(once, once);
    if (kept.flat().includes(volume.claim))
      return once.low > 0 && (await mayChangeNode()) ? { low: 0, high: twice.high } : NO_TIME;
    // Nothing waits for the old disk to detach.
    if (isCreatedInOutage(volume)) return once;
    // A cold copy's mover has to wait for its disks too.
    if (volume.action === 'copy' && !volume.warm) return { low: once.low, high: 2 * twice.high };
    // A disk that is needed again at once on the same node may not be detached at all.
    return standIn || next !== node ? twice : { low: 0, high: twice.high };
  }
  return longestOf(await Promise.all(replica.volumes.map(timeFor)));
}

function warnIfLong(run: Run, replica: ReplicaPlan, outage: TimeEstimate): void {
  const hasWarned = Object.values(run.operation.replicas).some(
    ({ expected }) => expected && expected.high > LONG_OUTAGE_SECONDS,
  );
  if (hasWarned || outage.high <= LONG_OUTAGE_SECONDS) return;
  const message = `${replica.name} will be down for ${formatSpan(outage)}.`;
  const fix = shorterOutageAdvice(run.operation.plan, run.settings);
  run.emit({ type: 'finding', finding: { id: 'long-outage', severity: 'warning', message, fix } });
}

/**
 * Estimates and reports how long a replica will be down. Undefined if it is already down, or there is nothing to
 * estimate from.
 */
export async function estimateOutage(
  run: Run,
  replica: ReplicaPlan,
  work: CopyTime | undefined,
): Promise<OutageParts | undefined> {
  const record = recordOf(run.operation, replica);
  const pod = await readPod(run, replica.name);
  // A replica on an empty PV is down until the others have refilled it, which may take any time.
  const restart = restartSeen(run) ?? (pod && !rebuilds(replica) ? restartGuess(pod) : undefined);
  if (!pod?.spec.nodeName || !isReady(pod) || !restart) return (record.expected = undefined);

  const attach = await attachInOutage(run, replica, pod.spec.nodeName);
  const parts = { ...restart, attach, work: work ?? NO_TIME, roundTripSeconds: await roundTripSeconds(run, replica) };
  const downtime = outageOf(parts);
  if (work) warnIfLong(run, replica, downtime);
  record.expected = { ...downtime, floor: downtime.high - (work ? work.high - work.floor : 0) };
  run.emit({ type: 'estimate', replica: replica.name, downtime });
  return parts;
}
