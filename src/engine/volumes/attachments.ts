import { createHash } from 'node:crypto';
import { ATTACHMENTS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import { readClaim, unlessForbidden } from '../../kube/read.ts';
import { NO_TIME, type TimeEstimate } from '../../model/time-estimate.ts';
import { waitFor, type Run } from '../context/run.ts';

type Attachment = typeof ATTACHMENTS extends Kind<infer T> ? T : never;

export async function readAttachment(
  run: Run,
  claim: string,
  node: string | undefined,
): Promise<Attachment | undefined> {
  const volumeName = (await readClaim(run, claim))?.spec.volumeName;
  const csi = volumeName ? (await run.cluster.get(VOLUMES, { name: volumeName }))?.spec.csi : undefined;
  if (!node || !csi) return undefined;
  // Kubernetes names a VolumeAttachment this way, so there is no need to list them all.
  const name = `csi-${createHash('sha256').update(`${csi.volumeHandle}${csi.driver}${node}`).digest('hex')}`;
  return unlessForbidden(run.cluster.get(ATTACHMENTS, { name }));
}

/** Returns a wait if a PVC's disk is still attached to the node. We never force a detach. */
export async function pendingDetach(
  run: Run,
  claim: string,
  node: string | undefined,
): Promise<ReturnType<typeof waitFor> | undefined> {
  const attachment = await readAttachment(run, claim, node);
  return attachment && waitFor(`${claim} to detach from ${node}`, attachment.status?.detachError?.message);
}

/** How long a PVC's disk took to attach to a node. It is a range because the timestamps have whole seconds only. */
export async function attachTime(run: Run, claim: string, node: string | undefined): Promise<TimeEstimate> {
  const { metadata, status } = (await readAttachment(run, claim, node)) ?? {};
  const attachedAt = metadata?.managedFields?.find(({ subresource }) => subresource === 'status')?.time;
  const seconds = (Date.parse(attachedAt ?? '') - Date.parse(metadata?.creationTimestamp ?? '')) / 1000;
  return status?.attached && seconds >= 0 ? { low: Math.max(0, seconds - 1), high: 1.2 * seconds + 0.5 } : NO_TIME;
}
