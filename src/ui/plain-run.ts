import type { RunBoard } from '../view/board.ts';
import { RunLog } from '../view/log.ts';
import type { Display } from './output.ts';
import { printLines, type Stream } from './terminal.ts';

const REMINDER_CHECK_MS = 5000;

export function followPlainly(stream: Stream, board: RunBoard): Display {
  const log = new RunLog(board);
  let held: string[] | undefined;
  const print = (lines: string[]): void => (held ? void held.push(...lines) : printLines(stream, lines));
  const timer = setInterval(() => held ?? print(log.reminders(Date.now())), REMINDER_CHECK_MS).unref();
  return {
    print,
    emit: (event) => print(log.linesFor(event)),
    isPaused: () => false,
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
