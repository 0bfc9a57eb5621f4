import { Box } from 'ink';
import type { ReactElement } from 'react';
import type { RunDisplayState } from '../../format/display-state.ts';
import { ofSet } from '../../format/milestones.ts';
import { placesLines } from '../../format/places.ts';
import { selectedRow, type Selection } from '../../format/selection.ts';
import { waitLines } from '../../format/steps.ts';
import { clean } from '../../format/text.ts';
import { Footer } from './footer.tsx';
import type { Size } from './frame.tsx';
import { KeyLine, type KeyHint } from './key-line.tsx';
import { Lines } from './lines.tsx';
import { ReplicaDetail } from './replica-detail.tsx';
import { ReplicaTable, type Moment } from './replica-table.tsx';
import { Title } from './title.tsx';

/** In a wider table, it is hard to follow a row from its name to its downtime. */
export const WIDEST = 140;
const FEWEST_ROWS = 5;
const MOST_REMARKS = 4;
const TALLEST_DETAIL = 20;

export interface RunViewProps {
  board: RunDisplayState;
  moment: Moment;
  size: Size;
  /** Absent where no key can be read. */
  selection?: Selection;
  keys?: KeyHint[];
  notice?: string;
  /** The end of a log, or findings. The last few are shown. */
  remarks?: string[];
}

const setWaits = (board: RunDisplayState, now: number, width: number): string[] =>
  Object.entries(board.sets).flatMap(([key, { wait }]) =>
    waitLines(wait, now, width).map((line, index) => (index === 0 ? ofSet(board, clean(key), line) : line)),
  );

/** The live view of a run, in this process or in another. It is never wider or higher than `size`. */
export function RunView({
  board,
  moment,
  size,
  selection,
  keys = [],
  notice,
  remarks = [],
}: RunViewProps): ReactElement {
  const { rows } = board;
  const width = Math.min(size.width, WIDEST);
  const gap = Number(size.height >= 12);
  const selected = selectedRow(rows, selection ?? { detail: 'closed' });
  const opened = selection?.detail === 'open' ? selected : undefined;
  const waits = moment.phase === 'running' ? setWaits(board, moment.now, width - 2).slice(0, MOST_REMARKS) : [];
  const latest = opened || size.height < 20 ? [] : remarks.slice(-MOST_REMARKS);

  // The title, the headings and the footer take a line each. The table shares the rest with one panel.
  const around = 3 + 2 * gap + waits.length + Number(keys.length > 0) + (latest.length && latest.length + gap);
  const room = Math.max(1, size.height - around);
  const rowsBesidePanel = Math.min(room, rows.length + 2, FEWEST_ROWS);
  const panelRoom = room - rowsBesidePanel - gap;
  const isOnItsWay = rows.some(({ move, node }) => move && move.to.node !== node);
  const places = opened
    ? []
    : placesLines(rows, isOnItsWay ? ['BEFORE', 'NOW', 'AFTER'] : ['BEFORE', 'AFTER'], width - 4, panelRoom);
  const tableRoom = opened
    ? Math.max(rowsBesidePanel, room - gap - TALLEST_DETAIL)
    : room - (places.length && places.length + gap);

  return (
    <Box flexDirection="column" rowGap={gap} width={width} maxHeight={size.height} overflow="hidden">
      <Title board={board} width={width} />
      {rows.length > 0 && (
        <ReplicaTable {...{ rows, selected, moment, width }} pointer={selection ? '›' : ' '} room={tableRoom} />
      )}
      {places.length > 0 && <Lines indent={4} lines={places} />}
      {opened && panelRoom > 0 && (
        <ReplicaDetail row={opened} now={moment.now} width={width} height={room - tableRoom - gap} />
      )}
      {latest.length > 0 && <Lines lines={latest} />}
      <Box flexDirection="column" flexShrink={0}>
        <Lines indent={2} lines={waits} />
        <Footer board={board} notice={notice} now={moment.now} />
        {keys.length > 0 && <KeyLine keys={keys} width={width} />}
      </Box>
    </Box>
  );
}
