import type { SetResult } from '../../model/outcome.ts';
import { getsFreshVolume, isCreatedInOutage, type VolumePlan, type VolumeShape } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { classOf, requestOf } from '../../model/replicas.ts';
import { addedTemplates } from '../../model/set-fields.ts';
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
  const add = ({ storageClass = 'default' }: Pick<VolumeShape, 'storageClass'>, bytes: bigint): void => {
    if (bytes > 0n) totals.extraBytes.set(storageClass, (totals.extraBytes.get(storageClass) ?? 0n) + bytes);
  };
  for (const set of sets) {
    // A rollback mounts the PVCs that were kept.
    const change = set.plan?.undoes ? undefined : set.plan?.template?.set;
    for (const replica of remainingOf(set)) {
      if (replica.restart && replica.state !== 'absent') totals.restarts++;
      for (const template of change && replica.restart ? addedTemplates(change) : [])
        add({ storageClass: classOf(template) }, requestOf(template));
      // A prepared replica has its new volumes already.
      if (replicaStateIn(set, replica) === 'prepared' && !replica.volumes.some(isCreatedInOutage)) continue;
      for (const volume of replica.volumes) add(volume.to, extraBytesOf(volume));
    }
  }
  return totals;
}

export const allExtraBytes = ({ extraBytes }: Totals): bigint => extraBytes.values().reduce((a, b) => a + b, 0n);
