import type { SetResult } from '../../model/outcome.ts';
import { getsFreshVolume, isCreatedInOutage, type VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { remainingOf, replicaStateIn } from './changes.ts';

/** The cost of the work that remains. */
export interface Totals {
  restarts: number;
  /** By StorageClass. A new PV counts with its full size, since the old one is kept. */
  extraBytes: Map<string, bigint>;
}

function extraBytesOf(volume: VolumePlan): bigint {
  const { action, from, to } = volume;
  if (getsFreshVolume(volume)) return bytesOf(to.size);
  const growth = bytesOf(to.size) - bytesOf(from.size);
  return (action === 'expand' || action === 'modify') && growth > 0n ? growth : 0n;
}

export function totalsOf(sets: SetResult[]): Totals {
  const totals: Totals = { restarts: 0, extraBytes: new Map() };
  for (const set of sets) {
    for (const replica of remainingOf(set)) {
      if (replica.restart && replica.state !== 'absent') totals.restarts++;
      // A prepared replica has its new volumes already.
      if (replicaStateIn(set, replica) === 'prepared' && !replica.volumes.some(isCreatedInOutage)) continue;
      for (const volume of replica.volumes) {
        const [name, bytes] = [volume.to.storageClass ?? 'default', extraBytesOf(volume)];
        if (bytes > 0n) totals.extraBytes.set(name, (totals.extraBytes.get(name) ?? 0n) + bytes);
      }
    }
  }
  return totals;
}

export const allExtraBytes = ({ extraBytes }: Totals): bigint => extraBytes.values().reduce((a, b) => a + b, 0n);
