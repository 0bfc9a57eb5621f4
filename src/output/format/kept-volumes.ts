import { formatDuration } from '../../model/duration.ts';
import type { KeptSnapshot, KeptVolume, SetResult } from '../../model/outcome.ts';
import { formatSize } from '../../model/quantity.ts';
import { paint } from './colour.ts';
import { table } from './table.ts';
import { clean } from './text.ts';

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
