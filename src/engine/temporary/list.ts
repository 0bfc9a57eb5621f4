import type { TemporaryKind } from '../../journal/standing.ts';
import type { NextStep } from '../../planning/plan/owners/catalog.ts';
import type { Run } from '../context/run.ts';
import { ensureGuarded, ensureUnguarded } from './autoscaler-guard.ts';
import { ensureCordoned, ensureUncordoned } from './cordon.ts';
import { ensurePaused, ensureUnpaused } from './pause.ts';
import { ensurePinned, revertPin } from './pin.ts';

/** Something changed for the run alone. It is journaled first, and marks the object that it changes (rules 5 and 11). */
interface TemporaryChange {
  apply(run: Run, ...details: never[]): Promise<void>;
  /** Goes by the marks. If it can't be taken back safely yet, resolves to what must happen first. */
  revert(run: Run): Promise<NextStep | void>;
}

/** In the order in which they are taken back. journal/standing.ts describes each, for summaries and `status` alike. */
export const TEMPORARY = {
  cordon: { apply: ensureCordoned, revert: ensureUncordoned },
  guard: { apply: ensureGuarded, revert: ensureUnguarded },
  pin: { apply: ensurePinned, revert: revertPin },
  pause: { apply: ensurePaused, revert: async (run) => (await ensureUnpaused(run)).waiting },
} satisfies Record<TemporaryKind, TemporaryChange>;

/** Takes back all that it safely can. Resolves to what must happen first, for the rest. */
export async function revertTemporary(
  run: Run,
  kinds = Object.keys(TEMPORARY) as TemporaryKind[],
): Promise<NextStep[]> {
  const conditions: NextStep[] = [];
  for (const kind of kinds) {
    const condition = await TEMPORARY[kind].revert(run);
    if (condition) conditions.push(condition);
  }
  return conditions;
}
