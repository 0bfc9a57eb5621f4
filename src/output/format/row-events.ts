import { formatDuration } from '../../model/duration.ts';
import type { Row } from './board.ts';
import { placeText } from './changes.ts';
import { saidText, stepText } from './steps.ts';

const MOST_EVENTS = 12;

function newsIn(before: Row, after: Row): string | undefined {
  if (after.downSince !== undefined && before.downSince === undefined) return 'down';
  if (after.downSince === undefined && before.downSince !== undefined)
    return `back in ${formatDuration(after.downtimeSeconds ?? 0)}`;
  if (after.step !== before.step) return stepText(after);
  if (after.node !== before.node) return `on ${placeText(after)}`;
  if (after.role && after.role.role !== before.role?.role) return `is ${after.role.role}`;
  if (!after.wait || after.wait === before.wait) return undefined;
  return [`waiting for ${after.wait.reason}`, saidText(after.wait)].filter(Boolean).join('; ');
}

const withoutFigures = (text = ''): string => text.replaceAll(/[\d.]+/g, '');

/** Notes what has changed in a row. News that differs from the last only in its figures takes its place. */
export function withNews(before: Row, after: Row, at: number): Row {
  const text = newsIn(before, after);
  if (text === undefined) return after;
  const isRepeat = withoutFigures(after.events.at(-1)?.text) === withoutFigures(text);
  const earlier = isRepeat ? after.events.slice(0, -1) : after.events;
  return { ...after, events: [...earlier, { at, text }].slice(-MOST_EVENTS) };
}
