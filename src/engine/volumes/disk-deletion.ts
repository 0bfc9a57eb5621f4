import { VOLUMES } from '../../kube/kinds.ts';
import { lastWarningOn } from '../../kube/read.ts';
import { isOnlySlow } from '../../model/driver-errors.ts';
import type { Volume } from '../../model/objects.ts';
import { isTimeout, Problem } from '../../model/problem.ts';
import { listOf } from '../../model/wording.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../context/run.ts';

/** Enough for the provisioner's first five tries. */
const PATIENCE_MS = 30_000;

const diskOf = ({ metadata, spec }: Volume): string =>
  `disk of ${metadata.name}${spec.csi ? ` (${spec.csi.volumeHandle})` : ''}`;

export const leaked = (volume: Volume): Problem =>
  new Problem('failed', `Someone else has deleted the PV, so the ${diskOf(volume)} may still exist.`, {
    id: 'disk-not-deleted',
    fix: 'Look for the disk at the provider, and delete it there.',
  });

const notDeleted = (volume: Volume, clusterSaid: string | undefined): Problem =>
  new Problem('failed', `The driver has not deleted the ${diskOf(volume)}.`, {
    id: 'disk-not-deleted',
    clusterSaid,
    fix: `The driver keeps trying, so don't rely on that disk's data. Fix the error that \`kubectl describe pv ${volume.metadata.name}\` shows. Don't delete the PV yourself: the disk would be left at the provider.`,
  });

/** Waits until a PV with the reclaim policy `Delete` is gone, which happens only after its disk has been deleted. */
export async function awaitDiskDeleted(
  context: Pick<Run, 'cluster' | 'until'>,
  replica: string,
  volume: Volume,
): Promise<void> {
  const { name } = volume.metadata;
  let last = volume;
  let refusedSince: number | undefined;

  async function look(): Promise<WaitResult<undefined>> {
    const found = await context.cluster.get(VOLUMES, { name });
    if (!found) return DONE;
    last = found;
    const { deletionTimestamp, finalizers = [] } = found.metadata;
    if (deletionTimestamp) return waitFor(`the finalizers of PV ${name} to be removed (${listOf(finalizers)})`);
    // Events about cluster-scoped objects are in the namespace `default`.
    const events = { metadata: { ...found.metadata, namespace: 'default' } };
    const said = found.status?.message ?? (await lastWarningOn(context.cluster, events));
    refusedSince = said && !isOnlySlow(said) ? (refusedSince ?? performance.now()) : undefined;
    if (performance.now() - (refusedSince ?? Infinity) > PATIENCE_MS) throw notDeleted(found, said);
    return waitFor(`the driver to delete ${name}`, said);
  }

  try {
    await context.until(replica, look);
  } catch (error) {
    throw isTimeout(error) && !last.metadata.deletionTimestamp ? notDeleted(last, error.details.clusterSaid) : error;
  }
}
