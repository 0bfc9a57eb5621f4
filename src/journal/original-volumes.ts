// How to return a replica to its original PV if it doesn't start on its new one.

import { pluginCommand, type Address } from '../model/command-line.ts';
import type { ReplicaPlan } from '../model/plan.ts';
import { listOf } from '../model/wording.ts';
import { hasMoved, recordOf, swapsOf } from './progress.ts';
import type { Operation } from './record.ts';
import { flagsToRepeat } from './recovery-commands.ts';

/**
 * The replicas that were Ready when their turn came (or, before that, at planning), or before the operation that is
 * undone.
 */
export const readyBefore = ({ plan, replicas }: Operation): string[] =>
  plan.replicas
    .filter(
      ({ name, state }) =>
        plan.undoes?.wereReady?.includes(name) || (replicas[name]?.wasServing ?? state === 'serving'),
    )
    .map(({ name }) => name);

/** Whether the replica was stopped while Ready, was released on new PVs, and has not been seen Ready since. */
export function awaitsFirstReady(operation: Operation, replica: ReplicaPlan): boolean {
  const record = recordOf(operation, replica);
  return hasMoved(record) && record.stoppedAt !== undefined && swapsOf(operation, replica).length > 0;
}

/** The PVs, kept unchanged, that `rollback --discard-writes` would start this replica on. */
function originalsOf(operation: Operation, replica: ReplicaPlan): string[] {
  const { undoes, undo } = operation.plan;
  if (undoes) return replica.volumes.flatMap(({ claim }) => undoes.originals?.[claim] ?? []);
  const isReachable = undo !== 'none' && !recordOf(operation, replica).forgotten;
  return isReachable && awaitsFirstReady(operation, replica)
    ? swapsOf(operation, replica).map(({ record }) => record.oldVolume)
    : [];
}

/** Advice to add to a fix, if one of the `down` replicas can return to its original PVs. */
export function originalsAdvice(address: Address, operation: Operation, down: string[]): string[] {
  const { plan } = operation;
  const stuck = plan.replicas.filter(
    (replica) =>
      down.includes(replica.name) &&
      hasMoved(recordOf(operation, replica)) &&
      originalsOf(operation, replica).length > 0,
  );
  if (stuck.length === 0) return [];
  const others = plan.replicas
    .filter((replica) => !stuck.includes(replica))
    .filter((replica) =>
      plan.undoes ? originalsOf(operation, replica).length > 0 : hasMoved(recordOf(operation, replica)),
    )
    .map(({ name }) => name);
  const volumes = listOf(stuck.flatMap((replica) => originalsOf(operation, replica)));
  const also = others.length > 0 ? ` It also rolls back ${listOf(others)}.` : '';
  return [
    `The original PV of ${listOf(stuck.map(({ name }) => name))} is unchanged (${volumes}). If the application can't start on the copy, this command returns to the original PV, and discards the writes made since the copy.${also}`,
    pluginCommand(address, 'rollback', plan.name, '--discard-writes', ...flagsToRepeat(operation)),
  ];
}
