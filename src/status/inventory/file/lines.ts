import { EVENT_ID, getScalarValue, parseEvents, type Event } from 'js-yaml';
import { LIMITS } from './limits.ts';

export type Path = PropertyKey[];

const opens = (event: Event | undefined): boolean =>
  event?.type === EVENT_ID.DOCUMENT || event?.type === EVENT_ID.MAPPING || event?.type === EVENT_ID.SEQUENCE;

/** Where the nodes start that lie directly inside the one whose content starts at `first`. */
function siblings(events: Event[], first: number): number[] {
  const found: number[] = [];
  for (let [at, depth] = [first, 0]; at < events.length && depth >= 0; at++) {
    if (events[at]?.type === EVENT_ID.POP) depth--;
    else if (depth === 0) found.push(at);
    if (opens(events[at])) depth++;
  }
  return found;
}

function offsetOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && 'start' in event ? event.start : -1;
}

function offsetOfPath(source: string, document: number, path: Path): number {
  const events = parseEvents(source, { maxDepth: LIMITS.depth + 1 });
  const isKey = (event: Event | undefined, key: PropertyKey): boolean =>
    event?.type === EVENT_ID.SCALAR && getScalarValue(source, event) === key;
  let at = (siblings(events, 0)[document] ?? 0) + 1;
  let offset = offsetOf(events[at]);
  for (const step of path) {
    if (!opens(events[at])) break;
    const inside = siblings(events, at + 1);
    const isList = events[at]?.type === EVENT_ID.SEQUENCE;
    const index = isList ? Number(step) : inside.findIndex((each, n) => n % 2 === 0 && isKey(events[each], step));
    const [entry, value] = [inside[index], inside[isList ? index : index + 1]];
    if (entry === undefined || value === undefined) break;
    offset = Math.max(offset, offsetOf(events[entry]));
    at = value;
  }
  return offset;
}

/** The line of a value in YAML or JSON, or of the nearest thing around it. Only errors need it, so it parses again. */
export function lineOfPath(source: string, document: number, path: Path): number {
  try {
    return source.slice(0, Math.max(0, offsetOfPath(source, document, path))).split('\n').length;
  } catch {
    // JSON allows a few things that YAML doesn't.
    return 1;
  }
}
