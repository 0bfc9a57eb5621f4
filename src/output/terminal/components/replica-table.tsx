import { Box, Text } from 'ink';
import type { ReactElement } from 'react';
import type { ReplicaStep } from '../../../model/events.ts';
import type { ReplicaRow } from '../../format/row.ts';
import { paint, type Tone } from '../../format/colour.ts';
import { COLUMN_GAP, replicaColumns, type LiveColumn } from '../../format/replica-columns.ts';
import { isActive, waitLines } from '../../format/steps.ts';
import { keyOfRow, visibleRows } from '../../format/visible-rows.ts';
import { Lines } from './lines.tsx';

const GUTTER = 4;
const WAIT_INDENT = GUTTER + 2;
const SPINNER = '◐◓◑◒';
const SPIN_MS = 500;
const RESTING: Partial<Record<ReplicaStep, [string, Tone]>> = {
  prepared: ['●', 'cyan'],
  done: ['✔', 'green'],
  failed: ['✖', 'red'],
};

/** `ended` is for the last frame, which stays in the scrollback. It shows no spinner and no wait. */
export interface Moment {
  now: number;
  phase: 'running' | 'ended';
}

function glyphOf(row: ReplicaRow, { now, phase }: Moment): string {
  if (isActive(row)) {
    const glyph = phase === 'ended' ? '▲' : SPINNER.charAt(Math.floor(now / SPIN_MS) % SPINNER.length);
    return paint(phase === 'ended' || row.downSince !== undefined ? 'yellow' : 'cyan', glyph);
  }
  const [glyph, tone] = RESTING[row.step] ?? ['·', 'dim'];
  return paint(tone, glyph);
}

interface CellsProps {
  gutter: string;
  columns: LiveColumn[];
  textOf(column: LiveColumn): string;
}

function Cells({ gutter, columns, textOf }: CellsProps): ReactElement {
  return (
    <Box flexShrink={0} height={1}>
      <Box width={GUTTER} flexShrink={0}>
        <Text>{gutter}</Text>
      </Box>
      <Box columnGap={COLUMN_GAP}>
        {columns.map((column) => (
          <Box key={column.heading} width={column.width} flexShrink={0} justifyContent={column.align && 'flex-end'}>
            <Text wrap="truncate">{textOf(column)}</Text>
          </Box>
        ))}
      </Box>
    </Box>
  );
}

interface Props {
  rows: ReplicaRow[];
  selected?: ReplicaRow;
  /** Without keys, the selection only decides which rows are in sight. */
  pointer: string;
  moment: Moment;
  width: number;
  /** In lines, below the headings. */
  room: number;
}

export function ReplicaTable({ rows, selected, pointer, moment, width, room }: Props): ReactElement {
  const columns = replicaColumns(rows, moment.now, width - GUTTER);
  const waitOf = ({ wait }: ReplicaRow): string[] =>
    moment.phase === 'running' ? waitLines(wait, moment.now, width - WAIT_INDENT) : [];
  const { shown, hidden } = visibleRows(rows, selected, room, (row) => 1 + waitOf(row).length);
  return (
    <Box flexDirection="column" flexShrink={0}>
      <Cells gutter="" columns={columns} textOf={({ heading }) => paint('dim', heading)} />
      {rows
        .filter((row) => shown.has(row))
        .map((row) => (
          <Box key={keyOfRow(row)} flexDirection="column">
            <Cells
              gutter={`${row === selected ? pointer : ' '} ${glyphOf(row, moment)}`}
              columns={columns}
              textOf={(column) => column.textOf(row, column.width)}
            />
            <Lines indent={WAIT_INDENT} lines={waitOf(row).slice(0, (shown.get(row) ?? 1) - 1)} />
          </Box>
        ))}
      {hidden && <Lines indent={GUTTER} lines={[paint('dim', `not shown: ${hidden}`)]} />}
    </Box>
  );
}
