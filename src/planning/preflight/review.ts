import type { Journal } from '../../journal/record.ts';
import type { ClusterState } from '../../model/cluster-state.ts';
import { hasErrors } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import { rolesIn } from '../../model/members.ts';
import type { SetResult } from '../../model/outcome.ts';
import { permissionGroupsFor } from '../../model/permissions.ts';
import { isEmpty } from '../../model/plan.ts';
import { replicasOf } from '../../model/replicas.ts';
import { runChecks, withOverrides } from '../plan/checks/all.ts';
import { withHostPathAffinity } from '../plan/placement/host-paths.ts';
import type { Planned } from '../plan/planner.ts';
import type { Session } from '../session.ts';
import { dryRunFindings } from './dry-runs.ts';
import { forecastFor } from './forecast.ts';
import { journalSizeFindings } from './journal-size.ts';
import { inspectNamedClaims } from './named-claims.ts';
import { inspectOwners } from './owners.ts';
import { permissionFindings } from './permissions.ts';
import { rehearsePlan } from './rehearsal/turn.ts';
import { steeringFindings } from './steering.ts';
import { preflightTemplate } from './template.ts';

export interface Draft extends Planned {
  snapshot: ClusterState;
  goal: Goal;
  settings: Settings;
}

/** Every check of a plan, so that all refusals come at once. Stores nothing. */
export async function review(
  { cluster, runner, isForReview }: Session,
  draft: Draft,
  journal: Journal,
): Promise<Pick<SetResult, 'findings' | 'next' | 'forecast' | 'roles'>> {
  const { snapshot, goal, settings, plan } = draft;
  const replicas = replicasOf(snapshot.set, snapshot);
  const checked = [...draft.findings, ...runChecks({ snapshot, replicas, goal, settings, plan })];
  if (isEmpty(plan)) return { findings: withOverrides(checked, settings.accept), next: [] };

  const [access, owners, byName, { forecast, findings: outlook }] = await Promise.all([
    permissionFindings(cluster, plan.namespace, permissionGroupsFor(plan, settings)),
    inspectOwners(cluster, snapshot, plan, settings),
    inspectNamedClaims(cluster, snapshot, plan),
    forecastFor(cluster, plan, settings, snapshot),
  ]);
  const known = withOverrides(
    [...(isForReview ? [] : access), ...checked, ...journalSizeFindings(journal, draft)],
    settings.accept,
  );
  // Dry runs of a plan that is refused already would only say the same in other words.
  const rehearsed =
    hasErrors(known) || (isForReview && access.length > 0)
      ? []
      : await Promise.all([
          dryRunFindings(cluster, snapshot, plan, settings),
          preflightTemplate(cluster, snapshot, plan),
          steeringFindings(cluster, snapshot, plan, settings),
          rehearsePlan(cluster, {
            snapshot: withHostPathAffinity(snapshot, settings.accept),
            replicas,
            goal,
            settings,
            plan,
          }),
        ]);
  // A runner skips gitops-unverified: it may not read the GitOps tool's objects, and the user's own run checked them.
  const ofOwners = [...owners.findings, ...byName.findings].filter(({ id }) => !runner || id !== 'gitops-unverified');
  return {
    findings: [...known, ...withOverrides([...rehearsed.flat(), ...ofOwners, ...outlook], settings.accept)],
    forecast,
    roles: snapshot.application && rolesIn(snapshot.application),
    next: [...owners.next, ...byName.next],
  };
}
