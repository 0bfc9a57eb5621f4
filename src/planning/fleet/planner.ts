import { newOperation } from '../../journal/history.ts';
import type { SetRef } from '../../journal/lock.ts';
import { isUnsettled, midTurn, withoutStatus } from '../../journal/progress.ts';
import type { Batch, Journal } from '../../journal/record.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { DEPLOYMENTS, STATEFULSETS } from '../../kube/kinds.ts';
import { readSet } from '../../kube/read.ts';
import type { ClusterState, Topology } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import { likelyPermissionGroups } from '../../model/permissions.ts';
import { isEmpty, isStaged, needsTurn, rebuilds, type Plan } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { listOf } from '../../model/wording.ts';
import { describeWorkload, kindOf } from '../../model/workload.ts';
import { planResumeCommand } from '../commands/resume.ts';
import { unfinishedOperationError } from '../commands/unfinished.ts';
import { ApplicationReader } from '../inventory/application.ts';
import { needsTopology, ClusterStateReader } from '../inventory/cluster-state.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { quotasAfter } from '../plan/demand.ts';
import { withoutTaken } from '../plan/free-volumes.ts';
import { checkClaimOwner } from '../plan/owners/check-claim-owner.ts';
import { topologyAfter } from '../plan/placement/evacuation.ts';
import { reserveRoom } from '../plan/placement/reserve.ts';
import { planFor } from '../plan/planner.ts';
import { requireKnownClasses, volumeGoals } from '../plan/selection.ts';
import { withPlannedSizes } from '../plan/sizes.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { review } from '../preflight/review.ts';
import { readUnlocked, type JournalAtPlanning } from '../read-unlocked.ts';
import { proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { addToBatch, hasGoal, hasReachedGoal, newBatch, unfinishedBatch, earlierAttempt } from './batch.ts';
import { groupOrderOf } from './group-order.ts';
import { withoutClass, type LeftOut } from './left-out.ts';

const TOPOLOGY_KINDS = ['nodes', 'pods', 'persistentvolumeclaims', 'persistentvolumes', 'storageclasses', 'csinodes'];

function alreadyDone(set: SetRef, { startedAt }: Batch): PlannedChange {
  const message = `This continues the same command from ${startedAt}. ${set.name} is already done, and is left unchanged.`;
  const fix =
    'To change it again, use its name instead of -l or -A. To start again with all the StatefulSets, run abandon on it first.';
  const findings: Finding[] = [{ id: 'already-done', severity: 'info', message, fix }];
  return { result: proposedResult(set, { outcome: 'unchanged', findings }) };
}

const sameSizeFinding = ({ size, sizes = {} }: Plan): Finding => ({
  id: 'same-aim',
  severity: 'info',
  message: `This resize failed last time, so it uses the same target size again: ${size ?? listOf(Object.values(sizes))}.`,
  fix: 'For a different size, give an absolute size instead of a relative one.',
});

/**
 * Whether this goal may park the unfinished operation and run first. Expanding only the PVCs always may (safety rule
 * 10).
 */
function mayInterrupt({ operation, parked }: Journal, goal: Goal, { prepare }: Settings): boolean {
  if (!operation || goal.command !== 'resize' || prepare) return false;
  const { state, prepares, undoing } = operation;
  const isAtRest = midTurn(operation).length === 0 && !isUnsettled(operation) && !undoing;
  return goal.claimsOnly === true || (!parked && isAtRest && prepares === true && state !== 'waiting');
}

/** Plans a goal for each of several StatefulSets. Each plan allows for the moves and the quota use of the plans before it. */
export class FleetPlanner {
  readonly #session: Session;
  readonly #goalOf: (set: SetRef) => Goal;
  readonly #settings: Settings;
  readonly #applications: ApplicationReader;
  #surveyor?: ClusterStateReader;
  /** The StatefulSets that have no volume of `--from-class`. */
  readonly leftOut: LeftOut[] = [];
  readonly #earlier: { snapshot: ClusterState; plan: Plan }[] = [];

  /** Goals that differ must be of the same command and strategy, since the cluster is read once for all. */
  constructor(session: Session, goal: Goal | ((set: SetRef) => Goal)) {
    this.#session = session;
    this.#goalOf = typeof goal === 'function' ? goal : () => goal;
    this.#settings = settingsFrom(session.given);
    this.#applications = new ApplicationReader(session.cluster, this.#settings);
  }

  /** The cluster as the plans so far would leave it. */
  project<T extends Topology>(topology: T): T {
    return this.#earlier.reduce((current, { snapshot, plan }) => {
      const moves = plan.replicas.flatMap(({ ordinal, to, volumes }) => {
        const copies = volumes.filter(isStaged).map(({ claim }) => claim);
        return to ? [[ordinal, { node: to.node, copies }] as const] : [];
      });
      const rest = withoutTaken(current, plan);
      return moves.length > 0 ? topologyAfter(rest, snapshot.set, new Map(moves)) : rest;
    }, topology);
  }

  /** Only their plans show in which order the StatefulSets of one database must go. If it differs, they are planned again. */
  async jobsFor(sets: SetRef[]): Promise<PlannedChange[]> {
    const before = { earlier: this.#earlier.length, leftOut: this.leftOut.length };
    const jobs = await this.#jobsInOrder(sets);
    const order = groupOrderOf(jobs);
    if (!order) return jobs;
    this.#earlier.length = before.earlier;
    this.leftOut.length = before.leftOut;
    const place = ({ namespace, name }: SetRef): number => order.indexOf(setKey(namespace, name));
    return this.#jobsInOrder(sets.toSorted((a, b) => place(a) - place(b)));
  }

  async #jobsInOrder(sets: SetRef[]): Promise<PlannedChange[]> {
    if (!sets[0]) return [];
    const first = this.#goalOf(sets[0]);
    const allSeen = await Promise.all(sets.map((set) => readUnlocked(this.#session, set)));
    const journals = allSeen.map(({ journal }) => journal);
    const begun = unfinishedBatch(journals, first);
    const batch = structuredClone(begun) ?? (sets.length > 1 ? newBatch(first) : undefined);
    const jobs: PlannedChange[] = [];
    for (const seen of allSeen) {
      const { journal } = seen;
      const goal = this.#goalOf(journal);
      let job: PlannedChange | undefined;
      if (hasGoal(journal.operation, goal)) job = await planResumeCommand(this.#session, seen, 'forward', batch);
      else if (begun && hasReachedGoal(journal, goal, begun)) job = alreadyDone(journal, begun);
      else job = await this.#newJob(seen, batch, jobs);
      if (job?.order) addToBatch(batch, journal);
      if (job) jobs.push(job);
      else this.leftOut.push(withoutClass(journal, goal));
    }
    const [earliest, ...others] = this.#earlier;
    if (earliest && others.length > 0 && first.where) {
      const fleet = this.#earlier.map(({ snapshot: { set }, plan: { replicas } }) => ({ set, replicas }));
      for (const [to, allowed] of reserveRoom(this.project(earliest.snapshot), fleet)) to.allowed = allowed;
    }
    return jobs;
  }

  async #snapshotOf({ namespace, name, operation }: Journal): Promise<ClusterState> {
    const replacing = operation?.template?.stage === 'replacing' ? operation.template.manifest : undefined;
    const set = (await readSet({ cluster: this.#session.cluster, namespace, name, operation })) ?? replacing;
    if (!set)
      throw new Problem('usage', `There is no ${describeWorkload(name)} in namespace ${namespace}.`, {
        id: 'not-found',
      });
    this.#surveyor ??= new ClusterStateReader(this.#session.cluster, this.#goalOf({ namespace, name }), this.#settings);
    const snapshot = this.project(await this.#surveyor.snapshotOf(set));
    const neighbour = this.#earlier.findLast(({ plan }) => plan.namespace === namespace);
    if (!neighbour) return snapshot;
    return {
      ...snapshot,
      quotas: quotasAfter(
        neighbour.plan,
        neighbour.snapshot,
        (this.#settings.prepare ?? this.#settings.startAt) ? 'prepared' : 'done',
      ),
    };
  }

  async #checkOwner(snapshot: ClusterState, goal: Goal): Promise<Finding[]> {
    const { namespace, name } = snapshot.set.metadata;
    if (kindOf(name) !== 'pvc') return [];
    const [sets = [], deployments = []] = await Promise.all([
      this.#surveyor?.list(STATEFULSETS, namespace),
      this.#surveyor?.list(DEPLOYMENTS, namespace),
    ]);
    return withOverrides(checkClaimOwner(snapshot, { sets, deployments }, goal, this.#settings), this.#settings.accept);
  }

  async #newJob(
    seen: JournalAtPlanning,
    batch: Batch | undefined,
    before: PlannedChange[],
  ): Promise<PlannedChange | undefined> {
    const [session, goal, settings] = [this.#session, this.#goalOf(seen.journal), this.#settings];
    const { namespace } = seen.journal;
    const open = seen.isBusy ? undefined : seen.journal.operation;
    if (open && !mayInterrupt(seen.journal, goal, settings)) throw unfinishedOperationError(session, open);

    const snapshot = await this.#snapshotOf(seen.journal);
    const lacksTopology =
      needsTopology(goal, settings) && snapshot.unreadable.some((kind) => TOPOLOGY_KINDS.includes(kind));
    const refuseAccess = async (): Promise<PlannedChange> => ({
      result: proposedResult(seen.journal, {
        findings: await permissionFindings(session.cluster, namespace, ['place', ...likelyPermissionGroups(goal)]),
      }),
    });
    // Only its plan shows whether a manifest needs more than a resize does.
    if (lacksTopology && !goal.set) return refuseAccess();
    if (goal.volumes?.some(({ fromClass }) => fromClass) && volumeGoals(snapshot, goal).size === 0) {
      for (const volume of goal.volumes) requireKnownClasses(snapshot, volume);
      return undefined;
    }

    // The other checks would only add advice that doesn't suit a PVC with an owner.
    const ofOwner = await this.#checkOwner(snapshot, goal);
    const refusal = ofOwner.find(({ severity }) => severity === 'error');
    if (refusal) return { result: proposedResult(seen.journal, { findings: [refusal] }) };

    const earlier = earlierAttempt(seen.journal, goal);
    const planned = await this.#applications.plan(
      snapshot,
      (state) => planFor(state, earlier ? withPlannedSizes(goal, earlier) : goal, settings),
      before.flatMap(({ result }) => result.plan ?? []),
    );
    if (lacksTopology && planned.plan.replicas.some(needsTurn)) return refuseAccess();
    planned.findings.push(...ofOwner);
    if (earlier) planned.findings.push(sameSizeFinding(earlier));
    const { plan } = planned;
    if (open && plan.replicas.some(needsTurn)) throw unfinishedOperationError(session, open);
    this.#earlier.push({ snapshot, plan });

    const operation = { ...newOperation(goal, settings, plan), batch };
    const { findings, next, forecast, roles } = await review(session, { ...planned, goal, settings }, seen.journal);
    // A held replica or a missing StatefulSet fails many checks. The run fixes that first, and then runs the checks
    // again.
    const needsRecovery = open !== undefined && isUnsettled(open);
    const result = proposedResult(plan, {
      findings: findings.filter(({ id, severity }) => !needsRecovery || severity !== 'error' || id === 'permission'),
      next,
      forecast,
      roles,
      plan,
      replicas: replicaResults(operation),
      // If the earlier target size has been reached meanwhile, still record the resize as done. Otherwise this command
      // would reuse that size for ever.
      outcome: isEmpty(plan) && !earlier && !needsRecovery ? 'unchanged' : 'planned',
    });
    if (result.outcome !== 'planned') return { result };
    const order = {
      to: 'begin',
      basis: seen.basis,
      operationId: operation.id,
      operation,
      manifest: withoutStatus(snapshot.set),
    } as const;
    return { result, destructive: plan.replicas.some(rebuilds), order };
  }
}
