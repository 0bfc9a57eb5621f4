import type { ReplicaRow } from './row.ts';
import { isActive, wordFor } from './steps.ts';

export const keyOfRow = ({ set, name }: ReplicaRow): string => `${set}/${name}`;

function urgency(row: ReplicaRow): number {
  if (row.downSince !== undefined) return 0;
  if (row.step === 'failed') return 1;
  if (isActive(row) || row.wait) return 2;
  return row.step === 'unchanged' ? 4 : 3;
}

/** The row to select by default: the replica that is down, else one that is being worked on, else the next one. */
export function busiestOf(rows: ReplicaRow[]): ReplicaRow | undefined {
  const [first] = rows.toSorted((a, b) => urgency(a) - urgency(b));
  if (first && urgency(first) < 3) return first;
  return rows.find(({ step }) => step === 'queued' || step === 'prepared') ?? rows.at(-1);
}

/**
 * The rows that fit, each with the number of lines that it gets, and a tally of the others. One that is down comes
 * first, then the selected one, then those at work, then the selected one's neighbours.
 */
export function visibleRows(
  rows: ReplicaRow[],
  selected: ReplicaRow | undefined,
  room: number,
  heightOf: (row: ReplicaRow) => number,
): { shown: Map<ReplicaRow, number>; hidden?: string } {
  const fits = rows.length <= room && rows.reduce((sum, row) => sum + heightOf(row), 0) <= room;
  const focus = selected ? rows.indexOf(selected) : 0;
  const ranked = rows
    .map((row, index) => ({
      row,
      rank: row === selected ? Math.min(0.5, urgency(row)) : urgency(row),
      distance: Math.abs(index - focus),
    }))
    .sort((a, b) => a.rank - b.rank || a.distance - b.distance);
  const shown = new Map<ReplicaRow, number>();
  let left = fits ? room : Math.max(1, room - 1);
  for (const [place, { row }] of ranked.entries()) {
    if (left <= 0) break;
    // A long wait must not push the selected row out.
    const reserved = Number(ranked[place + 1]?.row === selected && left > 1);
    shown.set(row, Math.min(heightOf(row), left - reserved));
    left -= shown.get(row) ?? 0;
  }
  const others = Map.groupBy(
    rows.filter((row) => !shown.has(row)),
    ({ step }) => wordFor(step),
  );
  const tally = [...others].map(([word, group]) => `${group.length} ${word}`).join(', ');
  return { shown, hidden: tally && room > 1 ? tally : undefined };
}
