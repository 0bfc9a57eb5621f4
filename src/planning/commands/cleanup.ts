import { successionsIn } from '../../journal/history.ts';
import type { SetRef } from '../../journal/lock.ts';
import { tookBackups } from '../../journal/progress.ts';
import { readNamespaceResources } from '../inventory/namespace-resources.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { describeDisposals, planCleanup, type CleanupOptions } from '../plan/cleanup.ts';
import { accessFindings } from '../preflight/permissions.ts';
import { readUnlocked } from '../read-unlocked.ts';
import { proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { planRenameCleanup } from './rename/cleanup.ts';
import { unfinishedOperationError } from './unfinished.ts';

export async function planCleanupCommand(session: Session, set: SetRef, wish: CleanupOptions): Promise<PlannedChange> {
  const { cluster, given } = session;
  const seen = await readUnlocked(session, set);
  if (seen.journal.operation && !seen.isBusy) throw unfinishedOperationError(session, seen.journal.operation);
  const ofOldName = await planRenameCleanup(session, seen, wish);
  if (ofOldName) return ofOldName;
  const holdings = await readNamespaceResources({ ...set, cluster, successions: successionsIn(seen.journal) });
  const { disposals, findings } = planCleanup(holdings, { ...wish, accept: given.accept }, Date.now());
  const abilities = disposals.some(({ snapshot }) => snapshot) ? (['cleanup-snapshots'] as const) : [];
  const access = disposals.length > 0 ? await accessFindings(session, set.namespace, ['cleanup', ...abilities]) : [];
  if (!holdings.snapshots && tookBackups(seen.journal)) {
    const message =
      'You have no permission to list VolumeSnapshots, so those that --snapshot-first created will not be deleted.';
    findings.push({ id: 'permission', severity: 'warning', message, fix: '' });
  }
  const result = proposedResult(set, {
    findings: withOverrides([...access, ...findings], given.accept ?? []),
    ...describeDisposals(disposals),
    outcome: disposals.length === 0 ? 'unchanged' : 'planned',
  });
  if (result.outcome !== 'planned') return { result };
  return { result, destructive: true, order: { to: 'clean-up', basis: seen.basis, wish, disposals } };
}
