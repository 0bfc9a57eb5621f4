import { formatDuration } from '../../model/duration.ts';
import type { ReplicaStep, RunEvent } from '../../model/events.ts';
import type { Finding } from '../../model/finding.ts';
import { paint } from './colour.ts';
import { rowOf, type RunDisplayState } from './display-state.ts';
import { findingLines } from './findings.ts';
import type { ReplicaRow } from './row.ts';
import { stepText, timeOfDay } from './steps.ts';
import { clean, hang } from './text.ts';

const OUTAGE: [ReplicaStep, string][] = [
  ['stopping', 'stop'],
  ['final-copy', 'copy'],
  ['final-snapshot', 'snapshot'],
  ['from-snapshot', 'restore'],
  ['swapping', 'swap'],
  ['restoring', 'going back'],
  ['starting', 'start'],
];

/** The downtime, split by step. `stop` gets only the remainder, since the pod may still be Ready while its eviction waits. */
export function outageText(row: ReplicaRow, downtimeSeconds: number, at: number): string {
  const spent = { ...row.spent, [row.step]: (row.spent[row.step] ?? 0) + (at - row.stepSince) / 1000 };
  const later = OUTAGE.slice(1).reduce((sum, [step]) => sum + (spent[step] ?? 0), 0);
  if (spent.stopping !== undefined) spent.stopping = Math.min(spent.stopping, Math.max(0, downtimeSeconds - later));
  const parts = OUTAGE.flatMap(([step, word]) => {
    const seconds = spent[step];
    return seconds === undefined ? [] : `${word} ${formatDuration(seconds)}`;
  });
  return `back in ${formatDuration(downtimeSeconds)}${parts.length > 1 ? `: ${parts.join(', ')}` : ''}`;
}

/** In a fleet, puts `namespace/name` before a message about a StatefulSet. */
export const ofSet = ({ scope }: RunDisplayState, set: string, message: string): string =>
  scope === 'many' && set ? `${set}: ${message}` : message;

export const findingOfSet = (board: RunDisplayState, set: string, finding: Finding): Finding => ({
  ...finding,
  message: ofSet(board, set, finding.message),
});

function finishedText(before: ReplicaRow | undefined, after: ReplicaRow): string | undefined {
  if (before?.step === after.step) return undefined;
  if (after.step === 'done' || after.step === 'failed') return stepText(after);
  const { copying = 0, prepared } = after.spent;
  // Only the first copy gets a line. Later passes that copy the changes don't.
  if (after.step === 'prepared' && prepared === undefined && copying > 0) {
    return `copied ahead in ${formatDuration(copying)}${after.detail ? `, ${after.detail}` : ''}`;
  }
  return undefined;
}

/** The lines that an event prints above the live view, where they stay in the scrollback. */
export function milestoneLines(
  before: RunDisplayState,
  after: RunDisplayState,
  event: RunEvent,
  width: number,
): string[] {
  const time = paint('dim', timeOfDay(event.at));
  const line = (glyph: string, text: string): string[] => hang(`${time} ${glyph} `, text, width);
  const tick = paint('green', '✔');
  const row = 'replica' in event ? rowOf(after, event.set, event.replica) : undefined;

  if (event.type === 'note') return line(paint('cyan', '•'), clean(ofSet(after, event.set, event.message)));
  if (event.type === 'finding') return findingLines([findingOfSet(after, event.set, event.finding)], width);
  if (event.type === 'interrupting' && !before.interrupting) {
    return line(paint('yellow', '▲'), 'interrupted: stopping at the next safe point');
  }
  if (event.type === 'up' && row) return line(tick, `${row.label} ${outageText(row, event.downtimeSeconds, event.at)}`);
  if (event.type !== 'step' || !row) return [];
  const text = finishedText(rowOf(before, event.set, event.replica), row);
  return text ? line(row.step === 'failed' ? paint('red', '✖') : tick, `${row.label} ${text}`) : [];
}
