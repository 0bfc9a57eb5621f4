import { asProblem } from '../kube/as-problem.ts';
import { Problem } from '../model/problem.ts';

/** A second SIGINT within this time is an accidental double press, or the same signal forwarded by sudo or a wrapper script. */
const SAME_CTRL_C_MS = 500;

/**
 * The returned controller aborts on Ctrl-C, SIGTERM, a closing terminal, a closed pipe, or an exception that nothing has caught. Only a
 * second Ctrl-C exits immediately: in every other case, a stopped replica must be brought back first.
 */
export function trapInterruptions(onSecondCtrlC: () => void): AbortController {
  const interruption = new AbortController();
  const interrupt = (cause: string): void => interruption.abort(new Problem('interrupted', `Stopped by ${cause}.`));
  const streams = [process.stdout, process.stderr];
  // Node resets the ignored SIGHUP that `nohup` sets up, so ignore it here whenever no output goes to a terminal.
  const usesTerminal = streams.some(({ isTTY }) => isTTY);
  let firstCtrlC: number | undefined;

  process.on('SIGINT', () => {
    firstCtrlC ??= performance.now();
    if (performance.now() - firstCtrlC > SAME_CTRL_C_MS) onSecondCtrlC();
    else interrupt('Ctrl-C');
  });
  process.on('SIGTERM', () => interrupt('SIGTERM'));
  process.on('SIGHUP', () => usesTerminal && interrupt('SIGHUP'));
  // Unhandled rejections arrive here too.
  process.on('uncaughtException', (error) => interruption.abort(asProblem(error)));
  for (const stream of streams) stream.on('error', () => interrupt('a closed pipe'));
  return interruption;
}
