import { formatDuration } from '../../model/duration.ts';
import { lagText } from '../../model/members.ts';
import { paint, type Tone } from './colour.ts';
import { nodeNamesOf } from './places.ts';
import type { ReplicaRow } from './row.ts';
import { isActive, stepCell } from './steps.ts';
import { squeeze } from './table.ts';
import { nameFitter, widthOf } from './text.ts';

export interface LiveColumn {
  heading: string;
  width: number;
  align?: 'right';
  textOf(row: ReplicaRow, width: number): string;
}

export const COLUMN_GAP = 2;
/** For "copying 68% 1m04s left". */
const STEP_WIDTH = { least: 12, wanted: 22, roomy: 34 };
const NARROWEST_NODE = 12;
const DURATION_WIDTH = '1m04s'.length;
const LAG_WIDTH = '1023 KiB'.length;

export function phaseMark(row: ReplicaRow, index: number): string {
  const { phases, passed } = row.track;
  if (index < passed) return paint('green', '●');
  // The `stop` phase hasn't begun while the gate runs, since the pod is still Ready.
  const hasBegun = index === passed && (phases[index] === 'stop' ? row.step === 'stopping' : isActive(row));
  return hasBegun ? paint('cyan', '◐') : paint('dim', '○');
}

export const downSeconds = ({ downSince, downtimeSeconds }: ReplicaRow, now: number): number | undefined =>
  downSince === undefined ? downtimeSeconds || undefined : Math.max(0, now - downSince) / 1000;

/** The `!` is for a terminal with no colour. */
function downText(row: ReplicaRow, now: number): string {
  const seconds = downSeconds(row, now);
  if (seconds === undefined) return '';
  const text = formatDuration(seconds);
  if (seconds > (row.capSeconds ?? Infinity)) return paint('red', `!${text}`);
  if (seconds > (row.expectedDowntime?.high ?? Infinity)) return paint('yellow', `!${text}`);
  return paint(row.downSince === undefined ? 'plain' : 'bold', text);
}

function nodeText({ node = '-', move }: ReplicaRow, width: number, shorten: (name: string) => string): string {
  const arrow = `${node} → ${move?.to.node}`;
  return move && move.to.node !== node && widthOf(arrow) <= width ? arrow : shorten(node);
}

/** A number of log entries has no room for its unit. */
function lagCell({ role }: ReplicaRow): string {
  if (!role?.lag) return '-';
  return role.lag.unit === 'entries' ? String(role.lag.amount) : lagText(role.lag);
}

function stepTone({ step }: ReplicaRow): Tone {
  if (step === 'failed') return 'red';
  return step === 'queued' || step === 'unchanged' ? 'dim' : 'plain';
}

const spaceFor = (columns: LiveColumn[]): number => columns.reduce((sum, { width }) => sum + width + COLUMN_GAP, 0);

/**
 * From all rows, shown or not, so that the columns don't move. The replica, its step and its downtime are always
 * there. The others come as the window has room, and the step takes what is left.
 */
export function replicaColumns(rows: ReplicaRow[], now: number, width: number): LiveColumn[] {
  const column = (heading: string, textOf: LiveColumn['textOf'], least = 0): LiveColumn => ({
    heading,
    textOf,
    width: rows.reduce((most, row) => Math.max(most, widthOf(textOf(row, Infinity))), Math.max(heading.length, least)),
  });
  const figure = (heading: string, textOf: (row: ReplicaRow) => string, least?: number): LiveColumn => ({
    ...column(heading, textOf, least),
    align: 'right',
  });
  const name = column('REPLICA', ({ label }) => label);
  const node = column('NODE', (row, room) => nodeText(row, room, (whole) => whole));
  const zone = column('ZONE', (row) => row.zone ?? '-');
  const role = column('ROLE', (row) => row.role?.role ?? '-');
  const lag = column('LAG', lagCell, LAG_WIDTH);
  const phases = column('PHASES', (row) => row.track.phases.map((_, index) => phaseMark(row, index)).join(''));
  const down = figure('DOWN', (row) => downText(row, now), DURATION_WIDTH);
  const promise = figure('PROMISE', (row) =>
    row.expectedDowntime ? `≤${formatDuration(row.expectedDowntime.high)}` : '',
  );
  const cap = figure('CAP', (row) => (row.capSeconds === undefined ? '' : formatDuration(row.capSeconds)));

  name.width = Math.min(name.width, Math.max(NARROWEST_NODE, Math.floor(width / (width < 100 ? 4 : 3))));
  [name.width = 0] = squeeze([name.width], width - spaceFor([down]) - COLUMN_GAP - STEP_WIDTH.least);
  const shown = [name, down];
  const add = (wanted: LiveColumn, isKnown: (row: ReplicaRow) => unknown, step: number): void => {
    if (rows.some(isKnown) && spaceFor([...shown, wanted]) + step <= width) shown.push(wanted);
  };
  add(promise, (row) => row.expectedDowntime ?? row.track.phases.includes('stop'), STEP_WIDTH.least);
  add(cap, (row) => row.capSeconds, STEP_WIDTH.least);
  add(phases, (row) => row.track.phases.length > 1, STEP_WIDTH.least);
  add(role, (row) => row.role, STEP_WIDTH.least);
  add(lag, (row) => row.role?.lag, STEP_WIDTH.least);
  const roomForNode = width - spaceFor(shown) - COLUMN_GAP - STEP_WIDTH.wanted;
  node.width = Math.min(node.width, Math.max(NARROWEST_NODE, roomForNode));
  add(node, (row) => row.node, STEP_WIDTH.wanted);
  add(zone, (row) => row.zone, STEP_WIDTH.roomy);

  const shortLabel = nameFitter(
    rows.map(({ label }) => label),
    name.width,
  );
  const shortNode = nameFitter(nodeNamesOf(rows), node.width);
  name.textOf = ({ label }) => shortLabel(label);
  node.textOf = (row, room) => nodeText(row, room, shortNode);
  const step: LiveColumn = {
    heading: 'STEP',
    width: Math.max(1, width - spaceFor(shown)),
    textOf: (row, room) => paint(stepTone(row), stepCell(row, room)),
  };
  return [name, node, zone, role, lag, phases, step, down, promise, cap].filter(
    (each) => each === step || shown.includes(each),
  );
}
