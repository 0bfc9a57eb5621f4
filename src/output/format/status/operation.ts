import { changeText, distinct } from '../../../model/change-text.ts';
import { windowText } from '../../../model/change-window.ts';
import { formatDuration } from '../../../model/duration.ts';
import { formatBytes } from '../../../model/quantity.ts';
import { listOf } from '../../../model/wording.ts';
import {
  isMidTurn,
  type CopyStatus,
  type OperationStatus,
  type SetStatus,
  type TurnStatus,
} from '../../../status/report.ts';
import { bar } from '../bar.ts';
import { placeText } from '../changes.ts';
import { paint } from '../colour.ts';
import { field } from '../fields.ts';
import { clean, wrap } from '../text.ts';
import { cell, columns, inFocus, type Layout } from './cells.ts';

const STAGES: Record<TurnStatus['stage'], string> = {
  pending: 'queued',
  'in-place': 'changing in place',
  stopping: 'stopping',
  swapping: 'swapping volumes',
  releasing: 'starting',
  restoring: 'going back to its old volume',
  done: 'done',
};

/** Least advanced first. A replica with several volumes shows the least advanced state. */
export const COPY_STATES: Record<CopyStatus['state'], string> = {
  lost: 'mover has ended',
  unknown: 'copy not visible',
  starting: 'mover starting',
  copying: 'copying',
  'caught-up': 'keeping up',
  cold: 'to be copied while down',
  final: 'final copy',
};

const total = (copies: CopyStatus[], field: 'bytesDone' | 'bytesTotal' | 'behindBytes'): number =>
  copies.reduce((sum, copy) => sum + (copy[field] ?? NaN), 0);

/** The state of its copies, where that says more than its stage. */
function copyStateOf({ stage, copies }: TurnStatus): CopyStatus['state'] | undefined {
  const states =
    stage === 'pending'
      ? (Object.keys(COPY_STATES) as CopyStatus['state'][])
      : stage === 'stopping'
        ? ['final' as const]
        : [];
  return states.find((state) => copies.some((copy) => copy.state === state));
}

export function stepWord(turn: TurnStatus): string {
  const state = copyStateOf(turn);
  return state ? COPY_STATES[state] : STAGES[turn.stage];
}

export function stepOf(turn: TurnStatus): string {
  const [word, state] = [stepWord(turn), copyStateOf(turn)];
  const fraction = total(turn.copies, 'bytesDone') / total(turn.copies, 'bytesTotal');
  if (state !== 'copying' || !Number.isFinite(fraction)) return word;
  return `${word} ${bar(fraction, 10)} ${Math.floor(Math.min(1, fraction) * 100)}%`;
}

function behindOf({ stage, copies }: TurnStatus): string {
  const seconds = Math.max(...copies.map(({ behindSeconds }) => behindSeconds ?? NaN));
  if (stage !== 'pending' || !Number.isFinite(seconds)) return '-';
  const changed = total(copies, 'behindBytes');
  return formatDuration(seconds) + (Number.isFinite(changed) ? `, ${formatBytes(changed)}` : '');
}

export function downtimeOf({ downtimeSeconds, addedDowntimeSeconds }: TurnStatus): string {
  if (downtimeSeconds !== undefined) return formatDuration(downtimeSeconds);
  return addedDowntimeSeconds === undefined ? '-' : `restart + ${formatDuration(addedDowntimeSeconds)}`;
}

function changeLines(
  { changes, otherChanges = [], window }: Pick<OperationStatus, 'changes' | 'otherChanges' | 'window'>,
  moves: string[],
  width: number,
): string[] {
  return [
    ...field('Change', [...distinct(changes.map(changeText)), ...otherChanges, ...moves], width),
    ...field('Window', window ? [windowText(window)] : [], width),
  ];
}

/** For a StatefulSet that is still in the queue of a detached run. */
export const queuedLines = ({ detachedRun: run, operation }: SetStatus, { width }: Layout): string[] =>
  run && !operation ? [`${paint('bold', clean(run.command))}  queued`, ...changeLines(run, [], width)] : [];

export function operationLines(operation: OperationStatus | undefined, layout: Layout): string[] {
  if (!operation) return [];
  const { width } = layout;
  const { command, state, replicas } = operation;
  const done = replicas.filter(({ stage }) => stage === 'done').length;
  const moves = replicas.flatMap(({ name, move }) => (move ? `${name} to ${placeText(move.to)}` : []));
  const progress = replicas.length > 0 ? `, ${done} of ${replicas.length} replicas done` : '';
  const title = [
    ...wrap(`${paint('bold', clean(command))}  ${state}${progress}`, width),
    ...changeLines(operation, moves.length > 0 ? [`move ${listOf(moves)}`] : [], width),
  ];
  if (replicas.length === 0) return title;
  const rows = columns<TurnStatus>(
    [
      ['REPLICA', ({ name }) => cell(name)],
      [
        'STEP',
        (turn) => (state === 'unfinished' && isMidTurn(turn) ? `interrupted at: ${stepWord(turn)}` : stepOf(turn)),
      ],
      replicas.some((turn) => behindOf(turn) !== '-') && ['BEHIND', behindOf],
      ['DOWNTIME', downtimeOf],
    ],
    inFocus(replicas, layout),
    width,
  );
  return [...title, ...rows];
}
