import { Box, renderToString, type Key } from 'ink';
import type { ReactElement } from 'react';
import type { RunEvent } from '../../../model/events.ts';
import { applyRunEvent, type RunDisplayState } from '../../format/display-state.ts';
import { milestoneLines } from '../../format/milestones.ts';
import { placesLines } from '../../format/places.ts';
import type { ReplicaRow } from '../../format/row.ts';
import { FOLLOWING, type Selection } from '../../format/selection.ts';
import { isInOutage } from '../../format/steps.ts';
import type { Size } from '../components/frame.tsx';
import type { KeyHint } from '../components/key-line.tsx';
import { RunView, WIDEST } from '../components/run-view.tsx';
import type { Display } from '../output.ts';
import { columnsOf, printLines, type Stream } from '../terminal.ts';
import { afterKey, browsingKeys } from './browsing.ts';
import { rowsOf } from './ink-stream.ts';
import { readsKeys, Screen, type ScreenMode, type ScreenContent } from './screen.tsx';

/** The frame's lines other than the replicas' rows. `wide` ones reach the right edge, and wrap if the window narrows. */
const OTHER_LINES = { wide: 3, short: 7 };
/** An inline frame must still fit the window once it has been wrapped to this. */
const NARROWEST = 40;

const awaitsStop = ({ track: { phases, passed } }: ReplicaRow): boolean => phases.indexOf('stop') >= passed;

/** The live view of a run, and its keys. A run that is `elsewhere` can only be looked at. */
export class LiveRun implements Display, ScreenContent {
  readonly #stream: Stream;
  readonly #where: 'here' | 'elsewhere';
  #board: RunDisplayState;
  #selection: Selection | undefined = readsKeys() ? FOLLOWING : undefined;
  #isPaused = false;
  #hasEnded = false;
  #mostColumns = 0;
  #screen?: Screen;
  /** Lines that arrive while a question is asked, to be printed after it. */
  readonly #later: string[] = [];

  constructor(stream: Stream, board: RunDisplayState, where: 'here' | 'elsewhere') {
    this.#stream = stream;
    this.#board = board;
    this.#where = where;
    this.#open();
  }

  readonly emit = (event: RunEvent): void => {
    const before = this.#board;
    this.#board = applyRunEvent(before, event);
    this.print(milestoneLines(before, this.#board, event, columnsOf(this.#stream) - 1));
    this.#screen?.suspendIfAsked();
  };

  readonly isPaused = (): boolean => this.#isPaused;

  print(lines: string[]): void {
    if (this.#screen) this.#screen.print(lines);
    else this.#later.push(...lines);
  }

  async aside<T>(ask: () => Promise<T>): Promise<T> {
    this.#screen?.close();
    this.#screen = undefined;
    try {
      return await ask();
    } finally {
      printLines(this.#stream, this.#later.splice(0));
      if (!this.#hasEnded) this.#open();
    }
  }

  async stop(): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#screen?.close();
    const size = { width: columnsOf(this.#stream) - 1, height: rowsOf(this.#stream) - 2 };
    const view = <RunView board={this.#board} moment={{ now: Date.now(), phase: 'ended' }} size={size} />;
    const frame = renderToString(view, { columns: size.width }).split('\n');
    printLines(this.#stream, [...this.#later.splice(0), '', ...frame]);
  }

  draw({ width, height }: Size, held: string[]): ReactElement {
    const margin = Number(this.placement() === 'inline');
    return (
      <Box marginTop={margin}>
        <RunView
          board={this.#board}
          moment={{ now: Date.now(), phase: 'running' }}
          size={{ width, height: height - margin }}
          selection={this.#selection}
          keys={this.#keys()}
          notice={this.#notice()}
          remarks={margin ? [] : held}
        />
      </Box>
    );
  }

  placement(): ScreenMode {
    const { rows } = this.#board;
    if (this.#where === 'elsewhere' || this.#selection?.detail === 'open') return 'window';
    // Narrowing moves the frame up the window, so that narrowing again would push its top into the scrollback.
    this.#mostColumns = Math.max(this.#mostColumns, columnsOf(this.#stream));
    if (columnsOf(this.#stream) < this.#mostColumns) return 'window';
    const wraps = Math.ceil(Math.min(WIDEST, columnsOf(this.#stream)) / NARROWEST);
    const room = rowsOf(this.#stream) - OTHER_LINES.short - wraps * (OTHER_LINES.wide + rows.length);
    const fits =
      room >= 0 &&
      placesLines(rows, ['BEFORE', 'AFTER'], Math.min(WIDEST, columnsOf(this.#stream) - 1) - 4, Infinity).length <=
        room;
    return fits ? 'inline' : 'window';
  }

  onKey(input: string, key: Key): void {
    if (input === 'p' && !key.ctrl && !key.meta && this.#canPause()) this.#togglePause();
    else if (this.#selection) this.#selection = afterKey(this.#board, this.#selection, input, key);
  }

  /** Not while a replica is down, since a suspended process can't start it again. */
  maySuspend(): boolean {
    return this.#where === 'elsewhere' || !this.#board.rows.some(isInOutage);
  }

  #open(): void {
    this.#screen = new Screen(this.#stream, this);
  }

  #canPause(): boolean {
    const { rows, interrupting } = this.#board;
    const hasStopsLeft = rows.some((row) => awaitsStop(row) && !isInOutage(row));
    return this.#where === 'here' && readsKeys() && !interrupting && (this.#isPaused || hasStopsLeft);
  }

  #togglePause(): void {
    this.#isPaused = !this.#isPaused;
    const message = this.#isPaused ? 'paused: no further replica is stopped' : 'continuing';
    this.emit({ type: 'note', message, set: '', at: Date.now() });
  }

  #keys(): KeyHint[] {
    const pause: KeyHint[] = this.#canPause() ? [['p', this.#isPaused ? 'continues' : 'pauses']] : [];
    const own: KeyHint = this.#board.interrupting ? ['Ctrl-C', 'again quits at once'] : ['Ctrl-C', 'stops safely'];
    const wayOut: KeyHint = this.#where === 'here' ? own : ['Ctrl-C', 'leaves it running'];
    return [...browsingKeys(this.#board, this.#selection), ...pause, wayOut];
  }

  #notice(): string | undefined {
    const down = this.#board.rows.find(isInOutage)?.label;
    if (this.#board.interrupting) return 'stopping safely';
    if (down && this.#screen?.wantsToSuspend) return `suspending once ${down} is back`;
    if (!this.#isPaused) return undefined;
    return down ? `pausing once ${down} is back` : 'paused: no further replica is stopped';
  }
}
