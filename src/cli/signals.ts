import { Problem } from '../model/problem.ts';

/**
 * It aborts on Ctrl-C, SIGTERM, a closing terminal or a closed pipe. Only a second Ctrl-C insists: a closing terminal
 * sends several of the others, and the stopped replica must still come back.
 */
export function trapInterruptions(insist: () => void): AbortController {
  const interruption = new AbortController();
  const interrupt = (cause: string): void => interruption.abort(new Problem('interrupted', `Stopped by ${cause}.`));
  const streams = [process.stdout, process.stderr];
  // Node forgets that `nohup` had SIGHUP ignored. What shows it is that no output goes to a terminal.
  const usesTerminal = streams.some(({ isTTY }) => isTTY);
  process.on('SIGINT', () => (interruption.signal.aborted ? insist() : interrupt('Ctrl-C')));
  process.on('SIGTERM', () => interrupt('SIGTERM'));
  process.on('SIGHUP', () => usesTerminal && interrupt('SIGHUP'));
  for (const stream of streams) stream.on('error', () => interrupt('a closed pipe'));
  return interruption;
}
