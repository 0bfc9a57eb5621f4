import type { ReplicaResult } from '../model/outcome.ts';
import { hasWork, needsTurn, type ReplicaPlan } from '../model/plan.ts';
import { transferIn } from '../model/rename.ts';
import { hasMoved, recordOf, totalBytes, type ByteCount } from './progress.ts';
import type { Operation } from './record.ts';

function stateOf(operation: Operation, replica: ReplicaPlan): ReplicaResult['state'] {
  const record = recordOf(operation, replica);
  if (!hasWork(replica) || record.phase === 'skipped') return 'unchanged';
  if (record.phase === 'done' || (operation.abandoning && hasMoved(record))) return 'done';
  if (!needsTurn(replica) && !operation.abandoning && ['done', 'waiting'].includes(operation.state)) return 'done';
  return operation.state === 'prepared' ? 'prepared' : 'pending';
}

export function replicaResults(operation: Operation): ReplicaResult[] {
  const transfer = transferIn(operation.plan);
  if (transfer) {
    // The pods stop and start together, so a rename has one row.
    const state = operation.state === 'done' ? 'done' : 'pending';
    return [{ name: transfer.target.name, state, downtimeSeconds: operation.outage?.seconds ?? 0 }];
  }
  return operation.plan.replicas.map((replica) => {
    const record = recordOf(operation, replica);
    const { downtimeSeconds = 0, node = replica.from.node, phase, expected, syncSeconds } = record;
    const total = (key: ByteCount): number | undefined => (phase === 'done' ? totalBytes(record, key) : undefined);
    return {
      name: replica.name,
      state: stateOf(operation, replica),
      downtimeSeconds: Math.round(downtimeSeconds * 1000) / 1000,
      node,
      zone: [replica.from, replica.to].find((place) => place?.node === node)?.zone,
      expectedDowntime: expected && { low: expected.low, high: expected.high },
      finalCopySeconds: total('verifiedBytes') === undefined ? undefined : syncSeconds,
      verifiedBytes: total('verifiedBytes'),
      readBytes: total('readBytes'),
      writtenBytes: total('writtenBytes'),
    };
  });
}
