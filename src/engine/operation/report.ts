import { originalsAdvice } from '../../journal/original-volumes.ts';
import { mayBeHeld } from '../../journal/phase.ts';
import { hasMoved, recordOf, swapsOf } from '../../journal/progress.ts';
import type { Operation, ReplicaRecord } from '../../journal/record.ts';
import { withStandingChanges } from '../../journal/standing.ts';
import { flagsToRepeat, waysOut, waysOutText } from '../../journal/ways-out.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { kubectlCommand, pluginCommand } from '../../model/command-line.ts';
import { downIn, type ReplicaResult, type SetResult } from '../../model/outcome.ts';
import { hasWork, needsTurn, replacesVolume, volumesOf, type ReplicaPlan } from '../../model/plan.ts';
import { isTimeout, Problem } from '../../model/problem.ts';
import { bytesOf } from '../../model/quantity.ts';
import { listOf } from '../../model/wording.ts';
import { addressOf, type Session } from '../../planning/session.ts';
import { observeOutcome } from './observe-outcome.ts';
import type { RunContext } from './with-run.ts';

function stateOf(operation: Operation, replica: ReplicaPlan): ReplicaResult['state'] {
  const record = recordOf(operation, replica);
  if (!hasWork(replica) || record.phase === 'skipped') return 'unchanged';
  if (record.phase === 'done' || (operation.abandoning && hasMoved(record))) return 'done';
  if (!needsTurn(replica) && !operation.abandoning && ['done', 'waiting'].includes(operation.state)) return 'done';
  return operation.state === 'prepared' ? 'prepared' : 'pending';
}

export function replicaResults(operation: Operation): ReplicaResult[] {
  return operation.plan.replicas.map((replica) => {
    const {
      downtimeSeconds = 0,
      node = replica.from.node,
      phase,
      expected,
      syncSeconds,
    } = recordOf(operation, replica);
    const total = (key: 'verifiedBytes' | 'writtenBytes'): number | undefined => {
      const each = swapsOf(operation, replica).flatMap(({ record }) => record[key] ?? []);
      return phase === 'done' && each.length > 0 ? each.reduce((sum, bytes) => sum + bytes) : undefined;
    };
    return {
      name: replica.name,
      state: stateOf(operation, replica),
      downtimeSeconds: Math.round(downtimeSeconds * 1000) / 1000,
      node,
      zone: [replica.from, replica.to].find((place) => place?.node === node)?.zone,
      expectedDowntime: expected && { low: expected.low, high: expected.high },
      finalCopySeconds: total('verifiedBytes') === undefined ? undefined : syncSeconds,
      verifiedBytes: total('verifiedBytes'),
      writtenBytes: total('writtenBytes'),
    };
  });
}

function keptBy(operation: Operation): SetResult['kept'] {
  return operation.plan.replicas
    .filter((replica) => hasMoved(recordOf(operation, replica)))
    .flatMap((replica) => swapsOf(operation, replica))
    .map(({ plan: { claim, from }, record }) => ({
      volume: record.oldVolume,
      claim,
      size: from.size,
      storageClass: from.storageClass,
    }));
}

/** Where the data is now, and what else of ours still stands. */
export function whereaboutsOf(operation: Operation): string {
  const { replicas } = operation.plan;
  const namesWhere = (matches: (record: ReplicaRecord) => boolean, among = replicas): string =>
    listOf(
      among
        .filter((replica) => matches(recordOf(operation, replica)))
        .map(({ name }) => name)
        .sort(),
    );
  const swapping = replicas.filter(({ volumes }) => volumes.some(replacesVolume));
  const moved = namesWhere(hasMoved, swapping);
  const unmoved = namesWhere((record) => record.phase === 'pending' && !hasMoved(record), swapping);
  const held = namesWhere(({ phase }) => mayBeHeld(phase));
  const sentences = [
    !moved && !held && 'Every replica has its data on the volume that it had before.',
    moved && `On new volumes, with the old ones kept: ${moved}.`,
    (moved || held) && unmoved && `Still on the old volumes: ${unmoved}.`,
    held && `${held} may still be held down; no volume of it has been deleted.`,
    operation.template?.stage === 'replacing' && 'The StatefulSet may be missing; the journal has its manifest.',
  ];
  return withStandingChanges(operation, sentences.filter(Boolean).join(' '));
}

/** Data that has outgrown the size which a rollback returns to surely fits in the size that it has now. */
function roomierRollback(session: Session, operation: Operation): string {
  const { plan } = operation;
  const address = addressOf(session, plan.namespace);
  const sizes = volumesOf(plan)
    .filter(replacesVolume)
    .map(({ from }) => from.size);
  const [largest = ''] = sizes.toSorted((a, b) => Number(bytesOf(b) - bytesOf(a)));
  const resume = pluginCommand(
    address,
    'rollback',
    plan.name,
    '--size',
    largest,
    ...flagsToRepeat(operation, session.given),
  );
  return waysOutText('To go back to larger volumes:', { ...waysOut(address, operation), resume });
}

/** Completes a failure of a begun operation: where the data is, and the ways out. `down` didn't start in time. */
export function explained(error: unknown, session: Session, operation: Operation, down: string[] = []): Problem {
  const { kind, message, details } = asProblem(error);
  if (kind === 'busy') return new Problem(kind, message, details);
  const isResumable = operation.finishedAt === undefined;
  const ways = waysOut(addressOf(session, operation.plan.namespace), operation, session.given);
  const onward =
    details.id === 'wont-fit' && operation.plan.undoes
      ? roomierRollback(session, operation)
      : waysOutText(details.fix ? `${details.fix} Then go on with:` : 'To go on:', ways);
  return new Problem(kind === 'interrupted' ? kind : 'failed', message, {
    ...details,
    data: details.data ? withStandingChanges(operation, details.data) : whereaboutsOf(operation),
    fix: isResumable
      ? [...originalsAdvice(addressOf(session, operation.plan.namespace), operation, down), onward].join('\n')
      : details.fix,
    isResumable,
  });
}

/** For a command that meets an operation which is in its way. */
export function unfinished(session: Session, operation: Operation): Problem {
  const { goal, startedBy, startedAt, state, plan } = operation;
  const message = `${plan.namespace}/${plan.name} has ${state === 'prepared' ? 'a prepared' : 'an unfinished'} ${goal.command}, begun by ${startedBy} at ${startedAt}.`;
  const fix = waysOutText('Finish it first:', waysOut(addressOf(session, plan.namespace), operation));
  return new Problem('busy', message, { id: 'unfinished', fix });
}

export const progressOf = (operation: Operation): Partial<SetResult> => ({
  replicas: replicaResults(operation),
  kept: keptBy(operation),
  snapshots: operation.backups,
  absentSeconds: operation.template?.absentSeconds,
});

/** A replica that was down before the run is not its failure, but the user must hear how to get it up. */
function adviseOnDown({ session, result }: Pick<RunContext, 'session' | 'result'>): void {
  const address = addressOf(session, result.namespace);
  const down = downIn(result);
  const crashing = down.filter(({ isCrashing }) => isCrashing).map(({ name }) => name);
  const others = down.filter(({ isCrashing }) => !isCrashing).map(({ name }) => name);
  if (crashing.length > 0) {
    result.next.push({
      why: `Kubernetes waits up to 5 minutes between restarts of ${listOf(crashing)}. If the cause is fixed, to start it now`,
      command: kubectlCommand(address, 'delete', 'pod', ...crashing),
    });
  }
  if (others.length > 0)
    result.next.push({
      why: `To see why ${listOf(others)} is down`,
      command: pluginCommand(address, 'status', result.name),
    });
}

/** Does `work`, and puts in the result how far the operation has come and what the cluster has, even if that fails. */
export async function reporting(context: RunContext, operation: Operation, work: () => Promise<void>): Promise<void> {
  const { session, result } = context;
  const sumUp = (ending: 'succeeded' | 'failed'): Promise<void> => {
    Object.assign(result, progressOf(operation));
    return observeOutcome(context, operation, ending);
  };
  try {
    await work();
  } catch (error) {
    // What the owner must change follows from a template that has changed.
    if (operation.template?.stage !== 'done' && operation.pin?.stage !== 'done') result.next = [];
    await sumUp('failed');
    throw explained(error, session, operation, isTimeout(error) ? downIn(result).map(({ name }) => name) : []);
  }
  await sumUp('succeeded');
  adviseOnDown(context);
}

export function adviseCleanup({ session, result }: Pick<RunContext, 'session' | 'result'>): void {
  const kept = [result.kept.length > 0 && 'old volumes', result.snapshots && 'snapshots']
    .filter(Boolean)
    .join(' and the ');
  if (result.outcome !== 'done' || !kept || downIn(result).length > 0) return;
  const command = pluginCommand(addressOf(session, result.namespace), 'cleanup', result.name);
  result.next.push({
    why: `The ${kept} are kept, and still cost money. Once you trust the ${result.kept.length > 0 ? 'new ones' : 'result'}`,
    command,
  });
}
