import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { paint } from '../format/colour.ts';
import { clean } from '../format/text.ts';
import { sanitizeFor, write, type Stream } from './terminal.ts';

const DRAIN_MS = 50;

/** Keys that were pressed during a run must not count as the answer to a later question. */
export async function discardTypedAhead(): Promise<void> {
  process.stdin.on('error', () => {}).resume();
  await sleep(DRAIN_MS);
  process.stdin.pause();
}

/** For a terminal that gets no live view. It stays in its line mode, so Ctrl-C is a real SIGINT. An abort or the end of input answers ''. */
export async function readAnswer(stream: Stream, prompt: string, signal: AbortSignal): Promise<string> {
  if (signal.aborted || process.stdin.readableEnded) return '';
  const lines = prompt.split('\n').map((line) => sanitizeFor(stream, paint('bold', clean(line).trimEnd())));
  write(stream, `${lines.join('\n')} `);
  const reader = createInterface({ input: process.stdin, terminal: false, signal });
  const answer = await new Promise<string | undefined>((resolve) => {
    reader.once('line', resolve);
    reader.once('close', () => resolve(undefined));
    reader.on('error', () => resolve(undefined));
  });
  reader.close();
  if (answer === undefined) write(stream, '\n');
  return answer?.trim() ?? '';
}
