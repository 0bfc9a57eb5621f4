import type { Operation } from '../journal/record.ts';
import { settingsFrom } from '../journal/settings.ts';
import type { Finding } from '../model/finding.ts';
import type { Session } from '../run/session.ts';

/** What a journal can't be trusted to supply, for work that will stop replicas or copy data. */
export function inheritedFindings(
  { given }: Session,
  { needs, settings }: Operation,
  work: { stops: boolean; copies: boolean },
): Finding[] {
  const findings = needs
    .filter((flag) => work.stops && given[flag] === undefined)
    .map((flag): Finding => ({
      id: 'command-needed',
      severity: 'error',
      message: `The operation began with --${flag}, and commands are never run from the journal.`,
      fix: `Give --${flag} COMMAND again.`,
    }));
  if (!work.copies || given.moverImage !== undefined || settings.moverImage === settingsFrom({}).moverImage)
    return findings;
  const message = `The journal names the mover image ${settings.moverImage}, which will mount the volumes.`;
  return [
    ...findings,
    { id: 'journal-image', severity: 'warning', message, fix: 'To use another, give --mover-image.' },
  ];
}
