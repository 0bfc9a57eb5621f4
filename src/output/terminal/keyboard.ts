import { openSync } from 'node:fs';
import { ReadStream } from 'node:tty';

/**
 * For a command that has read a pipe from stdin to its end. Prompts and the live view then read their keys from the
 * terminal, if there is one.
 */
export function readKeysFromTerminal(): void {
  if (!process.stdout.isTTY && !process.stderr.isTTY) return;
  try {
    const terminal = new ReadStream(openSync(process.platform === 'win32' ? '//./CONIN$' : '/dev/tty', 'r+'));
    Object.defineProperty(process, 'stdin', { value: terminal, configurable: true });
  } catch {
    // The process has no controlling terminal, so the plan needs --yes.
  }
}
