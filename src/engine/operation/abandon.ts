import { closeOperation, leavesNoTrace } from '../../journal/history.ts';
import { awaitUnlocked, type SetRef } from '../../journal/lock.ts';
import { isCorruption } from '../../journal/parse.ts';
import { mayBeHeld } from '../../journal/phase.ts';
import { awaitingTurn, hasMoved, midTurn, recordOf } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournalMap } from '../../journal/store.ts';
import { NAMESPACES } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import type { DownReplica, SetResult } from '../../model/outcome.ts';
import { abilitiesFor } from '../../model/permissions.ts';
import { isReady } from '../../model/pods.ts';
import { named } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import { withOverrides } from '../../planning/plan/checks/all.ts';
import { inheritedOverrides } from '../../planning/preflight/inherited.ts';
import { accessFindings } from '../../planning/preflight/permissions.ts';
import { addressOf, proposal, type Session } from '../../planning/session.ts';
import type { Job, OrderTo } from '../../planning/submission.ts';
import type { Run } from '../context/run.ts';
import { readUnlocked, underLock, type Seen } from '../context/under-lock.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import { awaitStarted, noteBackUp } from '../replica/steps/start.ts';
import { revertTemporary } from '../temporary/list.ts';
import { vouchedVolumes } from '../volumes/stamps.ts';
import { downReplicas, leftDown, readReplicas } from './left-down.ts';
import { openTurnOf } from './open-turn.ts';
import { adviseCleanup, reporting } from './report.ts';
import { salvageJob } from './salvage/salvage.ts';
import { unwind } from './unwind.ts';
import { withRun } from './with-run.ts';

/** An application that won't start is a reason to abandon, so it isn't waited for as long as --timeout. */
const LONGEST_START_SECONDS = 60;

function describe(operation: Operation): Finding {
  const { goal, startedBy, startedAt, plan } = operation;
  const namesWhere = (matches: typeof hasMoved): string =>
    listOf(plan.replicas.filter((replica) => matches(recordOf(operation, replica))).map(({ name }) => name));
  const [moved, held] = [namesWhere(hasMoved), namesWhere(({ phase }) => mayBeHeld(phase))];
  const waiting = listOf(awaitingTurn(operation).map(({ name }) => name));
  const sentences = [
    `This closes the ${goal.command} that ${startedBy} began at ${startedAt}.`,
    held && `First it makes sure that ${held} runs again.`,
    moved && `Already changed, and left that way: ${moved}.`,
    waiting && `Not changed, and any unused copy is deleted: ${waiting}.`,
    'Every PV that a replica has run on is kept.',
  ];
  return { id: 'abandons', severity: 'info', message: sentences.filter(Boolean).join(' '), fix: '' };
}

export async function closingJob(session: Session, { journal, basis }: Seen, operation: Operation): Promise<Job> {
  const settings = settingsFrom(session.given, operation.settings);
  const missing = await accessFindings(
    session,
    basis.namespace,
    abilitiesFor(operation.plan, { allowRestart: settings.allowRestart }),
  );
  if (missing.length === 0) await vouchedVolumes({ ...basis, cluster: session.cluster, operation });
  const inherited = inheritedOverrides(session, operation.settings).filter(({ severity }) => severity !== 'info');
  const result = proposal(journal, {
    findings: [...withOverrides(missing, settings.accept), describe(operation), ...inherited],
    openTurn: await openTurnOf(session, operation, 'abandon'),
  });
  return {
    result,
    order: result.outcome === 'planned' ? { to: 'abandon', basis, operationId: operation.id } : undefined,
  };
}

/** `batchJob` is for a StatefulSet that has nothing of its own to give up. */
export async function abandonJob(
  session: Session,
  set: SetRef,
  batchJob: (seen: Seen) => Promise<Job | undefined>,
): Promise<Job> {
  const { cluster } = session;
  const namespace = await unlessForbidden(
    cluster.get(NAMESPACES, { name: set.namespace }).then((found) => found ?? ('gone' as const)),
  );
  if (namespace === 'gone' || namespace?.metadata.deletionTimestamp) {
    await awaitUnlocked(cluster, set, session);
    return salvageJob(session, { to: 'salvage', basis: set, isNamespaceGoing: true });
  }
  try {
    const seen = await readUnlocked(session, set);
    if (seen.journal.operation) return await closingJob(session, seen, seen.journal.operation);
    const job = await salvageJob(session, { to: 'salvage', basis: seen.basis, isNamespaceGoing: false });
    return job.result.outcome === 'unchanged' ? ((await batchJob(seen)) ?? job) : job;
  } catch (error) {
    if (!isCorruption(error)) throw error;
    const staleLease = await awaitUnlocked(cluster, set, session);
    const journalVersion = (await readJournalMap(cluster, set))?.metadata.resourceVersion;
    const basis = { ...set, staleLease, journalVersion, isSpoilt: true };
    return salvageJob(session, { to: 'salvage', basis, isNamespaceGoing: false });
  }
}

/** Rule 9: a replica that was let go is seen to start. Resolves to those that the operation stopped and that stay down. */
async function seeStarted(run: Run): Promise<DownReplica[]> {
  const { operation } = run;
  const brief = run.uninterruptible(Math.min(LONGEST_START_SECONDS, run.settings.timeoutSeconds)).stoppedBy(run.signal);
  for (const replica of midTurn(operation)) await unlessItTimesOut(awaitStarted(brief, replica));
  const { set, pods } = await readReplicas(run);
  for (const replica of operation.plan.replicas) {
    if (isReady(named(pods, replica.name))) noteBackUp(run, replica, named(pods, replica.name));
  }
  const down = set ? downReplicas(operation, set, pods) : [];
  return down.filter(({ name }) => operation.replicas[name]?.stoppedAt !== undefined);
}

export function abandon(session: Session, { basis }: OrderTo<'abandon'>, result: SetResult): Promise<void> {
  return underLock(session, basis, async (locked) => {
    const { journal } = locked;
    const { operation } = journal;
    if (!operation) return;
    Object.assign(operation, { abandoning: true, undoing: undefined });
    const context = { session, locked, settings: settingsFrom(session.given, operation.settings), result };
    await reporting(context, operation, () =>
      withRun(context, operation, async (run) => {
        await unwind(run);
        const down = await seeStarted(run);
        result.next = await revertTemporary(run);
        // Only the journal knows what the operator's resource must have before it may run again.
        result.outcome = operation.paused ? 'waiting' : 'done';
        if (operation.batch) operation.batch.givenUp = true;
        operation.traceless = (!operation.paused && !operation.plan.undoes && leavesNoTrace(operation)) || undefined;
        if (operation.paused) operation.state = 'waiting';
        else closeOperation(journal, 'abandoned');
        await run.save();
        if (down.length === 0) return;
        result.outcome = 'failed';
        throw leftDown(run.address, operation, down);
      }),
    );
    if (journal.operation && journal.operation !== operation) {
      const command = pluginCommand(addressOf(session, basis.namespace), 'status', basis.name);
      result.next.push({ why: 'The operation that it had set aside is still unfinished', command });
    }
    adviseCleanup(context);
  });
}

export function giveUpBatch(session: Session, { basis }: OrderTo<'give-up-batch'>, result: SetResult): Promise<void> {
  return underLock(session, basis, async ({ journal, save }) => {
    const latest = journal.history.findLast(({ batch }) => batch?.members);
    if (latest?.batch) latest.batch.givenUp = true;
    await save();
    result.outcome = 'done';
  });
}
