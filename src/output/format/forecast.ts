import { formatDuration } from '../../model/duration.ts';
import type { Forecast, SetResult } from '../../model/outcome.ts';
import { formatBytes } from '../../model/quantity.ts';
import { formatSpan, longestOf } from '../../model/time-estimate.ts';
import { onlyPrepares } from './changes.ts';
import { field } from './fields.ts';

function dataText(forecasts: Forecast[]): string[] {
  const data = forecasts.flatMap((forecast) => forecast.data ?? []);
  if (data.length === 0) return [];
  const bytes = formatBytes(data.reduce((sum, each) => sum + each.bytes, 0));
  return [data.some(({ isCapacity }) => isCapacity) ? `up to ${bytes}; how much is in use isn't known yet` : bytes];
}

function durationText(forecasts: Forecast[]): string {
  const seconds = forecasts.reduce((sum, forecast) => sum + (forecast.seconds ?? NaN), 0);
  const bySnapshot = forecasts.some(({ unknown }) => unknown.includes('snapshot'));
  const pace = bySnapshot ? 'the provider takes and restores snapshots' : 'a replica gets its data from its peers';
  if (Number.isNaN(seconds)) return `not known: it depends on how fast ${pace}`;
  const [rate] = forecasts.flatMap(({ assumedRate }) => assumedRate ?? []);
  return `about ${formatDuration(seconds)}${rate ? `, if a disk is copied at ${formatBytes(rate)}/s` : ''}`;
}

export function downtimeTexts(sets: SetResult[]): string[] {
  const forecasts = sets.flatMap(({ forecast }) => forecast ?? []);
  const spans = forecasts.flatMap(({ downtime }) => downtime ?? []);
  if (spans.length === 0) return [];
  const worstCase = Math.max(...forecasts.map(({ worstCaseSeconds = 0 }) => worstCaseSeconds));
  const parts = {
    changes: `the final copy of the files that change (${formatDuration(worstCase)} if all do)`,
    snapshot: 'a snapshot and its restore, which are timed before the first stop',
    attach: 'any detach and attach',
    refill: 'the time to get its data from its peers',
  };
  const unknown = [...new Set(forecasts.flatMap((forecast) => forecast.unknown))].map((part) => parts[part]);
  const each = `${onlyPrepares(sets) ? 'none in this run; at the cutover, ' : ''}${formatSpan(longestOf(spans))} ${sets.some(({ plan }) => plan?.rename) ? 'for all pods together' : 'a replica'}`;
  const [cap] = sets.flatMap(({ terms }) => terms?.capSeconds ?? []);
  return [
    unknown.length === 0 ? each : `${each}, plus what isn't known yet: ${unknown.join(', and ')}`,
    ...(cap === undefined ? [] : [`--max-downtime is ${formatDuration(cap)}`]),
  ];
}

export function forecastFields(sets: SetResult[], width: number): string[] {
  const forecasts = sets.flatMap(({ forecast }) => forecast ?? []);
  if (forecasts.length === 0) return [];
  return [
    ...field('Data', dataText(forecasts), width),
    ...field('Duration', [durationText(forecasts)], width),
    ...field('Downtime', downtimeTexts(sets), width),
  ];
}
