import { unpaint } from './colour.ts';
import { cleanPainted, fit, nameFitter, pad, widthOf } from './text.ts';

export const GAP = 2;
const NARROWEST = 6;

/** Takes from the widest column until the sum fits, or nothing is left to take. */
export function squeeze(widths: number[], room: number): number[] {
  const result = [...widths];
  for (let over = result.reduce((sum, each) => sum + each, 0) - room; over > 0; over--) {
    const widest = Math.max(...result);
    if (widest <= NARROWEST) break;
    result[result.lastIndexOf(widest)] = widest - 1;
  }
  return result;
}

/** Aligned columns, one line a row and none wider than `width`. Cells are cleaned, and may be painted. */
export function table(rows: string[][], width: number): string[] {
  const cells = rows.map((row) => row.map(cleanPainted));
  const natural: number[] = [];
  for (const row of cells) {
    row.forEach((cell, column) => (natural[column] = Math.max(natural[column] ?? 0, widthOf(cell))));
  }
  const widths = squeeze(natural, width - GAP * (natural.length - 1));
  const isName = (cell: string): boolean => !cell.trim().includes(' ');
  const fitters = widths.map((room, column) =>
    nameFitter(
      cells
        .slice(1)
        .map((row) => row[column] ?? '')
        .filter((cell) => isName(cell) && cell === unpaint(cell)),
      room,
    ),
  );
  return cells.map((row) => {
    const padded = row.map((cell, column) => {
      const room = widths[column] ?? 0;
      return pad(isName(cell) ? (fitters[column]?.(cell) ?? cell) : fit(cell, room), room);
    });
    return fit(padded.join(' '.repeat(GAP)).trimEnd(), width);
  });
}
