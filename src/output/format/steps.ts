import { formatDuration } from '../../model/duration.ts';
import type { CopyProgress, ReplicaStep } from '../../model/events.ts';
import { formatBytes } from '../../model/quantity.ts';
import { formatSpan } from '../../model/time-estimate.ts';
import { bar } from './bar.ts';
import { paint } from './colour.ts';
import type { OpenWait, ReplicaRow } from './row.ts';
import { clamp, fit, widthOf } from './text.ts';

const WORDS: Partial<Record<ReplicaStep, string>> = {
  gate: 'running the gate',
  switchover: 'handing over',
  'catching-up': 'checking replication',
  'final-copy': 'final copy',
  snapshotting: 'taking a snapshot',
  'final-snapshot': 'final snapshot',
  'from-snapshot': 'restoring its snapshot',
  swapping: 'swapping volumes',
  restoring: 'going back',
};

export const wordFor = (step: ReplicaStep): string => WORDS[step] ?? step;

export const isActive = ({ step }: ReplicaRow): boolean =>
  !['queued', 'prepared', 'done', 'unchanged', 'failed'].includes(step);

/** Whole seconds, for a clock that runs. */
export const clockText = (seconds: number): string =>
  seconds < 10 ? `${Math.max(0, Math.floor(seconds))}s` : formatDuration(Math.floor(seconds));

export const waitText = ({ reason, since, endsAt }: OpenWait, now: number): string =>
  endsAt === undefined
    ? `waiting ${clockText((now - since) / 1000)} for ${reason}`
    : `waiting for ${reason}, ${clockText(Math.ceil((endsAt - now) / 1000))} left`;

export const saidText = ({ clusterSaid, saidBy = 'cluster' }: OpenWait): string =>
  clusterSaid ? `${saidBy}: ${clusterSaid}` : '';

/** What the run waits for, and the cluster's latest message about it, in at most two lines each. */
export function waitLines(wait: OpenWait | undefined, now: number, width: number): string[] {
  if (!wait) return [];
  return [
    ...clamp(waitText(wait, now), width, 2).map((line) => paint('yellow', line)),
    ...(wait.clusterSaid ? clamp(saidText(wait), width, 2).map((line) => paint('dim', line)) : []),
  ];
}

export const timeOfDay = (at: number): string => new Date(at).toTimeString().slice(0, 8);

/** True from the replica's eviction until it is Ready again. */
export const isInOutage = ({ step, downSince }: ReplicaRow): boolean =>
  downSince !== undefined ||
  ['stopping', 'final-copy', 'final-snapshot', 'from-snapshot', 'swapping', 'restoring'].includes(step);

export function stepText({ step, detail, expectedDowntime }: ReplicaRow): string {
  const expected =
    step === 'prepared' && expectedDowntime !== undefined && `expect ${formatSpan(expectedDowntime)} down`;
  return [wordFor(step), detail, expected].filter(Boolean).join(', ');
}

interface ProgressWords {
  fraction?: number;
  percent: string;
  amount: string;
  rate: string;
  left: string;
}

/** Each is empty unless it was measured. */
export function progressWords({ bytesDone, bytesTotal, bytesPerSecond, secondsLeft }: CopyProgress): ProgressWords {
  const fraction = bytesTotal ? Math.min(1, bytesDone / bytesTotal) : undefined;
  return {
    fraction,
    percent: fraction === undefined ? '' : `${Math.floor(fraction * 100)}%`,
    amount: formatBytes(bytesDone) + (bytesTotal ? ` of ${formatBytes(bytesTotal)}` : ''),
    rate: bytesPerSecond ? `${formatBytes(bytesPerSecond)}/s` : '',
    left: secondsLeft && Number.isFinite(secondsLeft) ? `${clockText(Math.ceil(secondsLeft))} left` : '',
  };
}

/** The step, with as much of its progress as fits. The layout depends on the width alone, so the bar doesn't move. */
export function stepCell(row: ReplicaRow, width: number): string {
  // The expected downtime has a column of its own.
  if (!row.progress || !isActive(row)) return fit(stepText({ ...row, expectedDowntime: undefined }), width);
  const { fraction, percent, amount, rate, left } = progressWords(row.progress);
  const word = wordFor(row.step);
  const join = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(' ');
  if (fraction === undefined) return fit([stepText(row), amount, rate].filter(Boolean).join(', '), width);
  const start = join(word, paint('cyan', bar(fraction, width >= 76 ? 20 : width >= 44 ? 10 : 6)), percent.padStart(3));
  const extras = (...parts: (string | undefined)[]): string => join(start, ...parts.map((part) => part && ` ${part}`));
  const choices = [
    extras(amount, rate, left, row.detail),
    extras(amount, rate, left),
    extras(rate, left),
    join(start, rate, left),
    join(start, left),
    ...(left ? [join(word, percent, left)] : []),
    start,
  ];
  return choices.find((choice) => widthOf(choice) <= width) ?? fit(join(word, percent), width);
}
