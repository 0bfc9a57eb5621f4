import type { Location } from '../../model/plan.ts';
import { count } from '../../model/wording.ts';
import type { Row } from './board.ts';
import { paint } from './colour.ts';

const MOST_NAMES = 3;

export const MOMENTS = {
  BEFORE: (row: Row): Location => row.move?.from ?? row,
  NOW: (row: Row): Location => row,
  AFTER: (row: Row): Location => row.move?.to ?? row,
};

const byName = (a = '', b = ''): number => a.localeCompare(b, 'en', { numeric: true });

function namesText(rows: Row[]): string {
  const names = rows.map(({ label }) => label).sort(byName);
  return names.length > MOST_NAMES ? count(names.length, 'replica') : names.join(', ') || paint('dim', '-');
}

/**
 * Which replicas are on which node at these moments, as a table with headings. Nothing, unless one moves. With more
 * nodes than `most` lines hold, it is by zone alone.
 */
export function placesTable(rows: Row[], moments: (keyof typeof MOMENTS)[], most: number): string[][] {
  if (!rows.some(({ move }) => move)) return [];
  const tableBy = (parts: (keyof Location)[]): string[][] => {
    const keyOf = (place: Location): string => parts.map((part) => place[part] ?? '-').join('\t');
    const groups = moments.map((moment) =>
      Map.groupBy(
        rows.filter((row) => MOMENTS[moment](row).node !== undefined),
        (row) => keyOf(MOMENTS[moment](row)),
      ),
    );
    const keys = [...new Set(groups.flatMap((group) => [...group.keys()]))].sort(byName);
    return [
      [...parts.map((part) => part.toUpperCase()), ...moments].map((heading) => paint('dim', heading)),
      ...keys.map((key) => [...key.split('\t'), ...groups.map((group) => namesText(group.get(key) ?? []))]),
    ];
  };
  const hasZones = rows.some((row) => row.zone ?? row.move?.to.zone);
  const choices = hasZones ? [tableBy(['zone', 'node']), tableBy(['zone'])] : [tableBy(['node'])];
  return choices.find((table) => table.length <= most) ?? [];
}
