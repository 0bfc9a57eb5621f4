import { newOperation } from '../../journal/history.ts';
import { holdAmong, isCommitted } from '../../journal/hold-state.ts';
import { awaitsFirstReady, readyBefore } from '../../journal/original-volumes.ts';
import { hasMoved, isUnsettled, midTurn, recordOf, swapsOf, withoutStatus } from '../../journal/progress.ts';
import type { Journal, Operation } from '../../journal/record.ts';
import { recoveryCommands } from '../../journal/recovery-commands.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { operationsAfter, rollbackTargetOf } from '../../journal/rollback-target.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readSet } from '../../kube/read.ts';
import { named, type ClusterState } from '../../model/cluster-state.ts';
import { hasErrors, type Finding } from '../../model/finding.ts';
import type { Goal, Settings } from '../../model/goal.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { SetResult } from '../../model/outcome.ts';
import { permissionGroupsFor } from '../../model/permissions.ts';
import { copies, isEmpty, needsTurn, type Plan, type ReplicaPlan } from '../../model/plan.ts';
import { describeWorkload, nounOf } from '../../model/workload.ts';
import { ApplicationReader } from '../inventory/application.ts';
import { ClusterStateReader } from '../inventory/cluster-state.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { planUndo, type Changes } from '../plan/undo.ts';
import { inheritedFindings } from '../preflight/inherited.ts';
import { accessFindings } from '../preflight/permissions.ts';
import { review } from '../preflight/review.ts';
import type { JournalAtPlanning } from '../read-unlocked.ts';
import { addressOf, proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { planRenameSequel } from './rename/sequels.ts';
import { openTurnOf, unusedCopiesOf } from './unfinished.ts';
import { verifyJournalVolumes } from './verify-journal.ts';

export type RollbackRequest = NonNullable<Operation['undoing']>;

export const rollbackGoal = ({ discardWrites, size }: RollbackRequest): Goal => ({
  command: 'rollback',
  strategy: 'copy',
  ...(discardWrites && { discardWrites }),
  ...(size !== undefined && { size: { to: size } }),
});

export function rollbackSettings({ given }: Session, target: Operation): Settings {
  const earlier = { ...target.settings, order: undefined, snapshotFirst: undefined, accept: [] };
  return { ...settingsFrom(given, earlier), allowCopy: true, allowShrink: true };
}

const undoingOf = ({ id, goal, startedAt }: Operation): Changes['undoes'] => ({ id, command: goal.command, startedAt });

function changesOf(journal: Journal, target: Operation, snapshot: ClusterState, { discardWrites }: Goal): Changes {
  const later = operationsAfter(journal, target);
  const rollbacks = later.filter(({ plan }) => plan.undoes?.id === target.id);
  // A PVC that an earlier rollback copied back needs no change, unless --discard-writes asks for the original PV.
  const successors = [target, ...later.filter((each) => discardWrites || !rollbacks.includes(each))]
    .flatMap(({ replicas }) => Object.values(replicas))
    .flatMap(({ swaps }) => Object.entries(swaps));
  const here = <T extends { metadata: { namespace?: string } }>(objects: T[]): T[] =>
    objects.filter(({ metadata }) => metadata.namespace === target.plan.namespace);
  const [pods, claims] = [here(snapshot.pods), here(snapshot.claims)];
  const committed = target.plan.replicas.filter((replica: ReplicaPlan) => {
    const record = recordOf(target, replica);
    const hold = holdAmong(replica.name, record, pods, snapshot.set);
    return (
      hasMoved(record) || record.forgotten || isCommitted(record.phase, { hold, escaped: record.escaped ?? false })
    );
  });
  const oldVolumes = committed
    .flatMap((replica) => swapsOf(target, replica))
    .filter(({ plan, record }) => {
      const volumeName = named(claims, plan.claim)?.spec.volumeName;
      if (volumeName === record.oldVolume) return false;
      const isSuccessor = successors.some(([claim, swap]) => claim === plan.claim && swap.newVolume === volumeName);
      return record.newVolume === undefined || (volumeName !== undefined && isSuccessor);
    })
    .map(({ plan, record }) => [plan.claim, record.oldVolume] as const);
  return {
    undoes: { ...undoingOf(target), wereReady: readyBefore(target) },
    neverReady: target.plan.replicas.filter((replica) => awaitsFirstReady(target, replica)).map(({ name }) => name),
    plan: target.plan,
    committed: committed.map(({ name }) => name),
    oldVolumes: new Map(oldVolumes),
    oldRequests: new Map(
      committed
        .flatMap((replica) => swapsOf(target, replica))
        .map(({ plan, record }) => [plan.claim, record.claim.spec.resources?.requests?.storage]),
    ),
    frozenAt: new Map(committed.map((replica) => [replica.name, recordOf(target, replica).frozenAt])),
    forgotten: committed.filter((replica) => recordOf(target, replica).forgotten).map(({ name }) => name),
    placement: rollbacks.some(({ pin }) => pin?.stage === 'done') ? undefined : target.pin?.placement,
  };
}

export interface PlannedRollback extends Pick<SetResult, 'findings' | 'next' | 'forecast' | 'roles'> {
  plan: Plan;
  manifest?: StatefulSet;
}

export async function planRollback(
  session: Session,
  journal: Journal,
  target: Operation,
  goal: Goal,
): Promise<PlannedRollback> {
  const { namespace, name } = target.plan;
  const settings = rollbackSettings(session, target);
  const replacing =
    journal.operation?.template?.stage === 'replacing' ? journal.operation.template.manifest : undefined;
  const set = (await readSet({ cluster: session.cluster, namespace, name, operation: journal.operation })) ?? replacing;
  if (!set) {
    const message = `${describeWorkload(name, namespace)} has been deleted, so rollback only removes the operation's temporary objects and changes.`;
    const findings: Finding[] = [{ id: 'statefulset-gone', severity: 'warning', message, fix: '' }];
    return {
      plan: { command: 'rollback', namespace, name, replicas: [], undoes: undoingOf(target) },
      findings,
      next: [],
    };
  }
  const found = await new ClusterStateReader(session.cluster, goal, settings).snapshotOf(set);
  const planned = await new ApplicationReader(session.cluster, settings).plan(found, (snapshot) =>
    planUndo(snapshot, changesOf(journal, target, snapshot, goal), goal, settings),
  );
  // The operator that we paused is still paused, and must not count as running.
  const pauseDeployment = settings.pauseDeployment ?? (journal.operation ?? target).paused?.deployment;
  const draft = { ...planned, goal, settings: { ...settings, pauseDeployment } };
  const { findings, next, forecast, roles } = await review(session, draft, journal);
  const { replicas } = planned.plan;
  const inherited = inheritedFindings(session, target, {
    stops: replicas.some(needsTurn),
    copies: replicas.some(copies),
  });
  return {
    plan: planned.plan,
    findings: [...findings, ...withOverrides(inherited, settings.accept)],
    next,
    forecast,
    roles,
    manifest: withoutStatus(set),
  };
}

/**
 * An error with --discard-writes: a script that means to undo the latest operation must not lose data by undoing an
 * earlier one.
 */
const earlierOperation = ({ goal, startedAt }: Operation, { discardWrites }: RollbackRequest): Finding => ({
  id: 'earlier-operation',
  severity: discardWrites ? 'error' : 'warning',
  message: `This undoes an earlier ${goal.command}, started at ${startedAt}. The operations after it can't be undone: each was a rollback, was abandoned, or only expanded volumes.`,
  fix: '',
});

/** These errors would remain after the open turn is ended, so they refuse the rollback at once. */
const PERMANENT_REFUSALS = ['command-needed', 'old-volume-forgotten'];

export async function planRollbackCommand(
  session: Session,
  { journal, basis }: JournalAtPlanning,
  wish: RollbackRequest,
): Promise<PlannedChange> {
  const { operation: open, namespace, name } = journal;
  const target = rollbackTargetOf(journal, wish.discardWrites);
  const recorded = open ?? target;
  if (recorded?.plan.rename) return planRenameSequel(session, { journal, basis }, recorded, 'rollback');
  if (!target) {
    const message =
      journal.history.length > 0
        ? 'The latest operation has been rolled back already, or changed nothing.'
        : `There is nothing to roll back: the journal has no operation for this ${nounOf(name)}.`;
    const findings: Finding[] = [{ id: 'cannot-undo', severity: 'info', message, fix: '' }];
    return { result: proposedResult(journal, { outcome: 'unchanged', findings }) };
  }

  const [goal, settings] = [rollbackGoal(wish), rollbackSettings(session, target)];
  const access = await accessFindings(session, namespace, permissionGroupsFor((open ?? target).plan, settings));
  if (hasErrors(withOverrides(access, settings.accept)))
    return { result: proposedResult(journal, { findings: access }) };
  await verifyJournalVolumes({ cluster: session.cluster, namespace, name, operation: open ?? target });

  const { plan, findings, next, forecast, roles, manifest } = await planRollback(session, journal, target, goal);
  const latest = journal.history.at(-1);
  // After a rollback, a second one needs no warning only if the first rollback, or the operation itself, did not
  // finish.
  const isStillMeant = latest?.plan.undoes?.id === target.id && (latest.state !== 'done' || target.hadFailed);
  if (!open && latest !== target && !isStillMeant)
    findings.push(...withOverrides([earlierOperation(target, wish)], settings.accept));
  // An open turn or a missing StatefulSet fails many checks. The rollback fixes that first, and then runs the checks
  // again.
  const needsRecovery = open && (isUnsettled(open) || midTurn(open).length > 0);
  const givesUpBatch = target.state === 'failed' && target.batch?.members !== undefined;
  const preview = newOperation(goal, settings, plan);
  const result = proposedResult(journal, {
    plan,
    findings: findings.filter(
      ({ id, severity }) => !needsRecovery || severity !== 'error' || PERMANENT_REFUSALS.includes(id),
    ),
    next,
    forecast,
    roles,
    replicas: replicaResults(preview),
    openTurn: open && (await openTurnOf(session, open, 'rollback')),
    unusedCopies: open && unusedCopiesOf(open),
    outcome: !open && isEmpty(plan) && !givesUpBatch ? 'unchanged' : 'planned',
  });
  if (result.outcome === 'refused' && open) {
    const { abandon: command } = recoveryCommands(addressOf(session, namespace), open);
    result.next = [{ why: 'To keep the changes made so far and cancel the rest', command }];
  }
  if (result.outcome !== 'planned') return { result };
  const { id: operationId, startedBy } = preview;
  const order = { to: 'roll-back', basis, operationId, startedBy, goal, plan, manifest } as const;
  return { result, destructive: wish.discardWrites, order };
}
