import { originalsAdvice } from '../../journal/original-volumes.ts';
import { mayBeHeld } from '../../journal/phase.ts';
import { hasMoved, recordOf, swapsOf } from '../../journal/progress.ts';
import type { Operation, ReplicaRecord } from '../../journal/record.ts';
import { flagsToRepeat, recoveryCommands, recoveryCommandsText } from '../../journal/recovery-commands.ts';
import { replicaResults } from '../../journal/replica-results.ts';
import { withUnrevertedChanges } from '../../journal/unreverted.ts';
import { asProblem } from '../../kube/as-problem.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { SetResult } from '../../model/outcome.ts';
import { replacesVolume, volumesOf } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { bytesOf } from '../../model/quantity.ts';
import { listOf } from '../../model/wording.ts';
import { addressOf, type Session } from '../../planning/session.ts';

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

/** Describes where each replica's data is now, and which temporary changes are still in place. */
export function describeDataLocation(operation: Operation): string {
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
    !moved && !held && 'Every replica still has its data on its original PV.',
    moved && `On new PVs, with the old PVs kept: ${moved}.`,
    (moved || held) && unmoved && `Still on the old PVs: ${unmoved}.`,
    held && `${held} may still be stopped and held. None of its PVs has been deleted.`,
    operation.template?.stage === 'replacing' &&
      'The StatefulSet may be missing. Its manifest is saved in the journal.',
  ];
  return withUnrevertedChanges(operation, sentences.filter(Boolean).join(' '));
}

/** When the data no longer fits in the original size, suggests a rollback that keeps the current size. */
function largerRollbackAdvice(session: Session, operation: Operation): string {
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
  return recoveryCommandsText('To roll back to larger volumes:', { ...recoveryCommands(address, operation), resume });
}

/**
 * Adds to an error where the data is, and the commands to continue or undo. `down` lists replicas that didn't start in
 * time.
 */
export function withRecoveryAdvice(
  error: unknown,
  session: Session,
  operation: Operation,
  down: string[] = [],
): Problem {
  const { kind, message, details } = asProblem(error);
  if (kind === 'busy') return new Problem(kind, message, details);
  const isResumable = operation.finishedAt === undefined;
  const ways = recoveryCommands(addressOf(session, operation.plan.namespace), operation, session.given);
  const onward =
    details.id === 'wont-fit' && operation.plan.undoes
      ? largerRollbackAdvice(session, operation)
      : recoveryCommandsText(details.fix ? `${details.fix} Then continue with:` : 'To continue:', ways);
  return new Problem(kind === 'interrupted' ? kind : 'failed', message, {
    ...details,
    data: details.data ? withUnrevertedChanges(operation, details.data) : describeDataLocation(operation),
    fix: isResumable
      ? [...originalsAdvice(addressOf(session, operation.plan.namespace), operation, down), onward].join('\n')
      : details.fix,
    isResumable,
  });
}

export const operationProgressOf = (operation: Operation): Partial<SetResult> => ({
  replicas: replicaResults(operation),
  kept: keptBy(operation),
  snapshots: operation.backups,
  absentSeconds: operation.template?.absentSeconds,
});
