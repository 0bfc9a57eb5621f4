import { awaitingTurn, isUnsettled, midTurn } from '../../journal/progress.ts';
import type { Batch, Operation } from '../../journal/record.ts';
import { recoveryCommands } from '../../journal/recovery-commands.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readSet } from '../../kube/read.ts';
import { opensLater, windowText } from '../../model/change-window.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { permissionGroupsFor } from '../../model/permissions.ts';
import { copies, rebuilds } from '../../model/plan.ts';
import { listOf } from '../../model/wording.ts';
import { describeWorkload, isStatefulSet } from '../../model/workload.ts';
import { ClusterStateReader } from '../inventory/cluster-state.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { makeCold } from '../plan/cold.ts';
import { forecastFor } from '../preflight/forecast.ts';
import { inheritedFindings, inheritedOverrides } from '../preflight/inherited.ts';
import { inspectNamedClaims } from '../preflight/named-claims.ts';
import { inspectOwners } from '../preflight/owners.ts';
import { accessFindings } from '../preflight/permissions.ts';
import { recheckPlan } from '../preflight/rehearsal/turn.ts';
import type { JournalAtPlanning } from '../read-unlocked.ts';
import { addressOf, proposedResult, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { planAbandonOfOperation } from './abandon.ts';
import { planRenameSequel } from './rename/sequels.ts';
import { reviewResumed } from './resumed-application.ts';
import { planRollbackCommand } from './rollback.ts';
import { openTurnOf } from './unfinished.ts';
import { verifyJournalVolumes } from './verify-journal.ts';

async function goneFindings(session: Session, operation: Operation): Promise<Finding[]> {
  const { namespace, name } = operation.plan;
  if (operation.template?.stage === 'replacing' || operation.paused?.watched || midTurn(operation).length > 0)
    return [];
  if (await readSet({ cluster: session.cluster, namespace, name })) return [];
  const address = addressOf(session, namespace);
  const fix = [
    ...(isStatefulSet(name)
      ? [
          'If it should exist, create it from the manifest that this command prints, then run resume:',
          pluginCommand(address, 'status', name, '--saved-manifest'),
        ]
      : ['If it should exist, create it again, then run resume.']),
    'Otherwise, abandon the operation:',
    pluginCommand(address, 'abandon', name),
  ].join('\n');
  return [
    {
      id: 'statefulset-gone',
      severity: 'error',
      message: `Someone else has deleted ${describeWorkload(name, namespace)}.`,
      fix,
    },
  ];
}

/**
 * Runs the checks again for the remaining turns. Skipped while a turn is open or the StatefulSet is missing, which must
 * be fixed first, and in a runner, whose turns wait for the checks to pass.
 */
async function refusalsOfRemainingTurns(
  { cluster, runner }: Session,
  operation: Operation,
  settings: Settings,
): Promise<Finding[]> {
  const isAtRest = midTurn(operation).length === 0 && !isUnsettled(operation);
  const set =
    isAtRest && !runner && awaitingTurn(operation).length > 0 && (await readSet({ ...operation.plan, cluster }));
  if (!set) return [];
  return (await recheckPlan(cluster, operation, settings, set)).map((finding) =>
    // A backup's VolumeSnapshot puts a finalizer on the PVC only for a while, so this is just a warning.
    finding.id === 'claim-finalizer'
      ? { ...finding, severity: 'warning', fix: 'The replica keeps running until the finalizer is removed.' }
      : finding,
  );
}

/**
 * Warns again about replicas that will lose their data. The user confirmed this once, but the journal may have been
 * edited since.
 */
function emptyingFindings(operation: Operation): Finding[] {
  const names = [...midTurn(operation), ...awaitingTurn(operation)].filter(rebuilds).map(({ name }) => name);
  const message = `Resuming will start ${listOf(names)} on an EMPTY volume, as planned in the journal.`;
  return names.length > 0 ? [{ id: 'rebuild-peers', severity: 'warning', message, fix: '' }] : [];
}

/** Someone scheduled this operation for later, and whoever resumes it may not know that. */
function windowFindings(session: Session, operation: Operation): Finding[] {
  const { window, plan } = operation;
  const { startAt, prepare } = session.given;
  if (!window || !opensLater(window, Date.now()) || startAt !== undefined || prepare) return [];
  const address = addressOf(session, plan.namespace);
  return [
    {
      id: 'before-window',
      severity: 'warning',
      message: `This ${plan.command} was scheduled for a change window ${windowText(window)}, which has not opened yet. This command would continue it now.`,
      fix: [
        'To see whether a runner still waits for the window:',
        pluginCommand(address, 'status', plan.name),
        'If none does, to schedule it again:',
        recoveryCommands(address, operation, session.given).resume,
      ].join('\n'),
    },
  ];
}

/** Computes again what to update in Helm, GitOps or an operator afterwards. The journal doesn't store this advice. */
async function ownersAdvice(
  session: Session,
  { plan, goal }: Operation,
  settings: Settings,
): Promise<PlannedChange['result']['next']> {
  const set =
    (plan.template ?? plan.pin ?? plan.namedClaims) ? await readSet({ ...plan, cluster: session.cluster }) : undefined;
  if (!set) return [];
  const snapshot = await new ClusterStateReader(
    session.cluster,
    { command: 'resize', strategy: 'copy', claimsOnly: goal.claimsOnly },
    settingsFrom({}),
  ).snapshotOf(set);
  const byName = await inspectNamedClaims(session.cluster, snapshot, plan);
  return [...(await inspectOwners(session.cluster, snapshot, plan, settings)).next, ...byName.next];
}

/**
 * Plans `resume`. With `as-journaled`, an interrupted `rollback` or `abandon` continues. With `forward`, the operation
 * itself does.
 */
export async function planResumeCommand(
  session: Session,
  seen: JournalAtPlanning,
  direction: 'forward' | 'as-journaled',
  batch?: Batch,
): Promise<PlannedChange> {
  const { operation, namespace, name } = seen.journal;
  if (!operation) return { result: proposedResult(seen.journal, { outcome: 'unchanged' }) };
  if (operation.plan.rename) return planRenameSequel(session, seen, operation, 'resume');
  if (operation.abandoning && direction === 'as-journaled') return planAbandonOfOperation(session, seen, operation);
  if (operation.undoing && direction === 'as-journaled') {
    return { ...(await planRollbackCommand(session, seen, operation.undoing)), destructive: false };
  }

  const settings = settingsFrom(session.given, operation.settings);
  if (settings.cold) makeCold(awaitingTurn(operation));
  const [access, gone] = await Promise.all([
    accessFindings(session, namespace, permissionGroupsFor(operation.plan, settings)),
    goneFindings(session, operation),
  ]);
  if (access.length === 0) await verifyJournalVolumes({ cluster: session.cluster, namespace, name, operation });
  const stops = !settings.prepare && awaitingTurn(operation).length + midTurn(operation).length > 0;
  const work = { stops, copies: operation.plan.replicas.some(copies) };
  const rest = { ...operation.plan, replicas: access.length === 0 ? awaitingTurn(operation) : [] };
  const prediction = await forecastFor(session.cluster, rest, settings, { measured: operation.replicas });
  const early = windowFindings(session, operation);
  const application = stops && access.length === 0 ? await reviewResumed(session, operation, settings) : undefined;
  const findings = [
    ...early,
    ...(application?.findings ?? []),
    ...prediction.findings,
    ...access,
    ...gone,
    ...(stops && access.length === 0 ? await refusalsOfRemainingTurns(session, operation, settings) : []),
    ...inheritedFindings(session, operation, work),
    ...inheritedOverrides(session, operation.settings),
    ...emptyingFindings(operation),
  ];
  const result = proposedResult(seen.journal, {
    plan: operation.plan,
    snapshots: operation.backups,
    forecast: prediction.forecast,
    findings: withOverrides(findings, settings.accept),
    replicas: replicaResults(operation),
    openTurn: await openTurnOf(session, operation, settings.prepare ? 'abandon' : 'resume'),
    isTemplateDone: operation.template?.stage === 'done',
    next: access.length === 0 ? await ownersAdvice(session, operation, settings) : [],
  });
  if (result.outcome === 'refused') return { result };
  return {
    result,
    destructive: early.length > 0,
    order: { to: 'resume', basis: seen.basis, operationId: operation.id, batch, group: application?.group },
  };
}
