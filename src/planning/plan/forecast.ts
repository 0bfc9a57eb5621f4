import { formatDuration } from '../../model/duration.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import type { Pod } from '../../model/objects.ts';
import type { Forecast } from '../../model/outcome.ts';
import { copies, type Plan, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { longestOf, NO_TIME, type TimeEstimate } from '../../model/time-estimate.ts';
import { TRAITS } from '../../model/volume-methods.ts';
import { podOfReplica } from '../../model/workload.ts';
import { ASSUMED_RATE, coldCopyTime, OVERHEAD } from '../../mover/spec/copy-time.ts';
import { shorterOutageAdvice, LONG_OUTAGE_SECONDS, outageOf, restartGuess } from './outage.ts';

const DEFAULT_SETTLE_SECONDS = 10;

export interface Evidence {
  pods: Pod[];
  /** By PVC name. */
  usedBytes: ReadonlyMap<string, number>;
  /** By replica name: what an earlier run has measured. */
  measured: Record<string, { expected?: TimeEstimate; dataBytes?: number } | undefined>;
}

const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

const copiesIn = ({ volumes }: ReplicaPlan): (VolumePlan & { action: 'copy' })[] =>
  volumes.filter((volume) => volume.action === 'copy');

/** `replicas` are those that have yet to get their turn. */
export function forecastOf(replicas: ReplicaPlan[], settings: Settings, evidence: Evidence): Forecast {
  const { pods, usedBytes, measured } = evidence;
  const sizeOf = ({ claim, from }: VolumePlan): number => usedBytes.get(claim) ?? Number(bytesOf(from.size));
  const dataOf = (replica: ReplicaPlan): number =>
    measured[replica.name]?.dataBytes ?? sum(copiesIn(replica).map(sizeOf));
  const unmeasured = replicas.filter(({ name }) => !measured[name]?.expected);
  const stopped = unmeasured.filter(({ state }) => state === 'serving');

  function downtimeOf(replica: ReplicaPlan): TimeEstimate[] {
    const [pod, expected] = [podOfReplica(pods, replica.name), measured[replica.name]?.expected];
    if (!pod || replica.state !== 'serving' || expected) return expected ? [expected] : [];
    const work = longestOf(
      copiesIn(replica).map((volume) =>
        volume.warm ? OVERHEAD : coldCopyTime(sizeOf(volume), usedBytes.has(volume.claim) ? 'used' : 'capacity'),
      ),
    );
    return [outageOf({ ...restartGuess(pod), work, attach: NO_TIME, roundTripSeconds: 0 })];
  }
  const downtimes = replicas.flatMap(downtimeOf);
  const warm = stopped.flatMap(copiesIn).filter((volume) => volume.warm);
  const untimed = stopped.flatMap(({ volumes }) => volumes.flatMap(({ action }) => TRAITS[action].unknownTime ?? []));
  const unknown = {
    changes: warm.length > 0,
    snapshot: untimed.includes('snapshot'),
    attach: stopped.some((replica) => replica.to ?? !copiesIn(replica).some((volume) => volume.warm)),
    refill: untimed.includes('refill'),
  };

  const rate = Math.min(ASSUMED_RATE, settings.bytesPerSecond ?? Infinity);
  const ahead = unmeasured.flatMap(copiesIn).filter((volume) => volume.warm);
  const atOnce = Math.min(settings.parallel, unmeasured.filter(copies).length || 1);
  const turns = downtimes.map(({ high }) => high + (settings.settleSeconds ?? DEFAULT_SETTLE_SECONDS));
  const isCapacity = replicas
    .filter(({ name }) => measured[name]?.dataBytes === undefined)
    .flatMap(copiesIn)
    .some(({ claim }) => !usedBytes.has(claim));
  return {
    data: replicas.some(copies) ? { bytes: sum(replicas.map(dataOf)), isCapacity } : undefined,
    seconds:
      untimed.length > 0 ? undefined : sum(ahead.map(sizeOf)) / rate / atOnce + (settings.prepare ? 0 : sum(turns)),
    assumedRate: unmeasured.some(copies) ? rate : undefined,
    downtime: downtimes.length > 0 ? longestOf(downtimes) : undefined,
    unknown: (['changes', 'snapshot', 'attach', 'refill'] as const).filter((part) => unknown[part]),
    worstCaseSeconds: unknown.changes ? Math.max(...warm.map(sizeOf)) / ASSUMED_RATE : undefined,
  };
}

/** Warns of a long downtime. Says nothing for a cold copy, which the check cold-copy reports. */
export function longOutageFindings(
  plan: Plan,
  settings: Settings,
  { downtime, worstCaseSeconds = 0, data }: Forecast,
): Finding[] {
  const hasColdCopy = plan.replicas.flatMap(copiesIn).some(({ warm }) => !warm);
  const seconds = (downtime?.high ?? 0) + worstCaseSeconds;
  if (!data || hasColdCopy || seconds <= LONG_OUTAGE_SECONDS) return [];
  const worstCase = settings.trackWrites
    ? "If its writes can't be tracked, a"
    : "If most of its files change, as a database's do, a";
  const condition = worstCaseSeconds > 0 ? worstCase : 'A';
  const message = `${condition} replica may be down for ${formatDuration(seconds)}.`;
  return [
    {
      id: 'long-outage',
      severity: worstCaseSeconds > 0 ? 'info' : 'warning',
      message,
      fix: shorterOutageAdvice(plan, settings),
    },
  ];
}
