import type { Volume } from '../../../src/model/objects.ts';
import { bytesOf, toQuantity } from '../../../src/model/quantity.ts';
import { pathTo } from '../api.ts';
import type { Context } from '../context.ts';
import { attachmentOf } from './attacher.ts';
import { DriverError, failureOf } from './driver-error.ts';
import { diskSize, MODIFIED_AT, parametersOf } from './parameters.ts';

const ATTACHED = 'FailedPrecondition: the disk is attached and can only grow offline';

/** The provider's side of an expansion. Resolves to the grown volume, or throws the driver's refusal. */
export async function growDisk(context: Context, volume: Volume, request: string | undefined): Promise<Volume> {
  const parameters = parametersOf(volume);
  const size = diskSize(request, parameters);
  if (size <= bytesOf(volume.spec.capacity?.storage)) return volume;
  if (parameters.expansion === 'offline' && attachmentOf(context, volume)) {
    throw DriverError.parse(parameters.attachedError ?? ATTACHED);
  }
  const failure = failureOf(volume, 'growth');
  if (failure) throw failure;
  const cooldown = Number(parameters.cooldownSeconds ?? 0);
  if (Date.now() < Date.parse(volume.metadata.annotations?.[MODIFIED_AT] ?? '') + cooldown * 1000) {
    const wait = cooldown >= 3600 ? `${cooldown / 3600} hours` : `${cooldown} seconds`;
    throw new DriverError('Internal', `VolumeModificationRateExceeded: wait at least ${wait} between modifications`);
  }
  return context.api.patch(pathTo('persistentvolumes', volume), {
    metadata: cooldown ? { annotations: { [MODIFIED_AT]: new Date().toISOString() } } : {},
    spec: { capacity: { storage: toQuantity(size) } },
  });
}
