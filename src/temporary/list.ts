import type { Operation } from '../journal/record.ts';
import type { NextStep } from '../plan/owners/catalog.ts';
import type { Run } from '../run/run.ts';
import { ensureGuarded, ensureUnguarded } from './autoscaler-guard.ts';
import { ensureCordoned, ensureUncordoned } from './cordon.ts';
import { ensurePaused, ensureUnpaused } from './pause.ts';
import { ensurePinned, revertPin } from './pin.ts';

/** Something changed for the run alone. It is journaled first, and marks the object that it changes (rules 5 and 11). */
interface TemporaryChange {
  apply(run: Run, ...details: never[]): Promise<void>;
  /** Goes by the marks. If it can't be taken back safely yet, resolves to what must happen first. */
  revert(run: Run): Promise<NextStep | void>;
  /** A sentence, if it may still stand. */
  describe(operation: Operation): string | false | undefined;
}

/** In the order in which they are taken back. */
export const TEMPORARY = {
  cordon: {
    apply: ensureCordoned,
    revert: ensureUncordoned,
    describe: ({ cordons }) => cordons && 'Nodes may still be cordoned.',
  },
  guard: {
    apply: ensureGuarded,
    revert: ensureUnguarded,
    describe: ({ guards }) => guards && "The replicas' nodes stay guarded from autoscalers.",
  },
  pin: {
    apply: ensurePinned,
    revert: revertPin,
    describe: ({ pin }) => pin && pin.stage !== 'done' && 'The update strategy stays OnDelete.',
  },
  pause: {
    apply: ensurePaused,
    revert: async (run) => (await ensureUnpaused(run)).waiting,
    describe: ({ paused }) => paused && 'The operator stays paused.',
  },
} satisfies Record<string, TemporaryChange>;

export type TemporaryKind = keyof typeof TEMPORARY;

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

export const standingChanges = (operation: Operation): string[] =>
  Object.values(TEMPORARY).flatMap(({ describe }) => describe(operation) || []);
