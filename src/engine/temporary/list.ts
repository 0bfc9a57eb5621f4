import type { TemporaryKind } from '../../journal/unreverted.ts';
import type { NextStep } from '../../planning/plan/owners/next-step.ts';
import type { Run } from '../context/run.ts';
import { ensureGuarded, ensureUnguarded } from './autoscaler-guard.ts';
import { ensureCordoned, ensureUncordoned } from './cordon.ts';
import { noteOnDelete, revertOnDelete } from './on-delete.ts';
import { ensurePaused, ensureUnpaused } from './pause.ts';
import { ensurePinned, revertPin } from './pin.ts';

/** A change that lasts only for the run. It is recorded in the journal first, and the changed object is annotated. */
interface TemporaryChange {
  apply(run: Run, ...details: never[]): Promise<void>;
  /** Finds what to undo by the annotations. If that isn't safe yet, resolves to what must happen first. */
  revert(run: Run): Promise<NextStep | void>;
}

/** Listed in the order in which they are undone. journal/unreverted.ts describes each, for summaries and `status`. */
export const TEMPORARY = {
  cordon: { apply: ensureCordoned, revert: ensureUncordoned },
  guard: { apply: ensureGuarded, revert: ensureUnguarded },
  pin: { apply: ensurePinned, revert: revertPin },
  onDelete: { apply: noteOnDelete, revert: revertOnDelete },
  pause: { apply: ensurePaused, revert: async (run) => (await ensureUnpaused(run)).waiting },
} satisfies Record<TemporaryKind, TemporaryChange>;

/** Undoes every change that is safe to undo. For the others, resolves to what must happen first. */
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
