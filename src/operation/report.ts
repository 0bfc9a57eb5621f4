import { asProblem } from '../cluster/as-problem.ts';
import { recordOf, swapsOf } from '../journal/progress.ts';
import type { Operation, ReplicaRecord } from '../journal/record.ts';
import { pluginCommand, type Address } from '../model/command-line.ts';
import { Problem } from '../model/problem.ts';
import { listOf } from '../model/wording.ts';
import type { ReplicaResult, SetResult } from '../plan/outcome.ts';
import { hasWork, needsTurn, replacesVolume, type ReplicaPlan } from '../plan/plan.ts';

function stateOf(operation: Operation, replica: ReplicaPlan): ReplicaResult['state'] {
  if (!hasWork(replica)) return 'unchanged';
  if (recordOf(operation, replica).stage === 'done') return 'done';
  if (!needsTurn(replica) && ['done', 'waiting'].includes(operation.state)) return 'done';
  return operation.state === 'prepared' ? 'prepared' : 'pending';
}

export function replicaResults(operation: Operation): ReplicaResult[] {
  return operation.plan.replicas.map((replica) => {
    const { downtimeSeconds = 0, node = replica.from.node, stage } = recordOf(operation, replica);
    const verified = swapsOf(operation, replica).flatMap(({ record }) => record.verifiedBytes ?? []);
    return {
      name: replica.name,
      state: stateOf(operation, replica),
      downtimeSeconds: Math.round(downtimeSeconds * 1000) / 1000,
      node,
      zone: [replica.from, replica.to].find((place) => place?.node === node)?.zone,
      verifiedBytes: stage === 'done' && verified.length > 0 ? verified.reduce((sum, bytes) => sum + bytes) : undefined,
    };
  });
}

const isCommitted = ({ stage }: ReplicaRecord): boolean => stage === 'done' || stage === 'releasing';

export function keptBy(operation: Operation): SetResult['kept'] {
  return operation.plan.replicas
    .filter((replica) => isCommitted(recordOf(operation, replica)))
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
  const moved = namesWhere(isCommitted, swapping);
  const unmoved = namesWhere(({ stage }) => stage === 'pending', swapping);
  const held = namesWhere(({ stage }) => ['stopping', 'swapping', 'restoring'].includes(stage));
  const sentences = [
    !moved && !held && 'Every replica has its data on the volume that it had before.',
    moved && `On new volumes, with the old ones kept: ${moved}.`,
    (moved || held) && unmoved && `Still on the old volumes: ${unmoved}.`,
    held && `${held} may still be held down; no volume of it has been deleted.`,
    operation.template?.stage === 'replacing' && 'The StatefulSet may be missing; the journal has its manifest.',
    operation.paused && 'The operator stays paused.',
    operation.pin && operation.pin.stage !== 'done' && 'The update strategy may still be OnDelete.',
  ];
  return sentences.filter(Boolean).join(' ');
}

export function resumeCommand(address: Address, { plan, needs }: Operation): string {
  return pluginCommand(address, 'resume', plan.name, ...needs.flatMap((flag) => [`--${flag}`, 'COMMAND']));
}

/** Completes a failure of a begun operation: where the data is, and the next command. */
export function explained(error: unknown, address: Address, operation: Operation): Problem {
  const { kind, message, details } = asProblem(error);
  if (kind === 'busy') return new Problem(kind, message, details);
  const isOpen = operation.finishedAt === undefined && !details.fix?.includes('sts-storage resume');
  const undo =
    operation.goal.command === 'rollback'
      ? []
      : ['Or to undo it:', pluginCommand(address, 'rollback', operation.plan.name)];
  const onward = [
    `${details.fix ? `${details.fix} Then` : 'To'} go on${details.fix ? ' with' : ''}:`,
    resumeCommand(address, operation),
    ...undo,
  ];
  return new Problem(kind === 'interrupted' ? kind : 'failed', message, {
    ...details,
    data: details.data ?? whereaboutsOf(operation),
    fix: isOpen ? onward.join('\n') : details.fix,
  });
}
