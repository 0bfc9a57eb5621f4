import type { Claim, Volume } from '../../../src/model/objects.ts';
import { pathOf, pathTo, tolerate } from '../api.ts';
import type { Context } from '../context.ts';
import { keyOf } from '../informer.ts';
import { DRIVER } from '../layout.ts';
import { workQueue } from '../work-queue.ts';
import { isAttached } from './attacher.ts';
import { PROVISIONED_BY, volumeFor } from './new-volume.ts';
import { DriverError } from './parameters.ts';

const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

/** Plays external-provisioner: makes disks for claims, and destroys those that are released with policy Delete. */
export function runProvisioner(context: Context): void {
  const { claims, volumes, attachments, classes } = context;
  const provision = workQueue((key) => provisionFor(context, claims.get(key)));
  const reclaim = workQueue((name) => reclaimIfReleased(context, volumes.get(name)));
  claims.onChange((claim) => claim && void provision(keyOf(claim)));
  classes.onChange(() => claims.all().forEach((claim) => void provision(keyOf(claim))));
  volumes.onChange((volume) => volume && void reclaim(volume.metadata.name));
  attachments.onChange((now, before) => now ?? void reclaim(before?.spec.source.persistentVolumeName));
}

async function provisionFor(context: Context, claim: Claim | undefined): Promise<void> {
  if (!claim || claim.spec.volumeName || claim.metadata.deletionTimestamp) return;
  const { annotations = {}, uid } = claim.metadata;
  const storageClass = context.classes.get(claim.spec.storageClassName);
  if (annotations['volume.kubernetes.io/storage-provisioner'] !== DRIVER || !storageClass) return;
  const node = context.nodes.get(annotations[SELECTED_NODE]);
  if (context.volumes.get(`pvc-${uid}`) || (!node && storageClass.volumeBindingMode !== 'Immediate')) return;
  const refuse = (why: string): void => {
    const message = `failed to provision volume with StorageClass "${storageClass.metadata.name}": ${why}`;
    context.event('PersistentVolumeClaim', claim, 'Warning', 'ProvisioningFailed', message);
  };
  if (claim.spec.selector) return refuse('claim Selector is not supported');
  try {
    const volume = volumeFor(claim, storageClass, node);
    const source = sourceOf(context, claim);
    await context.disks.ensure(volume);
    if (source) await context.disks.clone(source, volume);
    await context.api.create(pathOf('persistentvolumes'), volume).catch(tolerate(409));
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    refuse(error.message);
  }
}

function sourceOf({ claims, volumes }: Context, { spec: { dataSource }, metadata }: Claim): Volume | undefined {
  if (!dataSource) return undefined;
  const source = dataSource.kind === 'PersistentVolumeClaim' && claims.get(`${metadata.namespace}/${dataSource.name}`);
  const volume = source && volumes.get(source.spec.volumeName);
  if (!volume) throw new DriverError('NotFound', `there is no ${dataSource.kind} ${dataSource.name} to copy`);
  return volume;
}

async function reclaimIfReleased(context: Context, volume: Volume | undefined): Promise<void> {
  if (volume?.metadata.annotations?.[PROVISIONED_BY] !== DRIVER || volume.status?.phase !== 'Released') return;
  if (volume.spec.persistentVolumeReclaimPolicy !== 'Delete' || isAttached(context, volume)) return;
  if (volume.metadata.deletionTimestamp) return;
  context.record(volume.spec.claimRef?.namespace, { type: 'destroyed', volume: volume.metadata.name });
  await context.disks.destroy(volume);
  await context.api.delete(pathTo('persistentvolumes', volume));
}
