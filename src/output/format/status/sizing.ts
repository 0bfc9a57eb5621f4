import { formatBytes } from '../../../model/quantity.ts';
import type { StatusReport, SetStatus, Sizing } from '../../../status/report.ts';
import { paint } from '../colour.ts';
import { commandLine } from '../findings.ts';
import { wrap } from '../text.ts';
import { cell, columns, usageCell, type Layout } from './cells.ts';

const MOST_ROWS = 10;

type Row = Sizing & Pick<SetStatus, 'namespace' | 'name'>;

/** The fullest first, and then those that would save the most. */
function rowsOf({ statefulSets }: StatusReport): Row[] {
  const rows = statefulSets.flatMap(({ namespace, name, sizing = [] }) =>
    sizing.map((each) => ({ ...each, namespace, name })),
  );
  return [
    ...rows.filter(({ need }) => need === 'grow').sort((a, b) => b.percent - a.percent),
    ...rows.filter(({ need }) => need === 'shrink').sort((a, b) => a.changeBytes - b.changeBytes),
  ];
}

const changeCell = ({ changeBytes }: Row): string =>
  `${changeBytes < 0 ? '-' : '+'}${formatBytes(Math.abs(changeBytes)).replace(' ', '')}`;

/** The suggested sizes for a list of StatefulSets, with the commands and the totals. */
export function sizingLines(report: StatusReport, { width, detail }: Layout): string[] {
  if (!report.sizing) return [];
  const { addBytes, saveBytes } = report.sizing;
  const rows = rowsOf(report);
  const rest = detail === 'wide' ? [] : rows.splice(MOST_ROWS);
  const totals = [
    addBytes > 0 && `Growing the nearly full ones adds ${formatBytes(addBytes)}.`,
    saveBytes > 0 && `Shrinking the mostly empty ones saves ${formatBytes(saveBytes)}, and restarts their replicas.`,
    rest.length > 0 && `That includes ${rest.length} more, which -o wide lists.`,
  ];
  return [
    paint('bold', 'Disks to resize'),
    ...columns<Row>(
      [
        report.namespace === undefined && ['NAMESPACE', ({ namespace }) => cell(namespace)],
        ['NAME', ({ name }) => cell(name)],
        ['VOLUME', ({ template }) => cell(template)],
        ['FULLEST', ({ percent }) => usageCell(percent, 0)],
        ['SIZE', ({ size }) => size],
        ['SUGGESTED', ({ suggested }) => suggested],
        ['TOTAL', changeCell],
      ],
      rows,
      detail === 'wide' ? Infinity : width,
    ),
    ...wrap(totals.filter(Boolean).join(' '), width),
    ...rows.map(({ command }) => commandLine('  ', command)),
  ];
}
