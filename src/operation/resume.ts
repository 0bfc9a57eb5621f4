import { readSet } from '../inventory/read.ts';
import { Surveyor } from '../inventory/snapshots.ts';
import { awaitingTurn, midTurn, turnForward } from '../journal/progress.ts';
import type { Batch, Operation } from '../journal/record.ts';
import { settingsFrom } from '../journal/settings.ts';
import { pluginCommand } from '../model/command-line.ts';
import type { Finding } from '../model/finding.ts';
import type { Settings } from '../model/goal.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { abilitiesFor } from '../plan/permissions.ts';
import { volumesOf } from '../plan/plan.ts';
import { inheritedFindings } from '../preflight/inherited.ts';
import { inspectOwners } from '../preflight/owners.ts';
import { permissionFindings } from '../preflight/permissions.ts';
import { addressOf, proposal, type Job, type Session } from '../run/session.ts';
import { underLock, type Seen } from '../run/under-lock.ts';
import { vouchedVolumes } from '../volumes/stamps.ts';
import { replicaResults } from './report.ts';
import { rollbackJob } from './rollback.ts';
import { commandsIn, operate } from './run.ts';

async function goneFindings(session: Session, operation: Operation): Promise<Finding[]> {
  const { namespace, name } = operation.plan;
  if (operation.template?.stage === 'replacing' || midTurn(operation).length > 0) return [];
  if (await readSet({ cluster: session.cluster, namespace, name })) return [];
  const address = addressOf(session, namespace);
  const fix = [
    'If it should exist, create it from its saved manifest and resume:',
    pluginCommand(address, 'status', name, '--saved-manifest'),
    'Otherwise clear up with:',
    pluginCommand(address, 'rollback', name),
  ].join('\n');
  return [
    { id: 'statefulset-gone', severity: 'error', message: `Someone else has deleted ${namespace}/${name}.`, fix },
  ];
}

/** What the owner must change afterwards was said by a process that is gone, so it is worked out again. */
async function ownersAdvice(
  session: Session,
  { plan, goal }: Operation,
  settings: Settings,
): Promise<Job['result']['next']> {
  const set = (plan.template ?? plan.pin) ? await readSet({ ...plan, cluster: session.cluster }) : undefined;
  if (!set) return [];
  const snapshot = await new Surveyor(
    session.cluster,
    { command: 'resize', strategy: 'copy', claimsOnly: goal.claimsOnly },
    settingsFrom({}),
  ).snapshotOf(set);
  return (await inspectOwners(session.cluster, snapshot, plan, settings)).next;
}

/** Goes on with the unfinished operation. `as-journaled` also goes on with a rollback that had begun to unwind it. */
export async function resumeJob(
  session: Session,
  seen: Seen,
  direction: 'forward' | 'as-journaled',
  batch?: Batch,
): Promise<Job> {
  const { operation, namespace, name } = seen.journal;
  if (!operation) return { result: proposal(seen.journal, { outcome: 'unchanged' }) };
  if (operation.undoing && direction === 'as-journaled') {
    return { ...(await rollbackJob(session, seen, operation.undoing)), destructive: false };
  }

  turnForward(operation);
  const settings = settingsFrom(session.given, operation.settings);
  const [access, gone] = await Promise.all([
    permissionFindings(session.cluster, namespace, abilitiesFor(operation.plan, settings)),
    goneFindings(session, operation),
  ]);
  if (access.length === 0) await vouchedVolumes({ cluster: session.cluster, namespace, name, operation });
  const stops = !settings.prepare && awaitingTurn(operation).length + midTurn(operation).length > 0;
  const copies = volumesOf(operation.plan).some(({ action }) => action === 'copy');
  const findings = [...access, ...gone, ...inheritedFindings(session, operation, { stops, copies })];
  const result = proposal(seen.journal, {
    plan: operation.plan,
    findings: withOverrides(findings, settings.accept),
    replicas: replicaResults(operation),
    isTemplateDone: operation.template?.stage === 'done',
    next: access.length === 0 ? await ownersAdvice(session, operation, settings) : [],
  });
  if (result.outcome === 'refused') return { result };
  return {
    result,
    carryOut: () =>
      underLock(session, seen, async (locked) => {
        const stored = locked.journal.operation;
        if (!stored) return;
        turnForward(stored);
        stored.batch = batch ?? stored.batch;
        stored.needs = [...new Set([...stored.needs, ...commandsIn(settings)])];
        await operate({ session, locked, settings, result }, stored);
      }),
  };
}
