import { dump } from 'js-yaml';
import { write } from './terminal.ts';

const API_VERSION = 'sts-storage/v1';

// JSON.stringify escapes only the C0 controls, and a document is often read in a terminal.
const UNSAFE = /[\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

export function documentText(format: 'json' | 'yaml', kind: string, body: object): string {
  const json = JSON.stringify({ apiVersion: API_VERSION, kind, ...body }, undefined, 2);
  if (format === 'json') return `${json.replaceAll(UNSAFE, escaped)}\n`;
  // By way of JSON, so that both formats hold the same values.
  const value: unknown = JSON.parse(json);
  if (json.search(UNSAFE) < 0) return dump(value, { lineWidth: -1 });
  // YAML has escapes only between double quotes.
  return dump(value, { lineWidth: -1, forceQuotes: true, quoteStyle: 'double' }).replaceAll(UNSAFE, escaped);
}

export function printDocument(format: 'json' | 'yaml', kind: string, body: object): void {
  write(process.stdout, documentText(format, kind, body));
}
