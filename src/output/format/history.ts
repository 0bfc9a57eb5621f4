import { downtimeText, headlines } from '../../model/change-text.ts';
import { windowText } from '../../model/change-window.ts';
import { formatDuration } from '../../model/duration.ts';
import type { HistoryEntry } from '../../status/history.ts';
import { paint, type Tone } from './colour.ts';
import { field } from './fields.ts';
import { clean, hang, paragraphs } from './text.ts';

const TONES: Record<string, Tone> = { done: 'green', failed: 'red', running: 'cyan', waiting: 'cyan', queued: 'cyan' };

const changeOf = ({ plan, change }: Pick<HistoryEntry, 'plan' | 'change'>): string =>
  plan ? headlines([plan]).join('; ') : change;

function entryLines(entry: HistoryEntry, width: number): string[] {
  const { command, outcome, startedAt, finishedAt, by, user, runner, failure } = entry;
  const seconds = (Date.parse(finishedAt ?? '') - Date.parse(startedAt)) / 1000;
  const took = Number.isNaN(seconds) ? '' : ` after ${formatDuration(seconds)}`;
  const title = `${paint('bold', clean(command))}: ${paint(TONES[outcome] ?? 'yellow', clean(outcome))}${took}`;
  const optional = (label: string, text = ''): string[] => field(label, text ? [text] : [], width);
  return [
    ...hang(`${clean(startedAt.replace(/\.\d+/, ''))}  `, title, width),
    ...optional('By', user ? `${user} (${by})` : by),
    ...optional('Job', runner),
    ...optional('Change', changeOf(entry)),
    ...optional('Window', entry.window && windowText(entry.window)),
    ...optional('Downtime', downtimeText(entry.downtime)),
    ...optional('Why', failure?.message),
  ];
}

export const historyLines = (set: string, entries: HistoryEntry[], width: number): string[] =>
  entries.length > 0
    ? paragraphs(...entries.map((entry) => entryLines(entry, width)))
    : [`Nothing has been done to ${clean(set)} with this plugin.`];

/** Scripts depend on this format (docs/scripting.md). */
export const historyDocument = (entries: HistoryEntry[]): object[] =>
  entries.map(({ command, outcome, operation, startedAt, finishedAt, by, user, runner, failure, ...entry }) => ({
    command,
    outcome,
    operation,
    startedAt,
    finishedAt,
    by,
    user,
    runner,
    change: changeOf(entry),
    window: entry.window,
    failure,
    replicas: Object.entries(entry.downtime).map(([name, downtimeSeconds]) => ({ name, downtimeSeconds })),
  }));
