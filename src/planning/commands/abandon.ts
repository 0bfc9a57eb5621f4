import { awaitUnlocked, type SetRef } from '../../journal/lock.ts';
import { isCorruption } from '../../journal/parse.ts';
import { mayBeHeld } from '../../journal/phase.ts';
import { awaitingTurn, hasMoved, recordOf } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { awaitingProfile, recoveryCommands } from '../../journal/recovery-commands.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournalMap } from '../../journal/store.ts';
import { NAMESPACES, PODS } from '../../kube/kinds.ts';
import { unlessForbidden, readSet } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import { permissionGroupsFor } from '../../model/permissions.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { templateNamesOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { inheritedOverrides } from '../preflight/inherited.ts';
import { accessFindings } from '../preflight/permissions.ts';
import { readUnlocked, type JournalAtPlanning } from '../read-unlocked.ts';
import { proposedResult, addressOf, type Session } from '../session.ts';
import type { PlannedChange } from '../submission.ts';
import { planRenameSequel } from './rename/sequels.ts';
import { planSalvage } from './salvage/plan.ts';
import { openTurnOf } from './unfinished.ts';
import { verifyJournalVolumes } from './verify-journal.ts';

function describe(operation: Operation): Finding {
  const { goal, startedBy, startedAt, plan } = operation;
  const namesWhere = (matches: typeof hasMoved): string =>
    listOf(plan.replicas.filter((replica) => matches(recordOf(operation, replica))).map(({ name }) => name));
  const [moved, held] = [namesWhere(hasMoved), namesWhere(({ phase }) => mayBeHeld(phase))];
  const waiting = listOf(awaitingTurn(operation).map(({ name }) => name));
  const sentences = [
    `This abandons the ${goal.command} that ${startedBy} started at ${startedAt}.`,
    held && `First, ${held} will be started again.`,
    moved && `Already changed, and will not be changed back: ${moved}.`,
    waiting && `Will not be changed: ${waiting}. Any unused copies of their volumes will be deleted.`,
    'Every PV that a replica has used is kept.',
  ];
  return { id: 'abandons', severity: 'info', message: sentences.filter(Boolean).join(' '), fix: '' };
}

/** A pod whose PVC still has its old name runs on, but its next pod would wait for ever for the PVC with the new name. */
async function unfinishedRenameFindings(session: Session, operation: Operation): Promise<Finding[]> {
  const { namespace, name, template } = operation.plan;
  const renames = Object.entries(template?.set?.renames ?? {}).flat();
  if (renames.length === 0) return [];
  const [set, pods] = await Promise.all([
    readSet({ cluster: session.cluster, namespace, name }),
    session.cluster.list(PODS, { namespace }),
  ]);
  const isGoing = !set || set.metadata.deletionTimestamp;
  const next = isGoing && operation.template?.stage === 'replacing' ? operation.template.manifest : set;
  // Either name may be the outdated one: a rollback starts from a StatefulSet that some pods have never matched.
  const outdated = next ? renames.filter((each) => !templateNamesOf(next).includes(each)) : [];
  const left = operation.plan.replicas.filter((replica) => {
    const pod = named(pods, replica.name);
    return (
      pod &&
      !pod.metadata.deletionTimestamp &&
      outdated.some((old) => claimNamesOf(pod).includes(`${old}-${replica.name}`))
    );
  });
  if (left.length === 0) return [];
  const { resume, rollback } = recoveryCommands(addressOf(session, namespace), operation);
  return [
    {
      id: 'rename-unfinished',
      severity: 'error',
      message: `${listOf(left.map((replica) => replica.name))} still has its PVC under the old name, and couldn't start again after a restart.`,
      fix: ['To finish the rename:', resume, ...(rollback ? ['Or to undo it:', rollback] : [])].join('\n'),
    },
  ];
}

function missingProfileFindings({ given }: Session, operation: Operation): Finding[] {
  const replicas = given.appFile ? [] : awaitingProfile(operation);
  return replicas.map((name) => ({
    id: 'command-needed',
    severity: 'error',
    message: `${name} is being rebuilt with a profile from --app-file. Without that profile, it may not rejoin the other replicas.`,
    fix: 'Give --app-file FILE again.',
  }));
}

export async function planAbandonOfOperation(
  session: Session,
  { journal, basis }: JournalAtPlanning,
  operation: Operation,
): Promise<PlannedChange> {
  if (operation.plan.rename) return planRenameSequel(session, { journal, basis }, operation, 'abandon');
  const settings = settingsFrom(session.given, operation.settings);
  const missing = await accessFindings(
    session,
    basis.namespace,
    permissionGroupsFor(operation.plan, { allowRestart: settings.allowRestart, appFile: settings.appFile }),
  );
  if (missing.length === 0) await verifyJournalVolumes({ ...basis, cluster: session.cluster, operation });
  const inherited = inheritedOverrides(session, operation.settings).filter(({ severity }) => severity !== 'info');
  const unfinished = missing.length === 0 ? await unfinishedRenameFindings(session, operation) : [];
  const result = proposedResult(journal, {
    findings: [
      ...withOverrides([...missing, ...missingProfileFindings(session, operation)], settings.accept),
      ...unfinished,
      describe(operation),
      ...inherited,
    ],
    openTurn: await openTurnOf(session, operation, 'abandon'),
  });
  return {
    result,
    order: result.outcome === 'planned' ? { to: 'abandon', basis, operationId: operation.id } : undefined,
  };
}

/** Plans `abandon`. If the StatefulSet itself has nothing to abandon, the callback may abandon its batch instead. */
export async function planAbandonCommand(
  session: Session,
  set: SetRef,
  batchJob: (seen: JournalAtPlanning) => Promise<PlannedChange | undefined>,
): Promise<PlannedChange> {
  const { cluster } = session;
  const namespace = await unlessForbidden(
    cluster.get(NAMESPACES, { name: set.namespace }).then((found) => found ?? ('gone' as const)),
  );
  if (namespace === 'gone' || namespace?.metadata.deletionTimestamp) {
    await awaitUnlocked(cluster, set, session);
    return planSalvage(session, { to: 'salvage', basis: set, isNamespaceGoing: true });
  }
  try {
    const seen = await readUnlocked(session, set);
    if (seen.journal.operation) return await planAbandonOfOperation(session, seen, seen.journal.operation);
    const job = await planSalvage(session, { to: 'salvage', basis: seen.basis, isNamespaceGoing: false });
    return job.result.outcome === 'unchanged' ? ((await batchJob(seen)) ?? job) : job;
  } catch (error) {
    if (!isCorruption(error)) throw error;
    const staleLease = await awaitUnlocked(cluster, set, session);
    const journalVersion = (await readJournalMap(cluster, set))?.metadata.resourceVersion;
    const basis = { ...set, staleLease, journalVersion, isSpoilt: true };
    return planSalvage(session, { to: 'salvage', basis, isNamespaceGoing: false });
  }
}
