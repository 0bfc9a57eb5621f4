import { formatDuration } from './duration.ts';

/** An estimate, in seconds. */
export interface Span {
  low: number;
  high: number;
}

export const NO_TIME: Span = { low: 0, high: 0 };

export const sumOf = (...spans: Span[]): Span =>
  spans.reduce((sum, { low, high }) => ({ low: sum.low + low, high: sum.high + high }), NO_TIME);

/** The estimate for tasks that run in parallel. */
export const longestOf = (spans: Span[]): Span => ({
  low: Math.max(0, ...spans.map(({ low }) => low)),
  high: Math.max(0, ...spans.map(({ high }) => high)),
});

export const formatSpan = ({ low, high }: Span): string => `${formatDuration(low)} to ${formatDuration(high)}`;
