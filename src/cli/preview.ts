import { readHolder } from '../journal/lock.ts';
import type { Cluster } from '../kube/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import type { Finding } from '../model/finding.ts';
import type { SetResult } from '../model/outcome.ts';
import { proposal } from '../planning/session.ts';

/** What a turn that is under way looks like to the checks. */
const PASSING = ['unready-replica', 'claim-terminating', 'rebuild-peers', 'rollout', 'budget', 'app-health', 'leader'];

const softened = (finding: Finding): Finding =>
  finding.severity === 'error' && PASSING.includes(finding.id) ? { ...finding, severity: 'warning' } : finding;

/** Says of each StatefulSet that another run is changing that its plan is only for this moment. */
export async function noteOtherRuns(cluster: Cluster, sets: SetResult[]): Promise<void> {
  await inParallel(sets, REQUESTS_AT_ONCE, async (set) => {
    const holder = await readHolder(cluster, set);
    if (holder === undefined) return;
    const busy: Finding = {
      id: 'run-under-way',
      severity: 'warning',
      message: `${holder} is running an operation on ${set.name}. This plan is for the cluster as it is at this moment.`,
      fix: 'Without --dry-run, the command is turned away until that run has ended.',
    };
    set.findings = [busy, ...set.findings.map(softened)];
    if (set.outcome === 'refused') set.outcome = proposal(set, { findings: set.findings }).outcome;
  });
}
