import { readSet } from '../inventory/read.ts';
import { Surveyor } from '../inventory/snapshots.ts';
import { beginOperation, closeOperation, midTurn, recordOf, swapsOf, withoutStatus } from '../journal/progress.ts';
import type { Journal, Operation } from '../journal/record.ts';
import { settingsFrom } from '../journal/settings.ts';
import { hasErrors, type Finding } from '../model/finding.ts';
import type { Goal, Settings } from '../model/goal.ts';
import { failedCheck } from '../model/problem.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { abilitiesFor } from '../plan/permissions.ts';
import { isEmpty, needsTurn, volumesOf, type Plan, type ReplicaPlan } from '../plan/plan.ts';
import { planUndo, type Changes } from '../plan/undo.ts';
import { inheritedFindings } from '../preflight/inherited.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { review } from '../preflight/review.ts';
import { addressOf, proposal, type Job, type Session } from '../run/session.ts';
import { underLock, type Seen } from '../run/under-lock.ts';
import { vouchedVolumes } from '../volumes/stamps.ts';
import { withRun, type RunContext } from './live-run.ts';
import { explained, replicaResults } from './report.ts';
import { newOperation, operate } from './run.ts';
import { unwind } from './unwind.ts';

/** The operation that `rollback` undoes: the latest, unless that has been undone already. */
function targetOf({ operation, history }: Journal): Operation | undefined {
  if (operation?.plan.undoes) return history.find(({ id }) => id === operation.plan.undoes?.id);
  const latest = operation ?? history.at(-1);
  return latest && latest.state !== 'undone' && latest.goal.command !== 'rollback' ? latest : undefined;
}

function changesOf(target: Operation, snapshot: Snapshot): Changes {
  const here = <T extends { metadata: { namespace?: string } }>(objects: T[]): T[] =>
    objects.filter(({ metadata }) => metadata.namespace === target.plan.namespace);
  const [pods, claims] = [here(snapshot.pods), here(snapshot.claims)];
  const isCommitted = (replica: ReplicaPlan): boolean => {
    const { stage, sealed, escaped, holdId } = recordOf(target, replica);
    const isHeld = named(pods, replica.name)?.metadata.uid === holdId;
    return stage === 'done' || escaped === true || (!isHeld && (stage === 'releasing' || sealed === true));
  };
  const committed = target.plan.replicas.filter(isCommitted);
  const oldVolumes = committed
    .flatMap((replica) => swapsOf(target, replica))
    .filter(({ plan, record }) => {
      const volumeName = named(claims, plan.claim)?.spec.volumeName;
      // An earlier rollback may have brought it back already.
      return record.newVolume === undefined ? volumeName !== record.oldVolume : volumeName === record.newVolume;
    })
    .map(({ plan, record }) => [plan.claim, record.oldVolume] as const);
  return {
    undoes: { id: target.id, command: target.goal.command, startedAt: target.startedAt },
    plan: target.plan,
    committed: committed.map(({ name }) => name),
    oldVolumes: new Map(oldVolumes),
    placement: target.pin?.placement,
  };
}

interface Undoing {
  plan: Plan;
  findings: Finding[];
  next: Job['result']['next'];
  snapshot?: Snapshot;
}

async function planRollback(session: Session, target: Operation, goal: Goal, settings: Settings): Promise<Undoing> {
  const { namespace, name } = target.plan;
  const replacing = target.template?.stage === 'replacing' ? target.template.manifest : undefined;
  const set = (await readSet({ cluster: session.cluster, namespace, name })) ?? replacing;
  if (!set) {
    const undoes = { id: target.id, command: target.goal.command, startedAt: target.startedAt };
    const message = `${namespace}/${name} has been deleted, so only what the operation left lying about is removed.`;
    const findings: Finding[] = [{ id: 'statefulset-gone', severity: 'warning', message, fix: '' }];
    return { plan: { command: 'rollback', namespace, name, replicas: [], undoes }, findings, next: [] };
  }
  const snapshot = await new Surveyor(session.cluster, goal, settings).snapshotOf(set);
  const planned = planUndo(snapshot, changesOf(target, snapshot), goal, settings);
  // The operator that we paused is still paused, and must not count as running.
  const paused = {
    pauseOwner: settings.pauseOwner,
    pauseDeployment: settings.pauseDeployment ?? target.paused?.deployment,
  };
  const { findings, next } = await review(session, {
    ...planned,
    snapshot,
    goal,
    settings: { ...settings, ...paused },
  });
  const stops = planned.plan.replicas.some(needsTurn);
  const copies = volumesOf(planned.plan).some(({ action }) => action === 'copy');
  const inherited = withOverrides(inheritedFindings(session, target, { stops, copies }), settings.accept);
  return { plan: planned.plan, findings: [...findings, ...inherited], next, snapshot };
}

/** Unwinds the unfinished operation, and plans again for the cluster as that has left it. */
async function unwindAndReplan(context: RunContext, open: Operation, goal: Goal): Promise<Undoing> {
  const { session, locked, settings } = context;
  open.undoing = { discardWrites: goal.discardWrites ?? false };
  try {
    await withRun(context, open, unwind);
    const undoing = await planRollback(session, targetOf(locked.journal) ?? open, goal, settings);
    const refusal = undoing.findings.find(({ severity }) => severity === 'error');
    if (refusal) throw failedCheck(refusal, `The rollback can't go on. ${refusal.message}`);
    return undoing;
  } catch (error) {
    throw explained(error, addressOf(session, open.plan.namespace), { ...open, goal });
  }
}

async function carryOut(context: RunContext, previewed: Undoing, goal: Goal): Promise<void> {
  const { locked, settings, result } = context;
  const { journal } = locked;
  const open = journal.operation;
  const { plan, snapshot, next } = open ? await unwindAndReplan(context, open, goal) : previewed;
  const target = targetOf(journal);
  const operation = newOperation(goal, settings, plan);
  if (open?.paused) operation.paused = { ...open.paused, waitingIn: undefined };
  if (open?.pin && open.pin.stage !== 'done' && snapshot) {
    const { affinity, nodeSelector, tolerations } = snapshot.set.spec.template.spec ?? {};
    operation.pin = { ...open.pin, placement: { affinity, nodeSelector, tolerations } };
  }
  if (snapshot) journal.savedManifest = withoutStatus(snapshot.set);
  closeOperation(journal, 'undone');
  if (target) target.state = 'undone';
  beginOperation(journal, operation);
  result.next = next;
  await operate(context, operation);
}

export async function rollbackJob(session: Session, seen: Seen, wish: { discardWrites: boolean }): Promise<Job> {
  const { journal } = seen;
  const { operation: open, namespace, name } = journal;
  const target = targetOf(journal);
  if (!target) {
    const latest =
      journal.history.length > 0 ? 'The latest operation has been rolled back already.' : 'No operation is on record.';
    return {
      result: proposal(journal, {
        outcome: 'unchanged',
        findings: [{ id: 'cannot-undo', severity: 'info', message: latest, fix: '' }],
      }),
    };
  }

  const goal: Goal = { command: 'rollback', strategy: 'copy', ...(wish.discardWrites && { discardWrites: true }) };
  const earlier = { ...target.settings, order: undefined, accept: [] };
  const settings = { ...settingsFrom(session.given, earlier), allowCopy: true, allowShrink: true };
  const access = await permissionFindings(session.cluster, namespace, abilitiesFor((open ?? target).plan, settings));
  if (hasErrors(withOverrides(access, settings.accept))) return { result: proposal(journal, { findings: access }) };
  await vouchedVolumes({ cluster: session.cluster, namespace, name, operation: open ?? target });

  const undoing = await planRollback(session, target, goal, settings);
  // A held replica or a missing StatefulSet looks like trouble, and is mended first. The checks run again then.
  const isUnsettled = open && (midTurn(open).length > 0 || open.template?.stage === 'replacing');
  const result = proposal(journal, {
    plan: undoing.plan,
    findings: undoing.findings.filter(
      ({ id, severity }) => !isUnsettled || severity !== 'error' || id === 'command-needed',
    ),
    next: undoing.next,
    replicas: replicaResults(newOperation(goal, settings, undoing.plan)),
    outcome: !open && isEmpty(undoing.plan) ? 'unchanged' : 'planned',
  });
  if (result.outcome !== 'planned') return { result };
  return {
    result,
    destructive: wish.discardWrites,
    carryOut: () =>
      underLock(session, seen, (locked) => carryOut({ session, locked, settings, result }, undoing, goal)),
  };
}
