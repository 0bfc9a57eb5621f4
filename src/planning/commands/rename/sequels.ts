// Plans `resume`, `rollback` and `abandon` of a rename, under either of its names. The PVs say what may be done, because
// the users of either namespace can edit a journal.
import { newOperation } from '../../../journal/history.ts';
import type { Operation } from '../../../journal/record.ts';
import { hasArrived, readRenameState, type RenameState } from '../../../journal/rename-mark.ts';
import { replicaResults } from '../../../journal/replica-results.ts';
import { settingsFrom } from '../../../journal/settings.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { hasErrors, notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import { describeTarget, transferOf, type RenamePlan } from '../../../model/rename.ts';
import { isNamespaceGone, readRenameSides } from '../../inventory/rename.ts';
import { impossible } from '../../plan/rename/planner.ts';
import { inheritedOverrides } from '../../preflight/inherited.ts';
import type { JournalAtPlanning } from '../../read-unlocked.ts';
import { addressOf, proposedResult, type Session } from '../../session.ts';
import type { PlannedChange, WorkOrderTo } from '../../submission.ts';
import { renameAccessFindings, reviewRename } from './review.ts';

type Sequel = 'resume' | 'rollback' | 'abandon';
type Action = WorkOrderTo<'rename'>['action'];

const UNCONFIRMED =
  "The PVs don't confirm the rename that the journal describes. The journal has been edited, or a PV has been deleted or renamed again since.";

async function actionFor(
  { cluster }: Session,
  rename: RenamePlan,
  state: RenameState,
  sequel: Sequel,
): Promise<Action> {
  if (state === 'undone' || (state === 'renamed' && sequel !== 'rollback')) return 'close';
  if (sequel === 'abandon') return (await hasArrived(cluster, transferOf(rename, false))) ? 'finish' : 'undo';
  return sequel === 'rollback' || state === 'undoing' ? 'undo' : 'finish';
}

function rollbackOf({ given }: Session, { id, startedAt, plan }: Operation): Operation {
  const undoing = { ...plan, command: 'rollback' as const, undoes: { id, command: plan.command, startedAt } };
  return newOperation({ command: 'rollback', strategy: 'copy' }, settingsFrom(given), undoing);
}

function describeAbandon({ from, to }: RenamePlan, action: Action): Finding {
  const message =
    action === 'undo'
      ? `Not every PV has the new name yet, so they all go back to ${describeTarget(from)}, which is started again.`
      : `Every PV belongs to ${describeTarget(to)} already, so they stay there.`;
  return notice('abandons', message, '');
}

/** `recorded` is the unfinished rename or rollback or, for `rollback`, a finished rename. */
export async function planRenameSequel(
  session: Session,
  { journal, basis }: JournalAtPlanning,
  recorded: Operation,
  asked: Sequel,
): Promise<PlannedChange> {
  const { cluster, given } = session;
  const rename = recorded.plan.rename as RenamePlan;
  const refuse = (...findings: Finding[]): PlannedChange => ({ result: proposedResult(journal, { findings }) });
  const access = await renameAccessFindings(session, [rename.from, rename.to]);
  if (hasErrors(access)) return refuse(...access);
  const orderTo = (action: Action, operation: Operation): PlannedChange['order'] => ({
    to: 'rename',
    basis,
    operationId: operation.id,
    operation,
    action,
  });

  const state = await readRenameState(cluster, rename);
  if (!state) {
    const byHand = 'See "A rename of a workload is unfinished" in docs/safety.md.';
    if (asked === 'abandon') {
      const findings = [
        warning('abandons', `${UNCONFIRMED} So this only closes the operation, and starts no pod.`, byHand),
      ];
      return { result: proposedResult(journal, { findings }), order: orderTo('forget', recorded) };
    }
    const abandon = pluginCommand(addressOf(session, basis.namespace), 'abandon', basis.name);
    const fix = journal.operation
      ? `${byHand} To close the operation:\n${abandon}`
      : 'To get the old name back, use rename.';
    return refuse(refusal('journal-corrupt', UNCONFIRMED, fix));
  }

  // If a rollback's PVs are marked `renaming` again, an `abandon` has begun: nothing else marks them so.
  const isAbandoning = recorded.abandoning === true || (recorded.plan.undoes !== undefined && state === 'renaming');
  const sequel = asked === 'resume' && isAbandoning ? 'abandon' : asked;
  const action = await actionFor(session, rename, state, sequel);
  if (action === 'close') {
    const findings = [
      notice('already-done', `The rename is ${state === 'undone' ? 'rolled back' : 'finished'} already.`, ''),
    ];
    const outcome = journal.operation ? 'planned' : 'unchanged';
    return {
      result: proposedResult(journal, { findings, outcome }),
      order: journal.operation && orderTo(action, recorded),
    };
  }

  const isBack = action === 'undo';
  const operation = isBack && !recorded.plan.undoes ? rollbackOf(session, recorded) : { ...recorded };
  operation.abandoning = sequel === 'abandon' || undefined;
  const transfer = transferOf(rename, isBack);
  if (await isNamespaceGone(cluster, transfer.target.namespace))
    return refuse(
      impossible(
        `Namespace ${transfer.target.namespace} doesn't exist, or is being deleted.`,
        'Create it again first.',
      ),
    );
  if (sequel === 'abandon')
    return {
      result: proposedResult(journal, { findings: [describeAbandon(rename, action)] }),
      order: orderTo(action, operation),
    };

  // If the pods are stopped already, no check may keep them from starting again.
  const stopsPods = await hasArrived(cluster, transferOf(rename, !isBack));
  const mustCheck = stopsPods || state === 'renamed';
  const { accept } = settingsFrom(given, operation.settings);
  const review = mustCheck
    ? await reviewRename(session, await readRenameSides(cluster, transfer.source, transfer.target), {
        rename,
        isBack,
        accept,
        hasBegun: true,
      })
    : undefined;
  const result = proposedResult(journal, {
    plan: operation.plan,
    forecast: review?.forecast,
    findings: [...access, ...(review?.findings ?? []), ...inheritedOverrides(session, operation.settings)],
    replicas: replicaResults(operation),
  });
  if (result.outcome !== 'planned') return { result };
  // Moving the data back to another namespace needs the same confirmation as the rename did.
  const destructive = asked === 'rollback' && state === 'renamed' && rename.from.namespace !== rename.to.namespace;
  return { result, destructive, order: orderTo(action, operation) };
}
