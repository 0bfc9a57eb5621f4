import type { JournaledSettings, Operation } from '../../journal/record.ts';
import { commandsIn, placeholderOf, settingsFrom } from '../../journal/settings.ts';
import { shellWord } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import type { Session } from '../session.ts';

type Shown = Exclude<keyof JournaledSettings, 'accept' | 'moverImage' | 'pauseDeployment' | 'selectedBy'>;

const FLAGS: { [Key in Shown]-?: (value: NonNullable<Settings[Key]>) => string } = {
  allowCopy: () => '--allow-copy',
  allowShrink: () => '--allow-shrink',
  allowRestart: () => '--allow-restart',
  pauseOwner: () => '--pause-owner',
  cold: () => '--cold',
  trackWrites: () => '--track-writes',
  snapshotFirst: () => '--snapshot-first',
  snapshotClass: (name) => `--snapshot-class ${shellWord(name)}`,
  moverTemplate: (template) => `--mover-template (${JSON.stringify(template)})`,
  order: (ordinals) => `--order ${shellWord(String(ordinals))}`,
  leaderSelector: (selector) => `--leader-selector ${shellWord(selector)}`,
  app: (name) => `--app ${shellWord(name)}`,
  group: (selector) => `--group ${shellWord(selector)}`,
  verify: (extent) => `--verify ${extent}`,
  settleSeconds: (seconds) => `--settle ${seconds}s`,
  timeoutSeconds: (seconds) => `--timeout ${seconds}s`,
  parallel: (copies) => `--parallel ${copies}`,
  bytesPerSecond: (rate) => `--bwlimit ${rate}`,
  moverPullSecret: (name) => `--mover-pull-secret ${shellWord(String(name))}`,
};

/** Names every setting that comes from the journal, and isn't the default. Anyone in the namespace may have put it there. */
export function inheritedOverrides({ given }: Session, inherited: JournaledSettings): Finding[] {
  const defaults = settingsFrom({});
  const accepted = inherited.accept
    .filter((id) => !given.accept?.includes(id))
    .map((id) => `--accept ${shellWord(id)}`);
  const others = (Object.keys(FLAGS) as Shown[])
    .filter((key) => given[key] === undefined && inherited[key] !== undefined && inherited[key] !== defaults[key])
    .map((key) => FLAGS[key](inherited[key] as never));
  if (accepted.length + others.length === 0) return [];
  return [
    {
      id: 'journal-overrides',
      severity: accepted.length > 0 ? 'warning' : 'info',
      message: `These flags come from the journal: ${[...accepted, ...others].join(' ')}`,
      fix:
        accepted.length > 0
          ? 'Check that you expect them: anyone who can edit ConfigMaps in the namespace could have added them.'
          : '',
    },
  ];
}

/** Reports the commands and images that the journal names. Others can edit a journal, so it isn't trusted for these. */
export function inheritedFindings(
  { given }: Session,
  { needs, settings }: Operation,
  work: { stops: boolean; copies: boolean },
): Finding[] {
  const findings = needs
    .filter((flag) => work.stops && !commandsIn(given).includes(flag))
    .map((flag): Finding => ({
      id: 'command-needed',
      severity: 'error',
      message: `The operation began with --${flag}, and commands are never run from the journal.`,
      fix: `Give --${flag} ${placeholderOf(flag)} again.`,
    }));
  const { moverImage } = settingsFrom({}, settings);
  if (!work.copies || given.moverImage || moverImage === settingsFrom({}).moverImage) return findings;
  const message = `The journal names the mover image ${moverImage}, which will mount the volumes.`;
  return [
    ...findings,
    { id: 'journal-image', severity: 'warning', message, fix: 'To use another, give --mover-image.' },
  ];
}
