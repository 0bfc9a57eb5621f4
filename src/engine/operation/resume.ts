import { awaitingTurn, isUnsettled, midTurn } from '../../journal/progress.ts';
import { commandsIn, settingsFrom } from '../../journal/settings.ts';
import type { SetResult } from '../../model/outcome.ts';
import { makeCold } from '../../planning/plan/cold.ts';
import type { WorkOrderTo } from '../../planning/submission.ts';
import { underLock, type EngineSession } from '../context/under-lock.ts';
import { requireAsReviewed } from './reviewed.ts';
import { operate } from './run.ts';

export function resume(
  session: EngineSession,
  { basis, batch, group }: WorkOrderTo<'resume'>,
  result: SetResult,
): Promise<void> {
  return underLock(session, basis, async (locked) => {
    const { operation } = locked.journal;
    if (!operation) return;
    // Skip this check while a turn is open or the StatefulSet is missing: that must be fixed first in any case.
    if (midTurn(operation).length === 0 && !isUnsettled(operation))
      await requireAsReviewed(session, operation.plan, operation.goal);
    const settings = settingsFrom(session.given, operation.settings);
    if (settings.cold) makeCold(awaitingTurn(operation));
    const needs = [...new Set([...operation.needs, ...commandsIn(settings)])];
    Object.assign(operation, { needs, batch: batch ?? operation.batch, undoing: undefined, abandoning: undefined });
    if (group) operation.plan.group = group;
    await operate({ session, locked, settings, result }, operation);
  });
}
