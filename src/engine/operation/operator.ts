import { awaitingTurn, isUnsettled, midTurn } from '../../journal/progress.ts';
import type { NextStep } from '../../planning/plan/owners/catalog.ts';
import type { Run } from '../context/run.ts';
import { revertTemporary } from '../temporary/list.ts';
import { ensurePausedForTemplate, isPausedButNeeded } from '../temporary/pause.ts';
import { ensureTemplate } from './template/replace.ts';

export async function changeTemplate(run: Run): Promise<void> {
  await ensurePausedForTemplate(run);
  await ensureTemplate(run);
}

/**
 * A rebuild replaces the StatefulSet first, and a rollback may find the operator paused. If pods need it, it must run
 * again before one restarts, so the StatefulSet is replaced now. Resolves to what the user must do first, if anything.
 */
export async function unpauseForRestarts(run: Run): Promise<NextStep[]> {
  const { operation, settings } = run;
  const restarts = midTurn(operation).length + awaitingTurn(operation).length > 0;
  if (!restarts || settings.prepare || isUnsettled(operation) || !(await isPausedButNeeded(run))) return [];
  if (operation.plan.template) await changeTemplate(run);
  return revertTemporary(run, ['pause']);
}
