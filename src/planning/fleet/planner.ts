import { newOperation } from '../../journal/history.ts';
import type { SetRef } from '../../journal/lock.ts';
import { isUnsettled, midTurn, withoutStatus } from '../../journal/progress.ts';
import type { Batch, Journal } from '../../journal/record.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { STATEFULSETS } from '../../kube/kinds.ts';
import type { ClusterState, Topology } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import { likelyPermissionGroups } from '../../model/permissions.ts';
import { isEmpty, isStaged, needsTurn, rebuilds, type Plan } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { planResumeCommand } from '../commands/resume.ts';
import { unfinishedOperationError } from '../commands/unfinished.ts';
import { needsTopology, ClusterStateReader } from '../inventory/cluster-state.ts';
import { quotasAfter } from '../plan/demand.ts';
import { withoutTaken } from '../plan/free-volumes.ts';
import { topologyAfter } from '../plan/placement/evacuation.ts';
import { reserveRoom } from '../plan/placement/reserve.ts';
import { planFor } from '../plan/planner.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { review } from '../preflight/review.ts';
import { readUnlocked, type JournalAtPlanning } from '../read-unlocked.ts';
import { proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { addToBatch, earlierTargetSize, hasGoal, hasReachedGoal, newBatch, unfinishedBatch } from './batch.ts';

const TOPOLOGY_KINDS = ['nodes', 'pods', 'persistentvolumeclaims', 'persistentvolumes', 'storageclasses', 'csinodes'];

function alreadyDone(set: SetRef, { startedAt }: Batch): PlannedChange {
  const message = `This continues the same command from ${startedAt}. ${set.name} is already done, and is left unchanged.`;
  const fix =
    'To change it again, use its name instead of -l or -A. To start again with all the StatefulSets, run abandon on it first.';
  const findings: Finding[] = [{ id: 'already-done', severity: 'info', message, fix }];
  return { result: proposedResult(set, { outcome: 'unchanged', findings }) };
}

const sameSizeFinding = (size: string): Finding => ({
  id: 'same-aim',
  severity: 'info',
  message: `This resize failed last time, so it uses the same target size again: ${size}.`,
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

/** Plans one goal for several StatefulSets. Each plan allows for the moves and the quota use of the plans before it. */
export class FleetPlanner {
  readonly #session: Session;
  readonly #goal: Goal;
  readonly #settings: Settings;
  readonly #surveyor: ClusterStateReader;
  readonly #earlier: { snapshot: ClusterState; plan: Plan }[] = [];

  constructor(session: Session, goal: Goal) {
    this.#session = session;
    this.#goal = goal;
    this.#settings = settingsFrom(session.given);
    this.#surveyor = new ClusterStateReader(session.cluster, goal, this.#settings);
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

  async jobsFor(sets: SetRef[]): Promise<PlannedChange[]> {
    const allSeen = await Promise.all(sets.map((set) => readUnlocked(this.#session, set)));
    const journals = allSeen.map(({ journal }) => journal);
    const begun = unfinishedBatch(journals, this.#goal);
    const batch = structuredClone(begun) ?? (sets.length > 1 ? newBatch(this.#goal) : undefined);
    const jobs: PlannedChange[] = [];
    for (const seen of allSeen) {
      const { journal } = seen;
      let job: PlannedChange;
      if (hasGoal(journal.operation, this.#goal)) job = await planResumeCommand(this.#session, seen, 'forward', batch);
      else if (begun && hasReachedGoal(journal, this.#goal, begun)) job = alreadyDone(journal, begun);
      else job = await this.#newJob(seen, batch);
      if (job.order) addToBatch(batch, journal);
      jobs.push(job);
    }
    const [first, ...others] = this.#earlier;
    if (first && others.length > 0 && this.#goal.where) {
      const fleet = this.#earlier.map(({ snapshot: { set }, plan: { replicas } }) => ({ set, replicas }));
      for (const [to, allowed] of reserveRoom(this.project(first.snapshot), fleet)) to.allowed = allowed;
    }
    return jobs;
  }

  async #snapshotOf({ namespace, name, operation }: Journal): Promise<ClusterState> {
    const replacing = operation?.template?.stage === 'replacing' ? operation.template.manifest : undefined;
    const set = (await this.#session.cluster.get(STATEFULSETS, { namespace, name })) ?? replacing;
    if (!set)
      throw new Problem('usage', `There is no StatefulSet ${name} in namespace ${namespace}.`, { id: 'not-found' });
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

  async #newJob(seen: JournalAtPlanning, batch: Batch | undefined): Promise<PlannedChange> {
    const [session, goal, settings] = [this.#session, this.#goal, this.#settings];
    const { namespace } = seen.journal;
    const open = seen.isBusy ? undefined : seen.journal.operation;
    if (open && !mayInterrupt(seen.journal, goal, settings)) throw unfinishedOperationError(session, open);

    const snapshot = await this.#snapshotOf(seen.journal);
    if (needsTopology(goal, settings) && snapshot.unreadable.some((kind) => TOPOLOGY_KINDS.includes(kind))) {
      return {
        result: proposedResult(seen.journal, {
          findings: await permissionFindings(session.cluster, namespace, ['place', ...likelyPermissionGroups(goal)]),
        }),
      };
    }
    const targetSize = earlierTargetSize(seen.journal, goal);
    const planned = planFor(
      snapshot,
      targetSize === undefined ? goal : { ...goal, size: { to: targetSize } },
      settings,
    );
    if (targetSize !== undefined) planned.findings.push(sameSizeFinding(targetSize));
    const { plan } = planned;
    if (open && plan.replicas.some(needsTurn)) throw unfinishedOperationError(session, open);
    this.#earlier.push({ snapshot, plan });

    const operation = { ...newOperation(goal, settings, plan), batch };
    const { findings, next, forecast, roles } = await review(
      session,
      { ...planned, snapshot, goal, settings },
      seen.journal,
    );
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
      outcome: isEmpty(plan) && targetSize === undefined && !needsRecovery ? 'unchanged' : 'planned',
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
