import type { RunEvent } from '../../model/events.ts';
import { roleText } from '../../model/members.ts';
import { formatSpan } from '../../model/time-estimate.ts';
import { applyRunEvent, rowOf, type RunDisplayState } from './display-state.ts';
import { findingLines } from './findings.ts';
import { findingOfSet, ofSet, outageText } from './milestones.ts';
import type { OpenWait, ReplicaRow } from './row.ts';
import { clockText, isActive, progressWords, saidText, stepText, waitText } from './steps.ts';
import { clean } from './text.ts';

/** A line that repeats the previous one with other numbers is printed at most this often. */
const REPEAT_MS = 10_000;
/** CI systems end a job that is silent for too long. */
const SILENCE_MS = 30_000;

const waitLine = (wait: OpenWait, now: number): string =>
  waitText(wait, now) + (wait.clusterSaid ? `; ${saidText(wait)}` : '');

function progressLine(row: ReplicaRow): string {
  if (!row.progress) return stepText(row);
  const { percent, amount, rate, left } = progressWords(row.progress);
  return [stepText(row), percent, amount, rate, left].filter(Boolean).join(', ');
}

/** A run as timestamped lines, for pipes and CI. */
export class RunLog {
  #board: RunDisplayState;
  #lastLineAt: number;
  readonly #latest = new Map<string, { words: string; at: number }>();

  constructor(board: RunDisplayState) {
    this.#board = board;
    this.#lastLineAt = board.startedAt;
  }

  linesFor(event: RunEvent): string[] {
    const before = this.#board;
    this.#board = applyRunEvent(before, event);
    return this.#stamp(this.#describe(before, event), event.at);
  }

  /** What is still going on, if nothing has been said for a while. */
  reminders(now: number): string[] {
    if (now - this.#lastLineAt < SILENCE_MS) return [];
    const board = this.#board;
    const ofSets = Object.entries(board.sets).flatMap(([set, { wait }]) =>
      wait ? ofSet(board, set, waitLine(wait, now)) : [],
    );
    const ofRows = board.rows.flatMap((row) => {
      if (!row.wait && !isActive(row)) return [];
      const down = row.downSince === undefined ? '' : ` (down for ${clockText((now - row.downSince) / 1000)})`;
      return `${row.label}: ${row.wait ? waitLine(row.wait, now) : `still ${progressLine(row)}`}${down}`;
    });
    return this.#stamp([...ofSets, ...ofRows].map(clean), now);
  }

  #stamp(lines: string[], at: number): string[] {
    if (lines.length > 0) this.#lastLineAt = at;
    return lines.map((line) => `${new Date(at).toISOString().slice(0, 19)}Z ${line}`);
  }

  #isWorthPrinting(topic: string, words: string, at: number): boolean {
    const latest = this.#latest.get(topic);
    const now = { words: words.replaceAll(/\d+/g, ''), at };
    if (latest?.words === now.words && at - latest.at < REPEAT_MS) return false;
    this.#latest.set(topic, now);
    return true;
  }

  #describe(before: RunDisplayState, event: RunEvent): string[] {
    const board = this.#board;
    const replica = 'replica' in event ? event.replica : undefined;
    const [was, row] = [rowOf(before, event.set, replica), rowOf(board, event.set, replica)];
    const say = (text: string): string[] => [clean(row ? `${row.label}: ${text}` : ofSet(board, event.set, text))];
    const limited = (words: string, text: string): string[] =>
      this.#isWorthPrinting(`${event.type} ${event.set} ${replica}`, words, event.at) ? say(text) : [];

    switch (event.type) {
      case 'step': {
        if (!row || (was?.step === row.step && was.detail === row.detail)) return [];
        return limited(stepText(row), stepText(row));
      }
      case 'progress':
        return row ? limited(row.step, progressLine(row)) : [];
      case 'placed':
        return was?.node === row?.node ? [] : say(`on node ${event.node}${event.zone ? ` (${event.zone})` : ''}`);
      case 'role':
        return was?.role?.role === event.role.role ? [] : say(`is ${roleText(event.role)}`);
      case 'estimate':
        return limited('', `expect ${formatSpan(event.downtime)} of downtime`);
      case 'waiting': {
        const wait = (row ?? board.sets[event.set])?.wait;
        return wait ? limited(JSON.stringify(event.wait), waitLine(wait, event.at)) : [];
      }
      case 'down':
        return was?.downSince === undefined ? say('down') : [];
      case 'up':
        return row ? say(outageText(row, event.downtimeSeconds, event.at)) : [];
      case 'serving':
        return before.sets[event.set]?.serving?.ready === event.ready
          ? []
          : say(`${event.ready} of ${event.total} serving`);
      case 'note':
        return say(event.message);
      case 'finding':
        return findingLines([findingOfSet(board, event.set, event.finding)], Infinity);
      case 'interrupting':
        return before.interrupting ? [] : ['interrupted: stopping at the next safe point'];
      case 'locked':
      case 'mover':
      case 'wait-over':
        return [];
    }
  }
}
