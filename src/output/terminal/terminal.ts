import { unpaint } from '../format/colour.ts';
import { cleanPainted } from '../format/text.ts';
import { isInForeground } from './foreground.ts';

/** The part of stdout or stderr that we use. */
export type Stream = Pick<NodeJS.WriteStream, 'write' | 'on' | 'off' | 'destroyed'> &
  Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'>>;

const guarded = new WeakSet<Stream>();

/** A closed pipe or a hung-up terminal must never end the process, which may have a replica to bring back. */
export function write(stream: Stream, text: string): void {
  if (!guarded.has(stream)) {
    guarded.add(stream);
    stream.on('error', () => {});
  }
  try {
    if (!stream.destroyed) stream.write(text);
  } catch {
    // Nobody is reading.
  }
}

export const isTerminal = (stream: Stream): boolean => stream.isTTY === true && process.env.TERM !== 'dumb';

/** Pipes have no width: nothing is cut or wrapped there, so that `grep` finds whole names and messages. */
export const columnsOf = (stream: Stream): number => (stream.isTTY === true ? stream.columns || 80 : Infinity);

/**
 * Removes all escape sequences except our colours. Those are removed too if this isn't a terminal, or with NO_COLOR.
 */
export function sanitizeFor(stream: Stream, line: string): string {
  const safe = cleanPainted(line);
  return isTerminal(stream) && !process.env.NO_COLOR ? safe : unpaint(safe);
}

export function printLines(stream: Stream, lines: string[]): void {
  if (lines.length > 0) write(stream, lines.map((line) => `${sanitizeFor(stream, line)}\n`).join(''));
}

/** Some CI systems give their jobs a terminal, and keep every frame that is drawn on it. */
export const showsLive = (stream: Stream): boolean =>
  isTerminal(stream) && ['', '0', 'false'].includes(process.env.CI ?? '') && isInForeground();

/** Prose is hard to read in longer lines. */
const WIDEST_TEXT = 120;

export const textWidth = (stream: Stream): number =>
  stream.isTTY ? Math.min(WIDEST_TEXT, columnsOf(stream) - 1) : Infinity;
