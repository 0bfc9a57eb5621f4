import { stripVTControlCharacters } from 'node:util';
import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { PAINT, unpaint } from './colour.ts';

const BREAKS = /[\t\n\v\f\r\u0085\u2028\u2029]+/g;
const UNSAFE = /[\p{Control}\p{Bidi_Control}\p{Surrogate}\u200b\ufeff]/gu;

/** Removes line breaks, escape sequences and control characters from text that the cluster or the user wrote. */
export const clean = (text: string): string =>
  stripVTControlCharacters(text).replaceAll(BREAKS, ' ').replaceAll(UNSAFE, '');

/** Like `clean`, but keeps our own colour codes. */
export const cleanPainted = (line: string): string =>
  line
    .split(PAINT)
    .map((part, index) => (index % 2 === 1 ? part : clean(part)))
    .join('');

/** ASCII and our own symbols. Measuring anything else first loads Unicode's tables, which takes long. */
const ONE_CELL_EACH = /^[ -~·•→↑↓›≤█░▲●○◐◑◒◓✔✖…]*$/;

/** In terminal cells. */
export function widthOf(text: string): number {
  const plain = unpaint(text);
  return ONE_CELL_EACH.test(plain) ? plain.length : stringWidth(text);
}

/** Cuts the end off a text that is too wide. */
export const fit = (text: string, width: number): string =>
  widthOf(text) <= width ? text : cliTruncate(text, Math.max(0, width));

/** Cuts the middle out of a name that is too wide, since pods and nodes differ in their ends. */
export const fitName = (name: string, width: number): string =>
  widthOf(name) <= width ? name : cliTruncate(name, Math.max(0, width), { position: 'middle' });

/** How many items the lists all have in common at their start. */
function sharedLength([first = [], ...others]: string[][]): number {
  const index = first.findIndex((item, at) => others.some((other) => other[at] !== item));
  return index < 0 ? first.length : index;
}

/** Replaces the start and the end that all names share with `…`. It cuts only where `separator` matches. */
function withoutSharedEnds(names: string[], separator: RegExp): string[] {
  const parts = names.map((name) => name.split(separator));
  const start = sharedLength(parts);
  const end = sharedLength(parts.map((each) => each.slice(start).reverse()));
  return parts.map((each) => `${start ? '…' : ''}${each.slice(start, each.length - end).join('')}${end ? '…' : ''}`);
}

/**
 * Like `fitName`, for names that are shown together and must still differ. The nodes of a cloud cluster often share
 * a long prefix and a long suffix.
 */
export function nameFitter(all: string[], width: number): (name: string) => string {
  const names = [...new Set(all)];
  if (names.every((name) => widthOf(name) <= width)) return (name) => fitName(name, width);
  const room = Math.max(0, width - 1);
  const cut = (name: string, head: number): string =>
    name.length <= width ? name : `${name.slice(0, head)}…${name.slice(name.length - room + head)}`;
  const middle = Math.floor(width / 2);
  const heads = [...Array(room + 1).keys()].sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
  const forms = [names, withoutSharedEnds(names, /(?<=[-./])|(?=[-./])/), withoutSharedEnds(names, /(?:)/)];
  const attempts = [
    ...forms.slice(0, 2).map((form) => ({ form, head: middle })),
    ...forms.flatMap((form) => heads.map((head) => ({ form, head }))),
  ];
  let best: string[] = [];
  for (const { form, head } of attempts) {
    const short = form.map((name) => cut(name, head));
    if (new Set(short).size > new Set(best).size) best = short;
    if (new Set(best).size === names.length) break;
  }
  const shortOf = new Map(names.map((name, index) => [name, best[index]]));
  return (name) => fitName(shortOf.get(name) ?? name, width);
}

export const pad = (text: string, width: number): string => text + ' '.repeat(Math.max(0, width - widthOf(text)));

export const padLeft = (text: string, width: number): string => ' '.repeat(Math.max(0, width - widthOf(text))) + text;

/** Breaks between words. A word wider than the line is broken too. */
export const wrap = (text: string, width: number): string[] =>
  widthOf(text) <= width ? [text] : wrapAnsi(text, Math.max(1, width), { hard: true }).split('\n');

/** Wraps into at most so many lines, and cuts the last. */
export function clamp(text: string, width: number, most: number): string[] {
  const lines = wrap(text, width);
  return lines.length <= most ? lines : [...lines.slice(0, most - 1), fit(lines.slice(most - 1).join(' '), width)];
}

/** Wraps a text after a label, with the later lines indented to match. */
export function hang(label: string, text: string, width: number): string[] {
  const indent = ' '.repeat(widthOf(label));
  return wrap(text, Math.max(20, width - indent.length)).map((line, index) => (index === 0 ? label : indent) + line);
}

/** Joins the blocks that aren't empty, with a blank line between. */
export const paragraphs = (...blocks: string[][]): string[] =>
  blocks.filter((block) => block.length > 0).flatMap((block, index) => (index === 0 ? block : ['', ...block]));
