import { setTimeout as sleep } from 'node:timers/promises';
import type { VolumeAttachment, Volume } from '../../../src/model/objects.ts';
import { pathTo, tolerate } from '../api.ts';
import type { Context } from '../context.ts';
import { DRIVER } from '../layout.ts';
import { workQueue } from '../work-queue.ts';
import { DriverError } from './driver-error.ts';
import { addFinalizer, ATTACHER_FINALIZER, removeFinalizer } from './finalizers.ts';
import { CLONED_AT, parametersOf } from './parameters.ts';
import { retryQueue, type Attempt } from './retry-queue.ts';

export const attachmentOf = ({ attachments }: Context, volume: Volume): VolumeAttachment | undefined =>
  attachments.all().find(({ spec }) => spec.source.persistentVolumeName === volume.metadata.name);

/** Simulates external-attacher. The real attach/detach controller decides what goes where. */
export function runAttacher(context: Context): void {
  const settle = retryQueue((name) => settleAttachment(context, context.attachments.get(name)));
  context.attachments.onChange((now) => {
    // Its own report of an error doesn't end its back-off.
    const isBackingOff = now?.status?.attachError && !now.metadata.deletionTimestamp;
    if (now?.spec.attacher === DRIVER && !isBackingOff) void settle(now.metadata.name);
  });

  const letGo = workQueue(async (name) => {
    const volume = context.volumes.get(name);
    if (!volume?.metadata.deletionTimestamp || attachmentOf(context, volume)) return;
    await removeFinalizer(context, 'persistentvolumes', volume, ATTACHER_FINALIZER);
  });
  context.volumes.onChange((volume) => volume && void letGo(volume.metadata.name));
  context.attachments.onChange((now, before) => now ?? void letGo(before?.spec.source.persistentVolumeName));
}

async function settleAttachment(context: Context, attachment: VolumeAttachment | undefined): Promise<Attempt> {
  if (!attachment) return undefined;
  const { metadata, spec, status } = attachment;
  const volume = context.volumes.get(spec.source.persistentVolumeName);
  const answer = async (result: object): Promise<undefined> =>
    void (await context.api
      .patch(`${pathTo('volumeattachments', attachment)}/status`, { status: result })
      .catch(tolerate(404)));
  async function refuse(message: string): Promise<Attempt> {
    await answer({ attached: false, attachError: { message } });
    return { failed: parametersOf(volume) };
  }
  const { attachSeconds = process.env.STS_SANDBOX_ATTACH_SECONDS } = parametersOf(volume);
  const { detachSeconds = process.env.STS_SANDBOX_DETACH_SECONDS } = parametersOf(volume);

  if (metadata.deletionTimestamp) {
    await sleep(Number(detachSeconds ?? 0) * 1000);
    return void (await removeFinalizer(context, 'volumeattachments', attachment, ATTACHER_FINALIZER));
  }
  if (status?.attached) return undefined;
  if (!volume) throw new Error(`${spec.source.persistentVolumeName} is not known yet`);
  if (volume.metadata.deletionTimestamp)
    return refuse(`PersistentVolume "${volume.metadata.name}" is marked for deletion`);
  await addFinalizer(context, 'persistentvolumes', volume, ATTACHER_FINALIZER);
  // This update triggers another sync of the VolumeAttachment.
  if (!metadata.finalizers)
    return void (await addFinalizer(context, 'volumeattachments', attachment, ATTACHER_FINALIZER));

  const place = volume.spec.nodeAffinity?.required?.nodeSelectorTerms[0]?.matchExpressions?.[0];
  const labels = context.nodes.get(spec.nodeName)?.metadata.labels ?? {};
  if (place?.values && !place.values.includes(labels[place.key] ?? '')) {
    return refuse(new DriverError('InvalidArgument', `the disk is in ${place.values.join(', ')}`).message);
  }
  if (Date.parse(volume.metadata.annotations?.[CLONED_AT] ?? '') > Date.now()) {
    const text = `volume ${volume.metadata.name} is not ready for workloads: its data is still being cloned`;
    return refuse(new DriverError('Aborted', text).message);
  }
  await sleep(Number(attachSeconds ?? 0) * 1000);
  return answer({ attached: true, attachError: null });
}
