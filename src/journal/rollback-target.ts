import { volumesOf, type VolumePlan } from '../model/plan.ts';
import { bytesOf } from '../model/quantity.ts';
import { hasMoved } from './progress.ts';
import type { Journal, Operation } from './record.ts';

const replacedVolumes = ({ replicas }: Operation): boolean =>
  Object.values(replicas).some((record) => hasMoved(record) && Object.keys(record.swaps).length > 0);

const changesMoreThanSize = ({ from, to }: Pick<VolumePlan, 'from' | 'to'>): boolean =>
  (['storageClass', 'attributesClass', 'accessMode'] as const).some((field) => from[field] !== to[field]);

/** Whether the operation only expanded volumes in place, which can't be undone. */
function isOnlyGrowth({ plan, goal, state, template, batch }: Operation): boolean {
  const actions = new Set(volumesOf(plan).map(({ action }) => action));
  // After --claims-only, a second resize brings the template up to the size of the PVCs.
  const growsTemplate =
    ['resize', 'apply'].includes(goal.command) &&
    plan.template?.claims.every(({ from, to }) => bytesOf(to.size) > bytesOf(from.size));
  const grows = (actions.has('expand') || growsTemplate) && actions.isSubsetOf(new Set(['expand', 'keep']));
  if (!grows || plan.pin || plan.replicas.some(({ to }) => to) || plan.template?.set) return false;
  const changes = [...volumesOf(plan), ...(plan.template?.claims ?? [])];
  if (goal.command !== 'resize' && changes.some(changesMoreThanSize)) return false;
  // Rolling back a failed resize still has work to do: it gives up the batch, and reverts a volumeClaimTemplate whose
  // PVCs weren't expanded.
  return state === 'done' || state === 'undone' || (!template && !(state === 'failed' && batch?.members));
}

function changedNothing(operation: Operation): boolean {
  const { state, plan, replicas, template } = operation;
  const onlyTakesTurns = volumesOf(plan).every(({ action }) => action !== 'modify' && action !== 'expand');
  return state === 'failed' && onlyTakesTurns && !template && !plan.pin && !Object.values(replicas).some(hasMoved);
}

/**
 * The operation that `rollback` undoes: the unfinished one, or else the latest that left something to undo. It skips
 * an expansion, and a failed operation that was rolled back. It stops at a finished operation that was rolled back, so
 * that a repeated `rollback` changes nothing. `discardWrites` still reaches the original PVs after a plain rollback.
 */
export function rollbackTargetOf({ operation, history }: Journal, discardWrites = false): Operation | undefined {
  const undoneBy = ({ plan }: Operation): Operation | undefined => history.find(({ id }) => id === plan.undoes?.id);
  if (operation) return operation.plan.undoes ? undoneBy(operation) : operation;

  let growth: Operation | undefined;
  const reverted = new Set<Operation>();
  for (const each of history.toReversed().filter(({ traceless }) => !traceless)) {
    if (each.plan.undoes) {
      const undone = undoneBy(each);
      if (!undone) continue;
      if (!reverted.has(undone)) {
        const hasOriginals = discardWrites && !each.goal.discardWrites && replacedVolumes(undone);
        if (each.state === 'abandoned' || hasOriginals) return undone;
      }
      reverted.add(undone);
    } else if (isOnlyGrowth(each)) {
      if (reverted.size === 0 && each.state !== 'undone') growth ??= each;
    } else if (each.state !== 'undone') {
      if (!changedNothing(each) || each.batch?.members) return each;
    } else if (!each.hadFailed) break;
  }
  // Only an expansion is left. Return it, so that `rollback` can explain that it can't be undone.
  return growth;
}

/** The operations that began after `target`, the unfinished one included. */
export function operationsAfter({ operation, history }: Journal, target: Operation): Operation[] {
  const all = [...history, ...(operation ? [operation] : [])];
  return all.slice(all.indexOf(target) + 1);
}

/** The ids of the closed operations that a rollback may need, so that the history keeps them. */
export function neededForRollback(journal: Journal): (string | undefined)[] {
  // A rollback may later skip the unfinished operation, so also keep what it would undo without that operation.
  const closed = { ...journal, operation: undefined };
  const targets = [journal, closed].flatMap((each) => [rollbackTargetOf(each), rollbackTargetOf(each, true)]);
  const rollbacks = targets.map(
    (target) => target && journal.history.findLast(({ plan }) => plan.undoes?.id === target.id),
  );
  return [...targets, ...rollbacks, journal.history.findLast(replacedVolumes)].map((each) => each?.id);
}
