import { CHECK_CATALOG, isAcceptable, type AcceptableId } from '../model/checks.ts';
import type { Settings } from '../model/goal.ts';
import { Problem } from '../model/problem.ts';
import { parseSelector } from '../model/selectors.ts';
import { suggest } from '../model/suggest.ts';
import type { Input } from './command.ts';
import { invalid, rateIn, secondsIn, startIn, timeIn, wholeNumberIn } from './values.ts';

const NAME = '[a-z0-9][-a-z0-9.]*';

export const conflict = (message: string, fix?: string): Problem => new Problem('usage', message, { fix });

function overridesIn(input: Input): AcceptableId[] {
  const ids = input.texts('accept').flatMap((text) => text.split(','));
  const overridable = CHECK_CATALOG.filter(({ override }) => override === 'accept').map(({ id }) => id);
  const wrong = ids.find((id) => !overridable.includes(id));
  if (wrong === undefined) return ids.filter(isAcceptable);
  const check = CHECK_CATALOG.find(({ id }) => id === wrong);
  if (check) throw conflict(`The check ${wrong} can't be overridden.`, check.summary);
  throw conflict(`There is no check ${wrong}.`, suggest(wrong, overridable, 'checks that can be accepted'));
}

function orderIn(text: string): number[] {
  const order = text.split(',').map((each) => wholeNumberIn('order', each, 0));
  if (new Set(order).size < order.length) throw conflict(`--order ${text} names a replica twice.`);
  return order;
}

export function matching(flag: string, text: string, pattern: string, what: string): string {
  if (new RegExp(`^${pattern}$`).test(text)) return text;
  throw invalid(flag, text, what, '');
}

export const imageIn = (flag: string, text: string): string =>
  matching(flag, text, '\\w[-\\w./:@]*', "an image's name");

function timeoutIn(text: string): number {
  if (secondsIn('timeout', text) > 0) return secondsIn('timeout', text);
  throw invalid('timeout', text, 'longer than zero', 'To wait longer, give a duration such as 24h.');
}

/** Returns only the settings that were given, so that `resume` can take the others from the journal. */
export function readSettings(input: Input): Partial<Settings> {
  if (input.has('order') && input.has('leader-selector'))
    throw conflict("--order and --leader-selector can't be combined.");
  if (input.has('prepare') && ['start-at', 'deadline', 'max-downtime'].some(input.has)) {
    throw conflict(
      "--prepare stops no replica, so it can't be combined with --start-at, --deadline or --max-downtime.",
      'Give those flags to resume, when you switch to the new volumes.',
    );
  }
  const read = <T>(flag: string, convert: (text: string) => T, text = input.text(flag)): T | undefined =>
    text === undefined ? undefined : convert(text);
  const isOn = (flag: string): true | undefined => input.has(flag) || undefined;
  const image = input.text('mover-image') ?? (process.env.STS_STORAGE_MOVER_IMAGE || undefined);
  const startAt = read('start-at', (text) => startIn(text, Date.now()));
  const deadline = read('deadline', (text) => timeIn('deadline', text, startAt ?? Date.now()));
  if (startAt !== undefined && deadline !== undefined && deadline <= startAt)
    throw conflict('--deadline must come after --start-at.');

  const settings: Partial<Settings> = {
    allowCopy: isOn('allow-copy'),
    allowShrink: isOn('allow-shrink'),
    allowRestart: isOn('allow-restart'),
    accept: overridesIn(input),
    order: read('order', orderIn),
    leaderSelector: read('leader-selector', (text) => parseSelector(text) && text),
    verify: read('verify', (text) => (text === 'full' ? 'full' : 'changed')),
    settleSeconds: read('settle', (text) => secondsIn('settle', text)),
    timeoutSeconds: read('timeout', timeoutIn),
    parallel: read('parallel', (text) => wholeNumberIn('parallel', text, 1)),
    bytesPerSecond: read('bwlimit', (text) => rateIn('bwlimit', text)),
    moverImage: read('mover-image', (text) => imageIn('mover-image', text), image),
    moverPullSecret: read('mover-pull-secret', (text) => matching('mover-pull-secret', text, NAME, "a Secret's name")),
    cold: isOn('cold'),
    trackWrites: isOn('track-writes'),
    snapshotFirst: isOn('snapshot-first'),
    snapshotClass: read('snapshot-class', (text) =>
      matching('snapshot-class', text, NAME, "a VolumeSnapshotClass's name"),
    ),
    pauseOwner: isOn('pause-owner'),
    pauseDeployment: read('pause-deployment', (text) =>
      matching('pause-deployment', text, `${NAME}/${NAME}`, 'NAMESPACE/NAME'),
    ),
    prepare: isOn('prepare'),
    startAt,
    deadline,
    maxDowntimeSeconds: read('max-downtime', (text) => secondsIn('max-downtime', text)),
    gate: input.text('gate'),
    switchover: input.text('switchover'),
    leaderCommand: input.text('leader-command'),
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}
