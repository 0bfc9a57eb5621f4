import { readHolder } from '../journal/lock.ts';
import type { Cluster } from '../kube/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import type { Finding } from '../model/finding.ts';
import type { SetResult } from '../model/outcome.ts';
import { proposedResult } from '../planning/session.ts';

/** Checks that can fail only because another run is in the middle of a replica's turn. */
const TRANSIENT_CHECKS = [
  'unready-replica',
  'unready-member',
  'claim-terminating',
  'rebuild-peers',
  'rollout',
  'budget',
  'app-health',
  'leader',
];

const asWarning = (finding: Finding): Finding =>
  finding.severity === 'error' && TRANSIENT_CHECKS.includes(finding.id) ? { ...finding, severity: 'warning' } : finding;

/** For --dry-run: warns about each StatefulSet that another run is changing, since its plan may soon be out of date. */
export async function noteOtherRuns(cluster: Cluster, sets: SetResult[]): Promise<void> {
  await inParallel(sets, REQUESTS_AT_ONCE, async (set) => {
    const holder = await readHolder(cluster, set);
    if (holder === undefined) return;
    const busy: Finding = {
      id: 'run-under-way',
      severity: 'warning',
      message: `${holder} is running an operation on ${set.name}. This plan may be out of date by the time that operation ends.`,
      fix: 'Without --dry-run, this command is refused until that operation has ended.',
    };
    set.findings = [busy, ...set.findings.map(asWarning)];
    if (set.outcome === 'refused') set.outcome = proposedResult(set, { findings: set.findings }).outcome;
  });
}
