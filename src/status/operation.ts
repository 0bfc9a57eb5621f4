import { holderOf } from '../journal/lease.ts';
import type { Phase } from '../journal/phase.ts';
import type { Operation } from '../journal/record.ts';
import { headlines } from '../model/change-text.ts';
import { hasClosed } from '../model/change-window.ts';
import { OPERATION_LABEL, ROLE_LABEL, setKey } from '../model/marks.ts';
import type { Pod } from '../model/objects.ts';
import { hasWork, needsTurn, volumesOf, type Plan, type ReplicaPlan, type VolumePlan } from '../model/plan.ts';
import { describeSetChange } from '../model/set-fields.ts';
import { isFinished } from '../model/pods.ts';
import { bytesOf } from '../model/quantity.ts';
import { capacityOf } from '../model/replicas.ts';
import { storedName } from '../model/workload.ts';
import { coldCopyTime, finalPassTime } from '../mover/spec/copy-time.ts';
import { CLAIM_ANNOTATION } from '../mover/spec/names.ts';
import { readMoverReport, type MoverReport } from '../mover/spec/report.ts';
import { phasesOf } from '../planning/plan/work-phases.ts';
import { isPending } from './detached-run.ts';
import type { SetObjects } from './inventory/grouping.ts';
import { namespacedNameOf, type Survey } from './inventory/survey.ts';
import type { CopyStatus, DetachedRun, OperationStatus, SetStatus, TurnStatus, VolumeChange } from './report.ts';

interface OperationContext {
  objects: SetObjects;
  survey: Survey;
  operation: Operation;
  state: OperationStatus['state'];
}

function copyState({ phase, holdId, caughtUp, lastPassAt }: MoverReport): CopyStatus['state'] {
  if (phase === 'failed') return 'lost';
  if (holdId) return 'final';
  if (caughtUp) return 'caught-up';
  return phase === 'copying' || lastPassAt !== undefined ? 'copying' : 'starting';
}

function warmCopy({ survey, operation }: OperationContext, claim: string, mover: Pod): CopyStatus {
  if (isFinished(mover) || mover.metadata.deletionTimestamp) return { claim, state: 'lost' };
  if (mover.status?.phase !== 'Running') return { claim, state: 'starting' };
  const log = survey.moverLogs.get(namespacedNameOf(mover));
  if (log === undefined) return { claim, state: 'unknown' };
  const report = readMoverReport(log);
  if (!report) return { claim, state: 'starting' };
  const state = copyState(report);
  if (state === 'lost') return { claim, state };
  return {
    claim,
    state,
    bytesDone: report.bytesDone,
    bytesTotal: report.bytesTotal,
    behindSeconds: report.lastPassAt === undefined ? undefined : Math.max(0, (survey.now - report.lastPassAt) / 1000),
    behindBytes: report.backlog?.behind.bytes,
    addedDowntimeSeconds:
      report.backlog && finalPassTime(report.backlog, operation.settings.verify, report.tracking?.seconds).high,
  };
}

function copiesOf(context: OperationContext, volume: VolumePlan): CopyStatus[] {
  if (volume.action !== 'copy') return [];
  const { objects, survey, operation, state } = context;
  const { claim } = volume;
  if (!volume.warm) {
    const bytes = survey.usage.get(`${objects.namespace}/${claim}`)?.usedBytes ?? Number(bytesOf(volume.from.size));
    return [{ claim, state: 'cold', addedDowntimeSeconds: coldCopyTime(bytes).high }];
  }
  const mover = objects.movers.find(
    ({ metadata: { labels, annotations } }) =>
      labels?.[ROLE_LABEL] === 'source' &&
      labels[OPERATION_LABEL] === operation.id &&
      annotations?.[CLAIM_ANNOTATION] === claim,
  );
  if (mover) return [warmCopy(context, claim, mover)];
  return state === 'prepared' ? [{ claim, state: survey.unread.has('pods') ? 'unknown' : 'lost' }] : [];
}

/** Scripts know these names. */
const STAGES: Record<Phase, TurnStatus['stage']> = {
  pending: 'pending',
  stopping: 'stopping',
  syncing: 'stopping',
  fencing: 'swapping',
  rebinding: 'swapping',
  releasing: 'releasing',
  starting: 'releasing',
  confirming: 'releasing',
  done: 'done',
  withdrawing: 'restoring',
  restoring: 'restoring',
  skipped: 'done',
};

/** A change in place has no turn in the journal, so its progress is read from the PVCs. */
function stageOf({ objects, operation }: OperationContext, replica: ReplicaPlan): TurnStatus['stage'] {
  const stage = STAGES[operation.replicas[replica.name]?.phase ?? 'pending'];
  if (stage !== 'pending' || needsTurn(replica)) return stage;
  const { volumes = [] } = objects.replicas.find(({ name }) => name === replica.name) ?? {};
  const hasArrived = ({ action, claim: name, to }: VolumePlan): boolean => {
    const claim = volumes.find(({ claimName }) => claimName === name)?.claim;
    if (action === 'keep') return true;
    if (action === 'modify') return claim?.status?.currentVolumeAttributesClassName === to.attributesClass;
    return claim !== undefined && capacityOf(claim) >= bytesOf(to.size);
  };
  return replica.volumes.every(hasArrived) ? 'done' : 'in-place';
}

function turnOf(context: OperationContext, replica: ReplicaPlan): TurnStatus {
  const stage = stageOf(context, replica);
  const isAhead = stage === 'pending' || stage === 'stopping';
  const copies = isAhead ? replica.volumes.flatMap((volume) => copiesOf(context, volume)) : [];
  // A replica's volumes are copied side by side.
  const added = Math.max(...copies.map(({ addedDowntimeSeconds }) => addedDowntimeSeconds ?? NaN));
  const { downtimeSeconds, stoppedAt, expected } = context.operation.replicas[replica.name] ?? {};
  const { from, to } = replica;
  return {
    name: replica.name,
    stage,
    phases: phasesOf(replica),
    downtimeSeconds,
    downSince: stoppedAt === undefined ? undefined : new Date(stoppedAt).toJSON(),
    expectedDowntime: expected && { low: expected.low, high: expected.high },
    move: to && to.node !== from.node ? { from, to: { node: to.node, zone: to.zone } } : undefined,
    addedDowntimeSeconds: Number.isFinite(added) ? added : undefined,
    copies,
  };
}

function changesIn(plan: Plan): VolumeChange[] {
  const volumes = volumesOf(plan).filter(({ action }) => action !== 'keep');
  const changes: VolumeChange[] =
    volumes.length > 0
      ? volumes.map(({ template, action, from, to }) => ({ template, action, from, to }))
      : (plan.template?.claims ?? []);
  return [...new Map(changes.map((change) => [JSON.stringify(change), change])).values()];
}

export function detachedRunOf({ namespace, name, entry }: SetObjects, survey: Survey): DetachedRun | undefined {
  const report = survey.runs.get(setKey(namespace, storedName(name)));
  if (!report || !isPending(report, entry?.journal, survey.now)) return undefined;
  const { id, command, before } = report;
  return { id, command, window: before.terms?.window, changes: before.plan ? changesIn(before.plan) : [] };
}

export function operationsOf(
  objects: SetObjects,
  survey: Survey,
): Pick<SetStatus, 'operation' | 'parked' | 'lastOperation'> {
  const { operation, parked, history = [] } = objects.entry?.journal ?? {};
  const statusOf = (record: Operation, holder?: string): OperationStatus => {
    const idleState = record.state === 'prepared' || record.state === 'waiting' ? record.state : 'unfinished';
    const state = holder ? 'running' : idleState;
    const { id, goal, startedAt, startedBy, plan } = record;
    const context: OperationContext = { objects, survey, operation: record, state };
    const replicas = plan.replicas.filter(hasWork).map((replica) => turnOf(context, replica));
    return {
      id,
      command: goal.command,
      state,
      undoing: record.undoing && true,
      startedAt,
      startedBy,
      holder,
      changes: changesIn(plan),
      otherChanges: plan.rename ? headlines([plan]) : plan.template?.set && describeSetChange(plan.template.set),
      window: hasClosed(record.window, survey.now) ? undefined : record.window,
      replicas,
    };
  };
  const last = history.at(-1);
  return {
    operation: operation && statusOf(operation, holderOf(objects.lease, survey.now)),
    parked: parked && statusOf(parked),
    lastOperation: last && { id: last.id, command: last.goal.command, state: last.state, finishedAt: last.finishedAt },
  };
}
