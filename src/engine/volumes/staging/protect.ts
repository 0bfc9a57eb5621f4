import { VOLUMES } from '../../../kube/kinds.ts';
import { isMarkedFor, SPARED } from '../../../model/marks.ts';
import type { Volume } from '../../../model/objects.ts';
import { describeStorage, isMadeForItsClaim, overlapping } from '../../../model/storage.ts';
import type { Run } from '../../context/run.ts';
import { withoutOwnerMarks } from '../retain.ts';

// A staging PVC can get bound to storage that holds someone else's data. Deleting that PVC must never delete that
// storage.

/** Sets a PV to Retain, and annotates it so that `cleanup` never deletes it. */
export async function protectFromDeletion(run: Run, { metadata, spec }: Volume): Promise<void> {
  await run.update(VOLUMES, metadata, (found) => {
    const isSpared = found.metadata.annotations?.[SPARED] && found.spec.persistentVolumeReclaimPolicy === 'Retain';
    if (isSpared || found.spec.claimRef?.name !== spec.claimRef?.name) return undefined;
    const { labels, annotations } = withoutOwnerMarks;
    return {
      metadata: { labels, annotations: { ...annotations, [SPARED]: new Date().toISOString() } },
      spec: { persistentVolumeReclaimPolicy: 'Retain' },
    };
  });
}

async function isOurs(run: Run, volume: Volume, foundEmpty: string | undefined): Promise<boolean> {
  if (volume.metadata.annotations?.[SPARED]) return false;
  const wasEmpty =
    volume.metadata.name === foundEmpty || isMarkedFor(volume, run.namespace, run.name) || isMadeForItsClaim(volume);
  return wasEmpty && overlapping(volume, await run.cluster.list(VOLUMES)).length === 0;
}

/**
 * Protects a staging PVC's PV from deletion, unless it is known to hold only our copy. Returns true if it did.
 * `foundEmpty` is the PV that the journal records as inspected and empty.
 */
export async function protectIfForeign(
  run: Run,
  stagingName: string,
  name: string | undefined,
  foundEmpty?: string,
): Promise<boolean> {
  const volume = name ? await run.cluster.get(VOLUMES, { name }) : undefined;
  const { namespace, name: boundTo } = volume?.spec.claimRef ?? {};
  if (!volume || namespace !== run.namespace || boundTo !== stagingName) return false;
  if (await isOurs(run, volume, foundEmpty)) return false;
  await protectFromDeletion(run, volume);
  const message = `${describeStorage(volume)} may hold data that this operation didn't write, so it is set to Retain and not deleted.`;
  const fix = 'With the reclaim policy Retain, you can delete the PV without deleting its files.';
  run.emit({ type: 'finding', finding: { id: 'volume-spared', severity: 'warning', message, fix } });
  return true;
}
