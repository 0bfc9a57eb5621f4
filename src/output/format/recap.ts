import { deletionTotals, distinct, headlines, plansOf } from '../../model/change-text.ts';
import type { RunResult } from '../../model/outcome.ts';
import { nameIn, onlyPrepares, subjectOf } from './changes.ts';
import { downtimeTexts } from './forecast.ts';
import { openTurnText } from './open-turn.ts';
import { PREPARES_ONLY, windowTexts } from './proposal.ts';
import { findingsOf } from './run-findings.ts';
import { clean } from './text.ts';
import { totalsOf } from './totals.ts';

/** What must be in sight when the user agrees to a plan. Every text in it is clean. */
export interface Recap {
  title: string;
  facts: { label: string; text: string; mostLines: number }[];
  warnings: { id: string; message: string }[];
}

export function recapOf(proposal: RunResult): Recap {
  const { command, context, sets } = proposal;
  const namespaces = distinct(sets.map(({ namespace }) => namespace));
  const plans = plansOf(sets);
  const { restarts } = totalsOf(sets);
  const unforeseen = restarts > 0 && !onlyPrepares(sets) ? 'not known' : 'none';
  const facts = {
    Context: context,
    [namespaces.length > 1 ? 'Namespaces' : 'Namespace']: namespaces.join(', '),
    Change: headlines(plans).join('; '),
    'This run': onlyPrepares(sets) ? PREPARES_ONLY : '',
    Window: windowTexts(sets).join(),
    First: sets
      .flatMap((set) =>
        set.openTurn ? `${nameIn(proposal.scope, set, set.openTurn.replica)}: ${openTurnText(set.openTurn)}` : [],
      )
      .join('; '),
    Deletes: deletionTotals(sets).join(', '),
    Restarts: restarts > 1 && !onlyPrepares(sets) ? `${restarts}, one replica at a time` : '',
  };
  const downtime = downtimeTexts(sets).join('; ') || (plans.length > 0 ? unforeseen : '');
  const fact = (label: string, text: string, mostLines: number): Recap['facts'] =>
    text ? [{ label, text: clean(text), mostLines }] : [];
  return {
    title: clean(`In short: ${command} ${subjectOf(proposal)}`),
    // The downtime has the longest text, which takes three lines at 80 columns.
    facts: [
      ...Object.entries(facts).flatMap(([label, text]) => fact(label, text, 2)),
      ...fact('Downtime', downtime, 3),
    ],
    warnings: findingsOf(proposal)
      .filter(({ severity }) => severity !== 'info')
      .map(({ id, message }) => ({ id: clean(id), message: clean(message) })),
  };
}

/**
 * Reduces the warnings to at most `most` entries. Warnings of the same check are merged first. If there are still too
 * many, the last entry lists the remaining ids.
 */
export function condensed(warnings: Recap['warnings'], most: number): Recap['warnings'] {
  if (warnings.length <= most) return warnings;
  const grouped = [...Map.groupBy(warnings, ({ id }) => id)].map(([id, group]) => ({
    id: group.length > 1 ? `${id} ×${group.length}` : id,
    message: group[0]?.message ?? '',
  }));
  if (grouped.length <= most) return grouped;
  const rest = grouped.splice(Math.max(0, most - 1));
  return [...grouped, { id: `${rest.length} more above`, message: rest.map(({ id }) => id).join(', ') }];
}
