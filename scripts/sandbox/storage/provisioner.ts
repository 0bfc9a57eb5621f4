import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim, Volume } from '../../../src/model/objects.ts';
import { bytesOf } from '../../../src/model/quantity.ts';
import { classOf, requestOf } from '../../../src/model/replicas.ts';
import { pathOf, pathTo, tolerate } from '../api.ts';
import type { Context } from '../context.ts';
import { keyOf } from '../informer.ts';
import { DRIVER } from '../layout.ts';
import { DriverError, FAIL_CREATION } from './driver-error.ts';
import { snapshotAt } from './location.ts';
import { volumeFor, volumeNameFor } from './new-volume.ts';
import { CLONED_AT, type Parameters } from './parameters.ts';
import { retryQueue, type Attempt } from './retry-queue.ts';
import type { Content, Snapshot } from './snapshots/api.ts';

const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

/** Disks that the provider is making, by their PVC's UID. */
type UnderWay = Map<string | undefined, { claim: Claim; readyAt: number }>;

/** Simulates external-provisioner. A disk that is being created gets its PV even if its PVC is deleted meanwhile. */
export function runProvisioner(context: Context): void {
  const { claims, classes } = context;
  const underWay: UnderWay = new Map();
  const provision = retryQueue(async (uid) => {
    const claim = underWay.get(uid)?.claim ?? claims.all().find(({ metadata }) => metadata.uid === uid);
    return claim && provisionFor(context, claim, underWay);
  });
  const consider = (claim?: Claim): unknown => claim && !claim.spec.volumeName && provision(claim.metadata.uid);
  claims.onChange(consider);
  classes.onChange(() => claims.all().forEach(consider));
}

async function provisionFor(context: Context, claim: Claim, underWay: UnderWay): Promise<Attempt> {
  const { annotations = {}, uid, deletionTimestamp } = claim.metadata;
  const storageClass = context.classes.get(classOf(claim));
  if (claim.spec.volumeName || deletionTimestamp || context.volumes.get(volumeNameFor(claim))) return;
  if (annotations['volume.kubernetes.io/storage-provisioner'] !== DRIVER || !storageClass) return;
  const node = context.nodes.get(annotations[SELECTED_NODE]);
  if (!node && storageClass.volumeBindingMode !== 'Immediate') return;
  const parameters: Parameters = storageClass.parameters ?? {};
  const refuse = (why: string): Attempt => {
    const message = `failed to provision volume with StorageClass "${storageClass.metadata.name}": ${why}`;
    context.event('PersistentVolumeClaim', claim, 'Warning', 'ProvisioningFailed', message);
    return { failed: parameters };
  };
  if (claim.spec.selector) return refuse('claim Selector is not supported');
  try {
    const failure = storageClass.metadata.annotations?.[FAIL_CREATION];
    if (failure) throw DriverError.parse(failure);
    const volume = volumeFor(claim, storageClass, node);
    const source = await sourceOf(context, claim);
    if (parameters.createSeconds) await awaitDisk(context, claim, parameters, underWay);
    // As some drivers do, it leaves the filesystem at the size that it had.
    await context.disks.ensure({
      ...volume,
      spec: { ...volume.spec, capacity: source?.capacity ?? volume.spec.capacity },
    });
    if (source) await context.disks.clone(source, volume);
    if (source && parameters.cloneSeconds) {
      const clonedAt = new Date(Date.now() + Number(parameters.cloneSeconds) * 1000).toISOString();
      volume.metadata.annotations = { ...volume.metadata.annotations, [CLONED_AT]: clonedAt };
    }
    await context.api.create(pathOf('persistentvolumes'), volume).catch(tolerate(409));
    underWay.delete(uid);
    return undefined;
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const retry = refuse(error.message);
    if (error.code !== 'ResourceExhausted' || !node) return retry;
    // There may be room elsewhere, so the scheduler is to choose again. Nothing is tried until it has.
    const unselected = { metadata: { annotations: { [SELECTED_NODE]: null } } };
    return void (await context.api.patch(pathTo('persistentvolumeclaims', claim), unselected).catch(tolerate(404)));
  }
}

/** One call to a slow provider, which goes on with its work after the call has timed out. */
async function awaitDisk(context: Context, claim: Claim, parameters: Parameters, underWay: UnderWay): Promise<void> {
  const { uid } = claim.metadata;
  const { readyAt = Date.now() + Number(parameters.createSeconds) * 1000 } = underWay.get(uid) ?? {};
  underWay.set(uid, { claim, readyAt });
  const message = `External provisioner is provisioning volume for claim "${keyOf(claim)}"`;
  context.event('PersistentVolumeClaim', claim, 'Normal', 'Provisioning', message);
  const [needed, allowed] = [Math.max(0, readyAt - Date.now()), Number(parameters.callSeconds ?? 10) * 1000];
  await sleep(Math.min(needed, allowed));
  if (needed > allowed) throw new DriverError('DeadlineExceeded', 'context deadline exceeded');
}

async function sourceOf({ api, claims, volumes }: Context, claim: Claim): Promise<Volume['spec'] | undefined> {
  const { namespace } = claim.metadata;
  const { kind, name } = claim.spec.dataSource ?? {};
  if (!name) return undefined;
  if (kind !== 'VolumeSnapshot') {
    const volume = volumes.get(claims.get(`${namespace}/${name}`)?.spec.volumeName);
    if (!volume) throw new DriverError('NotFound', `there is no ${kind} ${name} to copy`);
    return volume.spec;
  }
  const { metadata, status } = (await api.find<Snapshot>(pathOf('volumesnapshots', namespace, name))) ?? {};
  if (!status?.readyToUse || metadata?.deletionTimestamp)
    throw new DriverError('NotFound', `snapshot ${name} is not ready, or is gone`);
  if (requestOf(claim) < bytesOf(status.restoreSize))
    throw new DriverError('OutOfRange', `snapshot ${name} is larger than the claim`);
  const content = await api.get<Content>(
    pathOf('volumesnapshotcontents', undefined, status.boundVolumeSnapshotContentName),
  );
  return { ...snapshotAt(content.status?.snapshotHandle ?? ''), capacity: { storage: status.restoreSize ?? '' } };
}
