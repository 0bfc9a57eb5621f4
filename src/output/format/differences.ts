import { isRecord } from '../../model/json.ts';
import type { FieldDifference } from '../../model/manifest.ts';
import type { SetResult } from '../../model/outcome.ts';
import { paint } from './colour.ts';
import { clean, hang } from './text.ts';

function valueText(value: unknown): string {
  if (value === undefined) return '(unset)';
  return typeof value === 'string' && value !== '' ? value : JSON.stringify(value);
}

/** A whole volumeClaimTemplate that is added or removed is described by the plan. */
function changeText({ from, to }: FieldDifference): string {
  const isWhole = [from, to].some((value) => isRecord(value) && 'accessModes' in value);
  return isWhole ? (to === undefined ? 'removed' : 'added') : `${valueText(from)} → ${valueText(to)}`;
}

/** The immutable fields that differ from the manifest, under the name of each object. */
export function differenceLines({ manifest }: SetResult, width: number): string[] {
  const byObject = Map.groupBy(manifest?.differences ?? [], ({ kind, name }) => `${kind} ${name}`);
  return [...byObject].flatMap(([object, differences]) => [
    `  ${paint('dim', clean(`${object}: cluster → manifest`))}`,
    ...differences.flatMap((difference) => {
      const [field, change] = [`    ${clean(difference.field)}:`, clean(changeText(difference))];
      return `${field} ${change}`.length <= width ? `${field} ${change}` : [field, ...hang('      ', change, width)];
    }),
  ]);
}
