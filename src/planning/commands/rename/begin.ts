// Plans `rename`.
import { newId, newOperation } from '../../../journal/history.ts';
import { bytesIn, packer } from '../../../journal/packing.ts';
import type { Operation } from '../../../journal/record.ts';
import { readRenameState } from '../../../journal/rename-mark.ts';
import { replicaResults } from '../../../journal/replica-results.ts';
import { settingsFrom } from '../../../journal/settings.ts';
import { emptyJournal } from '../../../journal/store.ts';
import { named } from '../../../model/cluster-state.ts';
import { hasErrors, notice, refusal, type Finding } from '../../../model/finding.ts';
import { describeTarget, isSameTarget, type RenameTarget } from '../../../model/rename.ts';
import { isNamespaceGone, readRenameSides } from '../../inventory/rename.ts';
import { withOverrides } from '../../plan/checks/all.ts';
import { impossible, planRename } from '../../plan/rename/planner.ts';
import { isBound } from '../../plan/renames.ts';
import { readUnlocked } from '../../read-unlocked.ts';
import { proposedResult, type Session } from '../../session.ts';
import type { PlannedChange } from '../../submission.ts';
import { unfinishedOperationError } from '../unfinished.ts';
import { planRenameSequel } from './sequels.ts';
import { renameAccessFindings, reviewRename } from './review.ts';

/** A ConfigMap holds 1 MiB, and a rollback stores the plan a second time. */
const MOST_BYTES = 450_000;

function sizeFindings(operation: Operation): Finding[] {
  if (bytesIn(packer()({ ...emptyJournal(operation.plan), operation })) <= MOST_BYTES) return [];
  const fix = 'Remove large annotations from the workload and its PVCs, or delete PVCs of scaled-down replicas.';
  return [refusal('journal-too-large', "The rename's journal wouldn't fit in a ConfigMap.", fix)];
}

/** `volumeNames` is from --volume. The same command again continues an unfinished rename. */
export async function planRenameCommand(
  session: Session,
  from: RenameTarget,
  to: RenameTarget,
  volumeNames: Record<string, string>,
): Promise<PlannedChange> {
  const { cluster, given } = session;
  const refuse = (findings: Finding[]): PlannedChange => ({ result: proposedResult(from, { findings }) });
  const access = await renameAccessFindings(session, [from, to]);
  if (hasErrors(access)) return refuse(access);
  if (await isNamespaceGone(cluster, to.namespace)) {
    const fix = 'Create it first, with the Secrets, ConfigMaps and Services that the pods need.';
    return refuse([impossible(`Namespace ${to.namespace} doesn't exist, or is being deleted.`, fix)]);
  }

  const [seen, seenThere] = await Promise.all([readUnlocked(session, from), readUnlocked(session, to)]);
  const isSame = ({ plan: { rename, undoes } }: Operation): boolean =>
    rename !== undefined && !undoes && isSameTarget(rename.from, from) && isSameTarget(rename.to, to);
  for (const each of [seen, seenThere]) {
    const { operation } = each.journal;
    if (!operation || each.isBusy) continue;
    const { rename } = operation.plan;
    // A rollback marks the PVs before it changes the journal.
    const goesOn = rename && !operation.abandoning && (await readRenameState(cluster, rename)) !== 'undoing';
    if (isSame(operation) && goesOn) return planRenameSequel(session, each, operation, 'resume');
    throw unfinishedOperationError(session, operation);
  }

  const sides = await readRenameSides(cluster, from, to);
  const latest = seen.journal.history.at(-1);
  const hasDataAgain = latest?.plan.rename?.moves.some((move) =>
    isBound(named(sides.source.claims, move.from.metadata.name)),
  );
  if (latest && isSame(latest) && !hasDataAgain) {
    const findings = [notice('already-done', `It has already been renamed to ${describeTarget(to)}.`, '')];
    return { result: proposedResult(from, { outcome: 'unchanged', findings }) };
  }

  const settings = settingsFrom(given);
  const planned = planRename(sides, volumeNames, newId());
  const findings = [...access, ...withOverrides(planned.findings, settings.accept)];
  const { rename } = planned;
  if (!rename) return refuse(findings);
  const plan = { command: 'rename' as const, ...from, replicas: [], rename };
  const operation = newOperation({ command: 'rename', strategy: 'copy' }, settings, plan);
  const review = await reviewRename(session, sides, {
    rename,
    isBack: false,
    accept: settings.accept,
    hasBegun: false,
  });
  const result = proposedResult(from, {
    plan,
    forecast: review.forecast,
    findings: [...findings, ...sizeFindings(operation), ...review.findings],
    replicas: replicaResults(operation),
  });
  if (result.outcome !== 'planned') return { result };
  const order = { to: 'rename', basis: seen.basis, operationId: operation.id, operation, action: 'begin' } as const;
  return { result, destructive: true, order };
}
