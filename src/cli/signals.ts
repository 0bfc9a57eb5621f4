import { asProblem } from '../kube/as-problem.ts';
import { Problem } from '../model/problem.ts';

/** A second SIGINT within this time is a slip of the finger, or the same one passed on by sudo or a wrapper script. */
const SAME_CTRL_C_MS = 500;

/**
 * It aborts on Ctrl-C, SIGTERM, a closing terminal, a closed pipe, or an exception that nothing has caught. Only a
 * second Ctrl-C insists: after any of the others, the stopped replica must still come back.
 */
export function trapInterruptions(insist: () => void): AbortController {
  const interruption = new AbortController();
  const interrupt = (cause: string): void => interruption.abort(new Problem('interrupted', `Stopped by ${cause}.`));
  const streams = [process.stdout, process.stderr];
  // Node forgets that `nohup` had SIGHUP ignored. What shows it is that no output goes to a terminal.
  const usesTerminal = streams.some(({ isTTY }) => isTTY);
  let firstCtrlC: number | undefined;

  process.on('SIGINT', () => {
    firstCtrlC ??= performance.now();
    if (performance.now() - firstCtrlC > SAME_CTRL_C_MS) insist();
    else interrupt('Ctrl-C');
  });
  process.on('SIGTERM', () => interrupt('SIGTERM'));
  process.on('SIGHUP', () => usesTerminal && interrupt('SIGHUP'));
  // Unhandled rejections arrive here too.
  process.on('uncaughtException', (error) => interruption.abort(asProblem(error)));
  for (const stream of streams) stream.on('error', () => interrupt('a closed pipe'));
  return interruption;
}
