import { VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn } from '../../kube/read.ts';
import { isOnlySlow } from '../../model/driver-errors.ts';
import type { Volume } from '../../model/objects.ts';
import { isTimeout, Problem } from '../../model/problem.ts';
import { listOf } from '../../model/wording.ts';
import { DONE, waitFor, type Probe, type Run } from '../context/run.ts';

/** Enough for the provisioner's first five tries. */
const PATIENCE_MS = 30_000;

const diskOf = ({ metadata, spec }: Volume): string =>
  `disk of ${metadata.name}${spec.csi ? ` (${spec.csi.volumeHandle})` : ''}`;

export const leaked = (volume: Volume): Problem =>
  new Problem('failed', `Someone else has deleted the PersistentVolume, so the ${diskOf(volume)} may be left.`, {
    id: 'disk-not-deleted',
    fix: 'Look for the disk at the provider, and delete it there.',
  });

const notDeleted = (volume: Volume, clusterSaid: string | undefined): Problem =>
  new Problem('failed', `The driver has not deleted the ${diskOf(volume)}.`, {
    id: 'disk-not-deleted',
    clusterSaid,
    fix: `It keeps trying, so don't count on that disk's data. Mend what \`kubectl describe pv ${volume.metadata.name}\` names; deleting the PersistentVolume would leak the disk.`,
  });

/** Waits for a volume whose policy is `Delete` to go, which the driver allows only once its disk has. */
export async function awaitDiskDeleted(
  chore: Pick<Run, 'cluster' | 'until'>,
  replica: string,
  volume: Volume,
): Promise<void> {
  const { name } = volume.metadata;
  let last = volume;
  let refusedSince: number | undefined;

  async function look(): Promise<Probe<undefined>> {
    const found = await chore.cluster.get(VOLUMES, { name });
    if (!found) return DONE;
    last = found;
    const { deletionTimestamp, finalizers = [] } = found.metadata;
    if (deletionTimestamp) return waitFor(`${listOf(finalizers)} to let go of ${name}`);
    // That is where the events of an object with no namespace are.
    const events = { metadata: { ...found.metadata, namespace: 'default' } };
    const said = found.status?.message ?? (await lastWarningOn(chore.cluster, events));
    refusedSince = said && !isOnlySlow(said) ? (refusedSince ?? performance.now()) : undefined;
    if (performance.now() - (refusedSince ?? Infinity) > PATIENCE_MS) throw notDeleted(found, said);
    return waitFor(`the driver to delete ${name}`, said);
  }

  try {
    await chore.until(replica, look);
  } catch (error) {
    throw isTimeout(error) && !last.metadata.deletionTimestamp ? notDeleted(last, error.details.clusterSaid) : error;
  }
}
