import type { Volume } from '../../../src/model/objects.ts';
import { pathTo } from '../api.ts';
import type { Context } from '../context.ts';
import { DRIVER } from '../layout.ts';
import { attachmentOf } from './attacher.ts';
import { failureOf } from './driver-error.ts';
import { addFinalizer, hasFinalizer, PROVISIONER_FINALIZER, removeFinalizer } from './finalizers.ts';
import { PROVISIONED_BY } from './new-volume.ts';
import { parametersOf } from './parameters.ts';
import { retryQueue, type Attempt } from './retry-queue.ts';

/**
 * Simulates external-provisioner's deletion: manages its finalizer, and deletes disks of Released PVs with policy
 * Delete.
 */
export function runReclaimer(context: Context): void {
  const { volumes, attachments } = context;
  const settle = retryQueue((name) => settleVolume(context, volumes.get(name)));
  volumes.onChange((volume) => volume && void settle(volume.metadata.name));
  attachments.onChange((now, before) => now ?? void settle(before?.spec.source.persistentVolumeName));
}

async function settleVolume(context: Context, volume: Volume | undefined): Promise<Attempt> {
  if (volume?.metadata.annotations?.[PROVISIONED_BY] !== DRIVER) return;
  const { metadata, spec, status } = volume;
  const finalizer = [context, 'persistentvolumes', volume, PROVISIONER_FINALIZER] as const;
  if (spec.persistentVolumeReclaimPolicy !== 'Delete') return void (await removeFinalizer(...finalizer));
  if (status?.phase === 'Bound' && !metadata.deletionTimestamp) await addFinalizer(...finalizer);
  if (status?.phase !== 'Released') return;
  // The provisioner assumes that the disk is already gone, so deleting a PV without the finalizer leaks its disk.
  if (metadata.deletionTimestamp && !hasFinalizer(volume, PROVISIONER_FINALIZER)) return;

  const node = attachmentOf(context, volume)?.spec.nodeName;
  const refusal = node
    ? `persistentvolume ${metadata.name} is still attached to node ${node}`
    : failureOf(volume, 'deletion')?.message;
  if (refusal) {
    context.event('PersistentVolume', volume, 'Warning', 'VolumeFailedDelete', refusal);
    return { failed: parametersOf(volume) };
  }
  if (await context.disks.destroy(volume))
    context.record(spec.claimRef?.namespace, { type: 'destroyed', volume: metadata.name });
  await context.api.delete(pathTo('persistentvolumes', volume));
  return void (await removeFinalizer(...finalizer));
}
