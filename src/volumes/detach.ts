import { createHash } from 'node:crypto';
import { ATTACHMENTS, VOLUMES } from '../cluster/kinds.ts';
import { readClaim } from '../inventory/read.ts';
import { waitFor, type Run } from '../run/run.ts';

/** The wait for a claim's disk to leave a node, if it is still attached there. We never force that. */
export async function pendingDetach(
  run: Run,
  claim: string,
  node: string | undefined,
): Promise<ReturnType<typeof waitFor> | undefined> {
  const volumeName = (await readClaim(run, claim))?.spec.volumeName;
  const csi = volumeName ? (await run.cluster.get(VOLUMES, { name: volumeName }))?.spec.csi : undefined;
  if (!node || !csi) return undefined;
  // The name that Kubernetes gives an attachment, which spares us listing them all.
  const name = `csi-${createHash('sha256').update(`${csi.volumeHandle}${csi.driver}${node}`).digest('hex')}`;
  const attachment = await run.cluster.get(ATTACHMENTS, { name });
  return attachment && waitFor(`${claim} to detach from ${node}`, attachment.status?.detachError?.message);
}
