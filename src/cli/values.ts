import { parseDuration } from '../model/duration.ts';
import type { SizeGoal } from '../model/goal.ts';
import type { Toleration } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { parseQuantity, toQuantity } from '../model/quantity.ts';

const SMALLEST_VOLUME = 2n ** 20n;
const LARGEST_QUANTITY = 2n ** 63n - 1n;
const HALF_A_DAY_MS = 12 * 3600_000;

export const invalid = (flag: string, text: string, what: string, fix: string): Problem =>
  new Problem('usage', `--${flag} ${JSON.stringify(text)} is not ${what}.`, { fix });

function sizeHintFor(text: string): string {
  const [, amount, letter = '', binary] = /^\+?\s*(\d+(?:[.,]\d+)?)\s*([kmgtpe])?(i)?b?$/i.exec(text.trim()) ?? [];
  if (!amount) return 'Write a Kubernetes quantity, such as 20Gi, 1.5Ti or 500G.';
  const number = `${text.startsWith('+') ? '+' : ''}${amount.replace(/,(?=\d{3}$)/, '').replace(',', '.')}`;
  const unit = letter.toUpperCase();
  if (!unit) return `A number without a unit counts bytes. Did you mean ${number}Gi?`;
  if (binary) return `Write ${number}${unit}i.`;
  const milli = text.endsWith('m') ? 'A lowercase m means thousandths of a byte. ' : '';
  return `${milli}Write ${number}${unit}i for powers of 1024, or ${number}${unit === 'K' ? 'k' : unit} for powers of 1000.`;
}

function bytesIn(flag: string, text: string, smallest: bigint): bigint {
  const bytes = /[mun]$/.test(text) ? undefined : parseQuantity(text);
  if (bytes === undefined || (bytes < smallest && /^[+\d.]+$/.test(text)))
    throw invalid(flag, text, 'a size', sizeHintFor(text));
  if (bytes >= smallest && bytes <= LARGEST_QUANTITY) return bytes;
  throw invalid(flag, text, 'a usable size', `Give one from ${toQuantity(smallest)} to 7Ei.`);
}

export function sizeIn(text: string): SizeGoal {
  if (text.endsWith('%')) {
    const percent = Number(/^\+(\d+(?:\.\d+)?)%$/.exec(text)?.[1]);
    if (percent >= 0.01 && percent <= 100_000) return { byPercent: percent };
    throw invalid('size', text, 'a valid percentage increase', 'Write it like +20%.');
  }
  const size = toQuantity(bytesIn('size', text, SMALLEST_VOLUME));
  return text.startsWith('+') ? { by: size } : { to: size };
}

export const rateIn = (flag: string, text: string): number => Number(bytesIn(flag, text.replace(/\/s$/, ''), 1024n));

export function secondsIn(flag: string, text: string): number {
  const seconds = parseDuration(text);
  if (seconds !== undefined && Number.isFinite(seconds)) return seconds;
  throw invalid(
    flag,
    text,
    'a duration',
    /^\d+$/.test(text) ? `Add a unit: ${text}s or ${text}m.` : 'Write it like 90s, 10m or 1h30m.',
  );
}

export function wholeNumberIn(flag: string, text: string, least: number): number {
  if (/^\d{1,9}$/.test(text.trim()) && Number(text) >= least) return Number(text);
  const ordinal = flag === 'replica' && /-(\d+)$/.exec(text.slice(1))?.[1];
  throw invalid(flag, text, `a whole number from ${least} up`, ordinal ? `Did you mean --replica ${ordinal}?` : '');
}

/** A time of day means its nearest occurrence, so that a deadline which has just passed isn't moved to tomorrow. */
export function timeIn(flag: string, text: string, now: number): number {
  const [, hours, minutes] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(text) ?? [];
  if (hours !== undefined) {
    const onDay = (offset: number): number => {
      const day = new Date(now);
      day.setDate(day.getDate() + offset);
      return day.setHours(Number(hours), Number(minutes), 0, 0);
    };
    return [0, 1, -1].map(onDay).find((time) => Math.abs(time - now) <= HALF_A_DAY_MS) ?? onDay(0);
  }
  const seconds = parseDuration(text.replace(/^\+/, ''));
  if (seconds !== undefined) return now + seconds * 1000;
  const date = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/.exec(text)?.[1];
  const time = Date.parse(text.replace(' ', 'T'));
  // JavaScript would read 30 February as a day in March.
  if (date && !Number.isNaN(time) && new Date(date).toISOString().startsWith(date)) return time;
  throw invalid(flag, text, 'a time', 'Write it like 22:30, 2027-03-02T22:30:00Z, or 30m for that long from now.');
}

/** A time of day means its next occurrence, unless it passed within the last hour. */
export function startIn(text: string, now: number): number {
  const isTimeOfDay = /^\d+:\d+$/.test(text);
  return timeIn('start-at', text, isTimeOfDay ? now + HALF_A_DAY_MS - 3600_000 : now);
}

export function tolerationIn(text: string): Toleration {
  const pattern = /^([a-zA-Z0-9][-\w./]*)(?:=([-\w.]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?$/;
  const [, key, value, effect] = pattern.exec(text) ?? [];
  if (!key) throw invalid('tolerate', text, 'a toleration', 'Write KEY[=VALUE][:EFFECT], such as pool=db:NoSchedule.');
  return {
    key,
    ...(value === undefined ? { operator: 'Exists' } : { operator: 'Equal', value }),
    ...(effect && { effect }),
  };
}
