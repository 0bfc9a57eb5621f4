import { formatDuration } from '../../model/duration.ts';
import type { KeptSnapshot, KeptVolume, SetResult } from '../../model/outcome.ts';
import { bytesOf, formatSize } from '../../model/quantity.ts';
import { count } from '../../model/wording.ts';
import { sizeText } from './changes.ts';
import { paint } from './colour.ts';
import { table } from './table.ts';
import { clean } from './text.ts';

export function volumesTotal(volumes: { size: string }[], noun: string): string {
  const bytes = volumes.reduce((sum, { size }) => sum + bytesOf(size), 0n);
  return `${count(volumes.length, noun)}, ${sizeText(bytes)}`;
}

/** Names are never cut here: they are what someone checks before agreeing to a deletion. */
function keptTable(volumes: KeptVolume[], kind: string, now: number): string[] {
  if (volumes.length === 0) return [];
  const rows = volumes.map(({ volume, claim, size, keptAt }) => {
    const age = (now - Date.parse(keptAt ?? '')) / 1000;
    return [claim, volume || '-', formatSize(size), Number.isNaN(age) ? '-' : formatDuration(age)].map(clean);
  });
  const [heading = '', ...lines] = table([['PVC', kind, 'SIZE', 'AGE'], ...rows], Infinity);
  return [paint('dim', heading), ...lines].map((line) => `  ${line}`);
}

const asVolume = ({ snapshot, ...rest }: KeptSnapshot): KeptVolume => ({ ...rest, volume: snapshot });

export const deletionTables = ({ deleted = [], deletedSnapshots = [] }: SetResult, now: number): string[] => [
  ...keptTable(deletedSnapshots.map(asVolume), 'SNAPSHOT', now),
  ...keptTable(deleted, 'PV', now),
];

/** Empty if these delete nothing. */
export function deletionTotals(sets: SetResult[]): string[] {
  const kinds = {
    snapshot: sets.flatMap((set) => set.deletedSnapshots ?? []),
    volume: sets.flatMap((set) => set.deleted ?? []),
  };
  return Object.entries(kinds).flatMap(([noun, all]) => (all.length > 0 ? volumesTotal(all, noun) : []));
}
