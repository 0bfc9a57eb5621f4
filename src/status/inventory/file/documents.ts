import { loadAll, YAMLException } from 'js-yaml';
import { messageOf } from '../../../model/problem.ts';
import { PLAIN_YAML, type YamlDialect } from '../../../model/yaml.ts';
import { badFile, DUMP_COMMAND, LIMITS, overLimit, SAVE_AGAIN } from './limits.ts';
import { lineOfPath, type Path } from './lines.ts';

export interface FileDocument {
  value: unknown;
  lineOf(path: Path): number;
}

/** A stretch of the file that parses by itself. */
interface Part {
  start: number;
  end: number;
}

const tooDeep = (file: string): Error => overLimit(file, `is nested more than ${LIMITS.depth} levels deep`);

function endOfString(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}

/** JSON values one after another, as `>>` leaves them. Undefined if the text is something else. */
function jsonParts(text: string, file: string): Part[] | undefined {
  const parts: Part[] = [];
  let [start, depth] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === '{' || character === '[') {
      if (++depth > LIMITS.depth) throw tooDeep(file);
    } else if (depth === 0) {
      if (character.trim()) return undefined;
    } else if (character === '"') {
      at = endOfString(text, at);
    } else if ((character === '}' || character === ']') && --depth === 0) {
      parts.push({ start, end: at + 1 });
      start = at + 1;
    }
  }
  return depth === 0 ? parts : [...parts, { start, end: text.length }];
}

/** kubectl prints no `---`, so where `>>` joined two outputs there is only a second `apiVersion` or `kind`. */
function yamlParts(text: string): Part[] {
  const starts = [0];
  const seen = new Set<string>();
  for (const { 0: mark, index } of text.matchAll(/^(apiVersion:|kind:|---)/gm)) {
    if (seen.has(mark)) starts.push(index);
    if (seen.has(mark) || mark === '---') seen.clear();
    if (mark !== '---') seen.add(mark);
  }
  return starts.map((start, index) => ({ start, end: starts[index + 1] ?? text.length }));
}

function parsePart(source: string, dialect: YamlDialect): unknown[] {
  if (/^\s*[{[]/.test(source)) {
    try {
      return [JSON.parse(source)];
    } catch {
      // It may be YAML. If not, the YAML parser says where it breaks, which JSON.parse doesn't always.
    }
  }
  return loadAll(source, {
    ...dialect,
    maxDepth: LIMITS.depth,
    maxTotalMergeKeys: LIMITS.aliasedValues,
  });
}

/** Before any parsing, whose memory goes by the number of entries and not by their size. */
function requireFewEntries(text: string, file: string): void {
  const most = Math.min(LIMITS.entries, LIMITS.entriesOfAnySize + text.length / LIMITS.charactersPerEntry);
  const entry = /[,[{]|[-:?]\s|^\.\.\./gm;
  let entries = 0;
  while (entries <= most && entry.test(text)) entries++;
  if (entries <= most) return;
  if (most === LIMITS.entries) throw overLimit(file, `has more than ${most.toLocaleString('en')} keys and list items`);
  throw badFile(`${file} has too many keys and list items for its size to be Kubernetes objects.`, SAVE_AGAIN);
}

/** Replaces YAML aliases with copies of their values, up to a limit. */
function expander(file: string): (value: unknown) => unknown {
  const seen = new WeakSet<object>();
  let aliased = 0;
  const expand = (value: unknown, depth: number): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    if (depth > LIMITS.depth) throw tooDeep(file);
    if (seen.has(value)) aliased += 1 + Object.keys(value).length;
    if (aliased > LIMITS.aliasedValues) {
      throw overLimit(file, `has aliases that stand for more than ${LIMITS.aliasedValues.toLocaleString('en')} values`);
    }
    seen.add(value);
    if (Array.isArray(value)) return value.map((item) => expand(item, depth + 1));
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, expand(field, depth + 1)]));
  };
  return (value) => expand(value, 1);
}

export function parseDocuments(text: string, file: string, dialect = PLAIN_YAML): FileDocument[] {
  requireFewEntries(text, file);
  const expand = expander(file);
  return (jsonParts(text, file) ?? yamlParts(text)).flatMap(({ start, end }) => {
    const source = text.slice(start, end);
    const linesBefore = (): number => text.slice(0, start).split('\n').length - 1;
    let values: unknown[];
    try {
      values = parsePart(source, dialect);
    } catch (error) {
      if (text.includes('\0')) {
        throw badFile(`${file} is not text.`, 'If it is compressed, unpack it. Otherwise save it as UTF-8.');
      }
      if (!(error instanceof YAMLException)) throw badFile(`${file} is not YAML or JSON: ${messageOf(error)}.`);
      if (error.reason.includes('maxDepth')) throw tooDeep(file);
      const lastLine = source.trimEnd().split('\n').length;
      const line = linesBefore() + Math.min(lastLine, (error.mark?.line ?? 0) + 1);
      throw badFile(
        `${file}, line ${line}: ${error.reason}.`,
        `The file must hold only YAML or JSON. Fix that line, or save the objects again:\n${DUMP_COMMAND}`,
      );
    }
    return values.map((value, index) => ({
      // Only an alias needs the copy.
      value: source.includes('*') ? expand(value) : value,
      lineOf: (path: Path) => linesBefore() + lineOfPath(source, index, path),
    }));
  });
}
