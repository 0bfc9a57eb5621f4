import { paint } from './colour.ts';
import { commandLine } from './findings.ts';
import { clean, hang, pad } from './text.ts';

const LABEL_WIDTH = 11;

export const FIELD_INDENT = ' '.repeat(2 + LABEL_WIDTH);

export const fieldLabel = (label: string): string => `  ${pad(paint('dim', label), LABEL_WIDTH)}`;

/** Prose, a command to paste, or a line that is already laid out. */
export type Entry = string | { command: string } | { line: string };

/** A label with its entries beside it, one under the other. Nothing, if there are none. */
export function field(label: string, entries: Entry[], width: number): string[] {
  return entries.flatMap((entry, index) => {
    const start = index === 0 ? fieldLabel(label) : FIELD_INDENT;
    if (typeof entry === 'string') return hang(start, clean(entry), width);
    return 'command' in entry ? commandLine(start, entry.command) : start + entry.line;
  });
}
