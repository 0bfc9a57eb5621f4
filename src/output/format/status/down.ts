// The first thing that `status` says: who is down, since when, and what will bring it back.

import { formatDuration } from '../../../model/duration.ts';
import { count } from '../../../model/wording.ts';
import type { DownStatus, StatusReport } from '../../../status/report.ts';
import { paint } from '../colour.ts';
import { clean, hang } from '../text.ts';

const MOST_SHOWN = 3;

const OUTLOOKS: Record<DownStatus['broughtBackBy'], string> = {
  run: 'A run is working on it, and will bring it back.',
  runner: 'A detached runner is working on it, and will bring it back.',
  watchdog: 'Its run has died, and a watchdog will bring it back.',
  kubernetes: 'sts-storage is not holding it.',
  nobody: 'Nothing will bring it back until someone runs one of the commands below.',
  unknown: "sts-storage is holding it, and it isn't known whether a run is still going on.",
};

function outlookOf({ broughtBackBy, hasWatchdog }: DownStatus): string {
  const standby = hasWatchdog === undefined ? '' : ` If that run dies, ${hasWatchdog ? 'a watchdog' : 'nothing'} will.`;
  return OUTLOOKS[broughtBackBy] + standby;
}

export function downLines({ now }: StatusReport, down: DownStatus[], width: number): string[] {
  const lines = down.slice(0, MOST_SHOWN).flatMap((replica) => {
    const { name, since, broughtBackBy } = replica;
    const age = since && now ? ` (${formatDuration((now - Date.parse(since)) / 1000)})` : '';
    const fact = since ? `${name} has been down since ${since}${age}.` : `${name} is down.`;
    const glyph = broughtBackBy === 'nobody' ? paint('red', '✖') : paint('yellow', '▲');
    return hang(`${glyph} `, `${paint('bold', clean(fact))} ${outlookOf(replica)}`, width);
  });
  const rest = down.length - MOST_SHOWN;
  return rest > 0 ? [...lines, `  ${count(rest, 'more replica')} down, as the table shows.`] : lines;
}
