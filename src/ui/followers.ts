import { advance, type RunBoard } from '../view/board.ts';
import { frameLines, type Moment } from '../view/frame.ts';
import { RunLog } from '../view/log.ts';
import { milestoneLines } from '../view/milestones.ts';
import type { Follower } from './output.ts';
import { openScreen, type Screen } from './screen.ts';
import { columnsOf, printLines, type Stream } from './terminal.ts';

/** A follower that can share the terminal. */
export interface Display extends Follower {
  print(lines: string[]): void;
  /** Keeps off the terminal while a question is asked. */
  aside<T>(ask: () => Promise<T>): Promise<T>;
}

const REMINDER_CHECK_MS = 5000;
/** Lines that come together, as when a hundred claims finish growing, cost one redraw. */
const GATHER_MS = 50;

export function followPlainly(stream: Stream, board: RunBoard): Display {
  const log = new RunLog(board);
  let held: string[] | undefined;
  const print = (lines: string[]): void => (held ? void held.push(...lines) : printLines(stream, lines));
  const timer = setInterval(() => held ?? print(log.reminders(Date.now())), REMINDER_CHECK_MS).unref();
  return {
    print,
    emit: (event) => print(log.linesFor(event)),
    stop: async () => clearInterval(timer),
    async aside(ask) {
      const lines: string[] = (held = []);
      try {
        return await ask();
      } finally {
        held = undefined;
        print(lines);
      }
    },
  };
}

export async function followLive(stream: Stream, start: RunBoard): Promise<Display> {
  let board = start;
  let phase: Moment['phase'] = 'running';
  const open = (): Promise<Screen> => openScreen(stream, (size) => frameLines(board, { now: Date.now(), phase }, size));
  let screen: Screen | undefined = await open();
  const pending: string[] = [];
  const flush = (): void => screen?.print(pending.splice(0));
  const print = (lines: string[]): void => {
    if (pending.length === 0 && lines.length > 0) setTimeout(flush, GATHER_MS);
    pending.push(...lines);
  };
  return {
    print,
    emit(event) {
      const before = board;
      board = advance(before, event);
      print(milestoneLines(before, board, event, columnsOf(stream) - 1));
    },
    async stop() {
      phase = 'ended';
      if (screen) flush();
      else printLines(stream, pending.splice(0));
      screen?.close();
    },
    async aside(ask) {
      flush();
      screen?.erase();
      screen = undefined;
      try {
        return await ask();
      } finally {
        if (phase === 'running') screen = await open();
        flush();
        // The run may have ended while the screen was opening.
        if (phase !== 'running') screen?.erase();
      }
    },
  };
}
