import { applyRunEvent, type RunDisplayState } from '../format/display-state.ts';
import { RunLog } from '../format/log.ts';
import { isInOutage } from '../format/steps.ts';
import type { Display } from './output.ts';
import { printLines, type Stream } from './terminal.ts';

const REMINDER_CHECK_MS = 5000;

/** Delays Ctrl-Z while a replica is down, since a suspended process can't start it again. */
function deferSuspension(board: RunDisplayState): { emit: Display['emit']; stop(): void } {
  let [latest, isAsked] = [board, false];
  function suspendIfAsked(): void {
    if (!isAsked || latest.rows.some(isInOutage)) return;
    isAsked = false;
    process.off('SIGTSTP', ask);
    // It returns after `fg` or `bg`.
    process.kill(process.pid, 'SIGTSTP');
    process.on('SIGTSTP', ask);
  }
  function ask(): void {
    isAsked = true;
    suspendIfAsked();
  }
  if (process.platform !== 'win32') process.on('SIGTSTP', ask);
  return {
    emit(event) {
      latest = applyRunEvent(latest, event);
      suspendIfAsked();
    },
    stop: () => void process.off('SIGTSTP', ask),
  };
}

export function followPlainly(stream: Stream, board: RunDisplayState, where: 'here' | 'elsewhere'): Display {
  const suspension = where === 'here' ? deferSuspension(board) : undefined;
  const log = new RunLog(board);
  let held: string[] | undefined;
  const print = (lines: string[]): void => (held ? void held.push(...lines) : printLines(stream, lines));
  const timer = setInterval(() => held ?? print(log.reminders(Date.now())), REMINDER_CHECK_MS).unref();
  return {
    print,
    emit(event) {
      print(log.linesFor(event));
      suspension?.emit(event);
    },
    isPaused: () => false,
    async stop() {
      clearInterval(timer);
      suspension?.stop();
    },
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
