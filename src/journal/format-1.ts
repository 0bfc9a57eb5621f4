import { isRecord } from '../model/json.ts';
import type { Phase } from './phase.ts';

type Fields = Record<string, unknown>;

/**
 * Converts format 1's `stage` and its two flags to a phase. An unknown stage gives undefined, which the schema rejects.
 */
function phaseOf({ stage, sealed, unconfirmed }: Fields): Phase | undefined {
  const phases: Record<string, Phase> = {
    pending: 'pending',
    stopping: 'stopping',
    swapping: sealed ? 'rebinding' : 'fencing',
    releasing: 'releasing',
    restoring: sealed ? 'withdrawing' : 'restoring',
    done: unconfirmed ? 'starting' : 'done',
  };
  return phases[String(stage)];
}

function migrateOperation(operation: Fields): void {
  for (const record of Object.values(isRecord(operation.replicas) ? operation.replicas : {}).filter(isRecord)) {
    record.phase = phaseOf(record);
    for (const swap of Object.values(isRecord(record.swaps) ? record.swaps : {}).filter(isRecord)) {
      if (record.phase === 'pending' && swap.newVolume) swap.uninspected = true;
    }
    delete record.stage;
    delete record.sealed;
    delete record.unconfirmed;
  }
  if (operation.marksNodes) Object.assign(operation, { guards: true, cordons: true });
  delete operation.marksNodes;
  operation.fromFormat1 = true;
}

/** Turns a journal of format 1, not yet checked, into format 2. */
export function migrateFormat1(journal: Fields): void {
  const operations = [journal.operation, journal.parked, journal.history].flat();
  for (const operation of operations.filter(isRecord)) migrateOperation(operation);
  journal.version = 2;
}
