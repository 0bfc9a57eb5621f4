import type { Settings } from './goal.ts';

/** `--start-at` and `--deadline`, as RFC 3339 times in UTC. */
export interface ChangeWindow {
  startAt?: string;
  deadline?: string;
}

export const utcTime = (milliseconds: number): string => new Date(milliseconds).toISOString().replace(/\.\d+/, '');

export function windowOf({ startAt, deadline }: Partial<Settings>): ChangeWindow | undefined {
  if (startAt === undefined && deadline === undefined) return undefined;
  const text = (time: number | undefined): string | undefined => (time === undefined ? undefined : utcTime(time));
  return { startAt: text(startAt), deadline: text(deadline) };
}

export const opensLater = (window: ChangeWindow | undefined, now: number): boolean =>
  Date.parse(window?.startAt ?? '') > now;

export const hasClosed = (window: ChangeWindow | undefined, now: number): boolean =>
  Date.parse(window?.deadline ?? '') < now;

export const windowText = ({ startAt, deadline }: ChangeWindow): string =>
  [startAt && `from ${startAt}`, deadline && `until ${deadline}`].filter(Boolean).join(' ');
