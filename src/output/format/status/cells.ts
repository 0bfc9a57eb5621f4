import type { Severity } from '../../../model/finding.ts';
import { formatSize } from '../../../model/quantity.ts';
import type { StatusReport } from '../../../status/report.ts';
import { FULL, NEARLY_FULL } from '../../../status/sizing.ts';
import { bar } from '../bar.ts';
import { paint, type Tone } from '../colour.ts';
import { table } from '../table.ts';
import { clean, widthOf } from '../text.ts';

export interface Layout {
  width: number;
  detail: 'normal' | 'wide';
  /** The only replicas to list, when there is no room for all. */
  focus?: Set<string>;
}

export const SEVERITY_TONES: Record<Severity, Tone> = { error: 'red', warning: 'yellow', info: 'cyan' };

/** Text from the cluster, or a dash, so that `awk` finds every column. */
export const cell = (text: string | undefined): string => clean(text ?? '') || '-';

export const sizeCell = (size: string | undefined): string => cell(size && formatSize(size));

export function usageCell(percent: number | undefined, barWidth: number): string {
  if (percent === undefined) return '-';
  const tone = percent >= FULL ? 'red' : percent >= NEARLY_FULL ? 'yellow' : 'plain';
  return paint(tone, barWidth > 0 ? `${bar(percent / 100, barWidth)} ${String(percent).padStart(3)}%` : `${percent}%`);
}

export const sourceOf = ({ context, file }: StatusReport): string =>
  paint('dim', clean(file === undefined ? `context: ${context}` : `file: ${file}`));

export type StatusColumn<Row> = [heading: string, cell: (row: Row) => string];

export const columns = <Row>(shown: (StatusColumn<Row> | false)[], rows: Row[], width: number): string[] => {
  const kept = shown.filter((column) => column !== false);
  const headings = kept.map(([heading]) => paint('dim', heading));
  return table([headings, ...rows.map((row) => kept.map(([, cellOf]) => cellOf(row)))], width);
};

export const inFocus = <Row extends { name: string }>(rows: Row[], { focus }: Layout): Row[] =>
  focus ? rows.filter(({ name }) => focus.has(name)) : rows;

export const fits = (lines: string[], width: number): boolean => lines.every((line) => widthOf(line) <= width);
