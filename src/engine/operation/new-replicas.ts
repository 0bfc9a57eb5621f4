import { recordOf } from '../../journal/progress.ts';
import { readPod, readSet, requireSet } from '../../kube/read.ts';
import { appOf } from '../../model/app-names.ts';
import { hasWork } from '../../model/plan.ts';
import { isReady, podProblemOf } from '../../model/pods.ts';
import { failedCheck } from '../../model/problem.ts';
import { ordinalsOf, podNameOf, replicasOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { ApplicationReader } from '../../planning/inventory/application.ts';
import { ClusterStateReader } from '../../planning/inventory/cluster-state.ts';
import { runChecks, withOverrides } from '../../planning/plan/checks/all.ts';
import { planFor } from '../../planning/plan/planner.ts';
import { withPlannedSizes } from '../../planning/plan/sizes.ts';
import { DONE, waitFor, type Run } from '../context/run.ts';
import { planExceedsReview } from './reviewed.ts';

/** Adds to the plan the replicas that a scale-up created during the run. Resolves to whether any must be changed. */
export async function addNewReplicas(run: Run): Promise<boolean> {
  const { operation, settings } = run;
  const { plan } = operation;
  const set = await readSet(run);
  if (!set || operation.goal.ordinals || plan.command === 'rollback') return false;
  const known = plan.replicas.filter((replica) => recordOf(operation, replica).phase !== 'skipped');
  const ordinals = ordinalsOf(set).filter((ordinal) => !known.some((replica) => replica.ordinal === ordinal));
  if (ordinals.length === 0) return false;

  const names = ordinals.map((ordinal) => podNameOf(run.name, ordinal));
  for (const [index, name] of names.entries()) {
    await run.until(undefined, async () => {
      const pod = await readPod(run, name);
      const isWanted = ordinalsOf(await requireSet(run)).includes(ordinals[index] ?? -1);
      return isReady(pod) || !isWanted
        ? DONE
        : waitFor(`the new replica ${name} to be Ready`, pod && podProblemOf(pod));
    });
  }

  const found = await new ClusterStateReader(run.cluster, operation.goal, settings).snapshotOf(await requireSet(run));
  const replicas = replicasOf(found.set, found);
  const present = ordinals.filter((ordinal) => replicas.some((replica) => replica.ordinal === ordinal));
  if (present.length === 0) return false;
  const wanted = { ...withPlannedSizes(operation.goal, plan), pin: undefined };
  const reader = new ApplicationReader(run.cluster, { ...settings, app: appOf(plan, settings) });
  const { snapshot, ...planned } = await reader.plan(found, (state) =>
    planFor(state, wanted, { ...settings, order: undefined, snapshotFirst: undefined }, present),
  );
  const goal = { ...wanted, ordinals: present };
  const more = { ...planned.plan, template: planned.plan.template?.set && planned.plan.template };
  const findings = [...planned.findings, ...runChecks({ snapshot, replicas, goal, settings, plan: more })];
  // Each turn waits for the other StatefulSets of the database, where another run may have a pod down right now.
  const refusal = withOverrides(findings, settings.accept).find(
    ({ id, severity }) => severity === 'error' && id !== 'unready-member',
  );
  if (refusal)
    throw failedCheck(refusal, `${listOf(names)} was added by a scale-up during the run. ${refusal.message}`);

  const added = more.replicas.filter(({ ordinal }) => present.includes(ordinal));
  if (settings.isReviewed && added.some(hasWork)) throw planExceedsReview(plan, names);
  plan.replicas = [...plan.replicas.filter(({ ordinal }) => !present.includes(ordinal)), ...added];
  if (more.namedClaims) plan.namedClaims = [...new Set([...(plan.namedClaims ?? []), ...more.namedClaims])];
  for (const { name } of added) operation.replicas[name] = { phase: 'pending', swaps: {} };
  await run.save();
  if (added.some(hasWork))
    run.emit({ type: 'note', message: `${listOf(names)} was added during the run, and will be changed too` });
  return added.some(hasWork);
}
