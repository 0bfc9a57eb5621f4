import { formatDuration } from '../model/duration.ts';
import type { ReplicaStep } from '../model/events.ts';
import { lagText } from '../model/members.ts';
import type { RunBoard, OpenWait, Row } from './board.ts';
import { paint, type Tone } from './colour.ts';
import { columnsFor, type Columns } from './frame-columns.ts';
import { chooseRows } from './frame-rows.ts';
import { clockText, isActive, stepCell, waitText } from './steps.ts';
import { clean, fit, fitName, pad, widthOf, wrap } from './text.ts';

export interface Size {
  width: number;
  height: number;
}

/** `ended` is for the frame that stays behind: nothing in it spins, and there is nothing left to stop. */
export interface Moment {
  now: number;
  phase: 'running' | 'ended';
}

/** Wider than this, the eye loses the row between a name and its downtime. */
const WIDEST = 140;
const SPINNER = '◐◓◑◒';
const SPIN_MS = 400;
const RESTING: Partial<Record<ReplicaStep, [string, Tone]>> = {
  prepared: ['●', 'cyan'],
  done: ['✔', 'green'],
  failed: ['✖', 'red'],
};

function glyphOf(row: Row, { now, phase }: Moment): string {
  if (isActive(row)) {
    const glyph = phase === 'ended' ? '▲' : SPINNER.charAt(Math.floor(now / SPIN_MS) % SPINNER.length);
    return paint(phase === 'ended' || row.downSince !== undefined ? 'yellow' : 'cyan', glyph);
  }
  const [glyph, tone] = RESTING[row.step] ?? ['·', 'dim'];
  return paint(tone, glyph);
}

/** Both ends of a line. The left gives way. */
function spread(left: string, right: string, width: number): string {
  if (right === '') return fit(left, width);
  const room = width - widthOf(right) - 2;
  return `${pad(fit(left, room), room)}  ${right}`;
}

function titleLine({ command, subject, change, context }: RunBoard, width: number): string {
  const where = context && paint('dim', 'context: ') + fitName(context, Math.max(12, Math.floor(width / 4)));
  const name = fitName(subject, width - widthOf(where) - command.length - 4);
  const left = `${paint('bold', command)}  ${paint('bold', name)}`;
  const hasRoom = widthOf(left) + widthOf(where) + 14 <= width;
  return spread(hasRoom && change ? `${left}  ${change}` : left, where, width);
}

function nodeCell({ node, destination }: Row, width: number): string {
  const move = `${node ?? '-'} → ${destination}`;
  return destination && widthOf(move) <= width ? move : fitName(node ?? '-', width);
}

function placeCells(columns: Columns, name: string, node: string, zone: string, role: string): string {
  const cells: [string, number][] = [
    [name, columns.name],
    [node, columns.node],
    [zone, columns.zone],
    [role, columns.role],
  ];
  return cells.map(([text, width]) => (width > 0 ? `${pad(fitName(text, width), width)}  ` : '')).join('');
}

const roleCell = ({ role }: Row): string =>
  role?.lag?.amount ? `${role.role} +${lagText(role.lag).replace(/ entr.*/, '')}` : (role?.role ?? '-');

function downCell({ downSince, downtimeSeconds }: Row, now: number): string {
  if (downSince !== undefined) return paint('yellow', formatDuration((now - downSince) / 1000));
  return downtimeSeconds ? formatDuration(downtimeSeconds) : '';
}

function waitLines(indent: string, wait: OpenWait | undefined, now: number, width: number): string[] {
  if (!wait) return [];
  const atMostTwo = (text: string): string[] => {
    const [first = '', ...rest] = wrap(text, width - indent.length);
    return rest.length > 0 ? [first, fit(rest.join(' '), width - indent.length)] : [first];
  };
  const said = wait.clusterSaid ? atMostTwo(`cluster: ${wait.clusterSaid}`) : [];
  return [
    ...atMostTwo(waitText(wait, now)).map((line) => indent + paint('yellow', line)),
    ...said.map((line) => indent + paint('dim', line)),
  ];
}

function rowLines(row: Row, columns: Columns, moment: Moment, width: number): string[] {
  const place = placeCells(columns, row.label, nodeCell(row, columns.node), row.zone ?? '-', roleCell(row));
  const start = `  ${glyphOf(row, moment)}  ${place}`;
  const down = downCell(row, moment.now);
  // A replica that hasn't been down lends that column to its progress.
  const step = stepCell(row, width - widthOf(start) - (down ? widthOf(down) + 2 : 0));
  const tone = row.step === 'failed' ? 'red' : row.step === 'queued' || row.step === 'unchanged' ? 'dim' : 'plain';
  const wait = moment.phase === 'running' ? row.wait : undefined;
  return [spread(start + paint(tone, step), down, width), ...waitLines('       ', wait, moment.now, width)];
}

function setWaitLines({ sets, scope }: RunBoard, now: number, width: number): string[] {
  return Object.entries(sets).flatMap(([key, { wait }]) =>
    waitLines(
      '  ',
      wait && scope === 'many' ? { ...wait, reason: `${wait.reason} (${clean(key)})` } : wait,
      now,
      width,
    ),
  );
}

function footerLine(board: RunBoard, { now, phase }: Moment, width: number): string {
  const serving = Object.values(board.sets).flatMap((set) => set.serving ?? []);
  const ready = serving.reduce((sum, each) => sum + each.ready, 0);
  const total = serving.reduce((sum, each) => sum + each.total, 0);
  const work = board.rows.filter(({ step }) => step !== 'unchanged');
  const sets = [...Map.groupBy(work, ({ set }) => set).values()];
  const finished = sets.filter((rows) => rows.every(({ step }) => step === 'done')).length;
  const fleet = board.scope === 'many' ? `${finished} of ${sets.length} sets done` : '';
  const health = total > 0 ? paint(ready < total ? 'yellow' : 'plain', `${ready} of ${total} serving`) : '';
  const kept = board.keepsVolumes ? paint('dim', 'old volumes are kept') : '';
  const running = board.interrupting
    ? paint('yellow', `stopping safely${board.isElsewhere ? '' : '; Ctrl-C again quits at once'}`)
    : paint('dim', board.isElsewhere ? 'Ctrl-C leaves it running' : 'Ctrl-C stops safely');
  const hint = phase === 'running' ? running : '';
  const elapsed = clockText((now - board.startedAt) / 1000);
  const choices = [
    [fleet, health, kept, hint],
    [fleet, health, hint],
    [health, hint],
    [board.interrupting ? hint : health],
  ].map((parts) => `  ${parts.filter(Boolean).join(paint('dim', ' · '))}`);
  const text = choices.find((choice) => widthOf(choice) <= width - 8) ?? choices.at(-1) ?? '';
  return spread(text, paint('dim', elapsed), width);
}

/** The live view. It is never wider or higher than `size`. */
export function frameLines(board: RunBoard, moment: Moment, size: Size): string[] {
  const width = Math.min(size.width, WIDEST);
  const columns = columnsFor(board.rows, width);
  const gap = size.height >= 12 ? [''] : [];
  const headings = `     ${placeCells(columns, 'REPLICA', 'NODE', 'ZONE', 'ROLE')}STEP`;
  const heading = board.rows.length > 0 ? [...gap, paint('dim', spread(headings, 'DOWN', width))] : [];
  const waits = moment.phase === 'running' ? setWaitLines(board, moment.now, width).slice(0, 4) : [];
  const top = [...gap, titleLine(board, width), ...heading];
  const bottom = [...gap, ...waits, footerLine(board, moment, width)];
  const room = Math.max(2, size.height - top.length - bottom.length);
  const rows = chooseRows(board.rows, room, (row) => rowLines(row, columns, moment, width));
  return [...top, ...rows, ...bottom].slice(-Math.max(1, size.height)).map((line) => fit(line, width));
}
