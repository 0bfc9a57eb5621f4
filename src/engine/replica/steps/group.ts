import { setTimeout as sleep } from 'node:timers/promises';
import { readHolder } from '../../../journal/lock.ts';
import { parseJournal } from '../../../journal/parse.ts';
import type { Phase } from '../../../journal/phase.ts';
import { awaitingTurn, midTurn, recordOf } from '../../../journal/progress.ts';
import type { Operation } from '../../../journal/record.ts';
import { readJournalMap } from '../../../journal/store.ts';
import { NONE } from '../../../model/app-names.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { Wait } from '../../../model/events.ts';
import { rebuilds } from '../../../model/plan.ts';
import { isReady, podProblemOf } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import { TurnAborted } from '../../context/errors.ts';
import { readOtherMembers, siblingNamesOf } from '../../context/group.ts';
import type { Run } from '../../context/run.ts';
import type { Turn } from '../turn.ts';

// Safety rule 3, for a database that spans several StatefulSets.
//
// Runs on different StatefulSets hold different locks. So each run first saves the phase `stopping` in its own journal,
// then reads the journals of the others, and evicts its pod only if none of them has an open turn. Of two runs that do
// this at once, at least one sees the other. An open turn stays in the journal if its process dies.

/** How long the run that goes first waits for the other to step back. */
const TIE_MS = 5000;
const POLL_MS = 100;

interface OtherTurn {
  set: string;
  phase?: Phase;
  wait: Wait;
}

async function operationOf(run: Run, name: string): Promise<Operation | undefined> {
  const configMap = await readJournalMap(run.cluster, { namespace: run.namespace, name });
  try {
    return configMap && parseJournal(configMap).operation;
  } catch {
    // No run can continue from a corrupt journal. If it left a pod held, that pod is not Ready.
    return undefined;
  }
}

async function turnIn(run: Run, set: string): Promise<OtherTurn | undefined> {
  const operation = await operationOf(run, set);
  if (!operation) return undefined;
  const [open] = midTurn(operation);
  if (open) {
    const fix = `If no process is working on ${set}, finish that turn first:\n${pluginCommand(run.address, 'resume', set)}`;
    const reason = `the turn of ${open.name}, in another run, to end`;
    return { set, phase: recordOf(operation, open).phase, wait: { reason, fix } };
  }
  // A run that doesn't count this StatefulSet in its group won't wait for our turns.
  const waitsForUs = operation.settings.group !== NONE && operation.plan.group?.includes(run.name);
  if (waitsForUs || awaitingTurn(operation).length === 0) return undefined;
  const holder = await readHolder(run.cluster, { namespace: run.namespace, name: set });
  return holder ? { set, wait: { reason: `the run of ${holder} on ${set} to end` } } : undefined;
}

async function otherTurns(run: Run): Promise<OtherTurn[]> {
  const turns = await inParallel(siblingNamesOf(run), REQUESTS_AT_ONCE, (set) => turnIn(run, set));
  return turns.filter((turn) => turn !== undefined);
}

/** What to wait for in the database's other StatefulSets, before a Ready replica may stop or stay stopped. */
export async function unreadyMembers(run: Run, { record }: Turn): Promise<Wait | undefined> {
  const isPending = record.phase === 'pending';
  const [{ members, rolled }, [other]] = await Promise.all([readOtherMembers(run), isPending ? otherTurns(run) : []]);
  if (other) return other.wait;
  if (run.settings.accept.includes('unready-member')) return undefined;
  const unready = members.filter(({ pod }) => !isReady(pod));
  const [first] = unready;
  if (first) {
    return {
      reason: `${listOf(unready.map(({ name }) => name))} to be Ready`,
      clusterSaid: first.pod && podProblemOf(first.pod),
      fix: `${first.set} is in the same database. Fix its pod, or add --accept unready-member to continue without it.`,
    };
  }
  return isPending && rolled.length > 0 ? { reason: `the rollout to reach ${listOf(rolled)}` } : undefined;
}

/** Call it after the phase `stopping` is saved, and before the eviction. Throws if another run has an open turn. */
export async function requireOnlyTurn(run: Run, { replica, record }: Turn): Promise<void> {
  if (!record.wasServing && !rebuilds(replica)) return;
  for (const began = performance.now(); ; await sleep(POLL_MS, undefined, { signal: run.signal })) {
    const others = await otherTurns(run);
    const [first] = others;
    if (!first) return;
    // If both stepped back, they could meet again and again. So the StatefulSet whose name sorts first waits.
    const goesFirst = others.every(
      ({ set, phase }) => run.name < set && (phase === 'stopping' || phase === 'restoring'),
    );
    if (!goesFirst || performance.now() - began > TIE_MS)
      throw new TurnAborted(`${replica.name} was not stopped yet: it waits for ${first.wait.reason}.`);
  }
}
