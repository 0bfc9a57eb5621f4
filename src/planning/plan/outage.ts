import type { Settings } from '../../model/goal.ts';
import type { Pod } from '../../model/objects.ts';
import { volumesOf, type Plan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { sumOf, type TimeEstimate } from '../../model/time-estimate.ts';

/** Above this downtime, the user is told of ways to shorten it. */
export const LONG_OUTAGE_SECONDS = 60;

/** The largest ratio of an estimate's upper end to its lower end. A wider range is narrowed by raising the lower end. */
const WIDEST = 3;
/** How many API requests and watch events follow one another while a replica is down. */
const ROUND_TRIPS = { low: 14, high: 24 };
/** A pod that turned Ready later than this after its start was unready for some other reason. */
const LONGEST_START_SECONDS = 1800;

export interface Restart {
  stop: TimeEstimate;
  start: TimeEstimate;
}

export interface OutageParts extends Restart {
  /** The time spent on the replica's volumes while it is down. */
  work: TimeEstimate;
  attach: TimeEstimate;
  roundTripSeconds: number;
}

export function outageOf({ stop, start, work, attach, roundTripSeconds: each }: OutageParts): TimeEstimate {
  const { low, high } = sumOf(stop, start, work, attach, {
    low: ROUND_TRIPS.low * each,
    high: ROUND_TRIPS.high * each,
  });
  return { low: Math.max(low, high / WIDEST), high };
}

/** The seconds from aborting a turn until the replica is Ready on its old PVs. */
export const recoverySecondsOf = ({ start, roundTripSeconds }: OutageParts): number =>
  start.high + ROUND_TRIPS.low * roundTripSeconds;

/** Estimates how long a step will take, from how long it took before. */
export const spanAround = (seconds: number[]): TimeEstimate => ({
  low: 0.5 * Math.min(...seconds),
  high: 1.5 * Math.max(...seconds) + 0.5,
});

/** Estimates a restart before any has been timed, from the pod's last start, its probes and its preStop hook. */
export function restartGuess({ spec, status }: Pod): Restart {
  const starts = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].flatMap(
    ({ state }) => (state?.running ?? state?.terminated)?.startedAt ?? [],
  );
  const readyAt = status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '';
  const took = (Date.parse(readyAt) - Math.min(...starts.map((time) => Date.parse(time)))) / 1000;
  const probes = spec.containers.flatMap(({ readinessProbe, startupProbe }) => [readinessProbe, startupProbe]);
  const delay = Math.max(0, ...probes.map((probe) => probe?.initialDelaySeconds ?? 0));
  const period = Math.max(0, ...probes.map((probe) => (probe ? (probe.periodSeconds ?? 10) : 0)));
  const seen = took >= 0 && took < LONGEST_START_SECONDS ? took : 0;
  const pause = Math.max(0, ...spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds ?? 0));
  return {
    stop: { low: pause, high: pause + 1.5 },
    start: { low: Math.max(delay, seen / 2), high: Math.max(delay + period, seen) + 1.5 },
  };
}

/** Advice on how to avoid a long outage for the application's clients. */
export function shorterOutageAdvice(plan: Plan, { trackWrites }: Pick<Settings, 'trackWrites'>): string {
  const mayTrack = !trackWrites && volumesOf(plan).some((volume) => volume.action === 'copy' && volume.warm);
  const ways = [
    ...(mayTrack ? ['With --track-writes, the final pass reads only the blocks that were written.'] : []),
    ...(plan.maySnapshot
      ? ['--strategy snapshot works here: the provider then moves only the blocks that changed.']
      : []),
    'Hand the leader over first, with --leader-selector and --switchover, so that only followers are down.',
    'If peers can refill a replica, --strategy rebuild copies nothing.',
  ];
  const copied = volumesOf(plan).filter(({ action }) => action === 'copy');
  // A VolumeAttributesClass can't shrink a disk, or change its access modes.
  const mayModify =
    copied.some(({ from, to }) => from.storageClass !== to.storageClass) &&
    copied.every(({ from, to }) => bytesOf(to.size) >= bytesOf(from.size) && to.accessMode === undefined);
  const inPlace = "If the driver can change a disk's type in place, --to-attributes-class needs no restart.";
  return [...ways, ...(mayModify ? [inPlace] : [])].join(' ');
}
