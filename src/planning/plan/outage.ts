import type { Pod } from '../../model/objects.ts';
import { copies, type Plan } from '../../model/plan.ts';
import { sumOf, type Span } from '../../model/span.ts';

/** An outage that is worth another way, if there is one. */
export const LONG_OUTAGE_SECONDS = 60;

/** A wider range would promise nothing. Its upper end is the promise, so the lower gives way. */
const WIDEST = 3;
/** Those in sequence, and the watch events between them. */
const ROUND_TRIPS = { low: 14, high: 24 };
/** A pod that turned Ready later than this after its start was unready for some other reason. */
const LONGEST_START_SECONDS = 1800;

export interface Restart {
  stop: Span;
  start: Span;
}

export interface OutageParts extends Restart {
  /** What is done to its volumes while it is down. */
  work: Span;
  attach: Span;
  roundTripSeconds: number;
}

export function outageOf({ stop, start, work, attach, roundTripSeconds: each }: OutageParts): Span {
  const { low, high } = sumOf(stop, start, work, attach, {
    low: ROUND_TRIPS.low * each,
    high: ROUND_TRIPS.high * each,
  });
  return { low: Math.max(low, high / WIDEST), high };
}

/** From the moment of giving up, until the replica serves on its old volumes. */
export const comebackOf = ({ start, roundTripSeconds }: OutageParts): number =>
  start.high + ROUND_TRIPS.low * roundTripSeconds;

/** What to expect of something that has taken these times. */
export const spanAround = (seconds: number[]): Span => ({
  low: 0.5 * Math.min(...seconds),
  high: 1.5 * Math.max(...seconds) + 0.5,
});

/** By how long a pod took to start, and by its probes and hooks, before any restart has been timed. */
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

/** What would spare the application's clients a long outage. */
export function betterWays(plan: Plan): string {
  const ways = [
    ...(plan.maySnapshot
      ? ['--strategy snapshot works here: the provider then moves only the blocks that changed.']
      : []),
    'Hand the leader over first, with --leader-selector and --switchover, so that only followers are down.',
    'If peers can refill a replica, --strategy rebuild copies nothing.',
  ];
  const changesClass = plan.replicas
    .filter(copies)
    .some(({ volumes }) => volumes.some(({ from, to }) => from.storageClass !== to.storageClass));
  const inPlace = "If the driver can change a disk's type in place, --to-attributes-class needs no restart.";
  return [...ways, ...(changesClass ? [inPlace] : [])].join(' ');
}
