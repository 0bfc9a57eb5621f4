// Formatting always adds colour codes. The code that prints a line removes them where colour isn't wanted.

const CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };

export type Tone = keyof typeof CODES | 'plain';

/** The only escape sequences that a view's lines may hold. */
// eslint-disable-next-line no-control-regex
export const PAINT = /(\x1b\[(?:1|2|22|31|32|33|36|39)m)/g;

export function paint(tone: Tone, text: string): string {
  if (tone === 'plain' || text === '') return text;
  const [on, off] = CODES[tone];
  return `\x1b[${on}m${text}\x1b[${off}m`;
}

export const unpaint = (text: string): string => text.replaceAll(PAINT, '');
