import { formatDuration } from './duration.ts';

/** An estimate, in seconds. */
export interface TimeEstimate {
  low: number;
  high: number;
}

export const NO_TIME: TimeEstimate = { low: 0, high: 0 };

export const sumOf = (...spans: TimeEstimate[]): TimeEstimate =>
  spans.reduce((sum, { low, high }) => ({ low: sum.low + low, high: sum.high + high }), NO_TIME);

/** The estimate for tasks that run in parallel. */
export const longestOf = (spans: TimeEstimate[]): TimeEstimate => ({
  low: Math.max(0, ...spans.map(({ low }) => low)),
  high: Math.max(0, ...spans.map(({ high }) => high)),
});

export const formatSpan = ({ low, high }: TimeEstimate): string => `${formatDuration(low)} to ${formatDuration(high)}`;
