import type { Finding, Severity } from '../../model/finding.ts';
import { paint, type Tone } from './colour.ts';
import { clean, hang, widthOf } from './text.ts';

const LOOKS: Record<Severity, { glyph: string; tone: Tone; rank: number }> = {
  error: { glyph: '✖', tone: 'red', rank: 0 },
  warning: { glyph: '▲', tone: 'yellow', rank: 1 },
  info: { glyph: '•', tone: 'cyan', rank: 2 },
};

export const FIX_ARROW = `  ${paint('dim', '→')} `;

/** Never wrapped or cut, so that it can be pasted. */
export const commandLine = (indent: string, command: string): string => indent + paint('bold', clean(command));

/** A fix is prose, with any command on a line of its own after it. */
export function fixLines(label: string, fix: string, width: number): string[] {
  const indent = ' '.repeat(widthOf(label));
  return fix.split('\n').flatMap((line, index) => {
    if (line.trim() === '') return [];
    const start = index === 0 ? label : indent;
    const isProse = index === 0 ? !line.startsWith('kubectl ') : /^\p{Lu}[\p{L}']*,? .*[.:]$/u.test(line);
    return isProse ? hang(start, clean(line), width) : [commandLine(start, line)];
  });
}

/** Worst first. Each shows its id, which is what `--accept` takes. */
export function findingLines(findings: Finding[], width: number): string[] {
  return findings
    .toSorted((a, b) => LOOKS[a.severity].rank - LOOKS[b.severity].rank)
    .flatMap(({ id, severity, message, fix }) => {
      const { glyph, tone } = LOOKS[severity];
      const [first = '', ...details] = message.split('\n').map(clean);
      const headline = `${paint(tone, `${severity}:`)} ${first} ${paint('dim', `[${clean(id)}]`)}`;
      return [
        ...hang(`${paint(tone, glyph)} `, headline, width),
        ...details.flatMap((detail) => hang('    ', detail.trim(), width)),
        ...fixLines(FIX_ARROW, fix, width),
      ];
    });
}
