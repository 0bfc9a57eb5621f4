import type { Claim, Volume } from '../../../src/model/objects.ts';
import { bytesOf } from '../../../src/model/quantity.ts';
import { pathOf } from '../api.ts';
import type { Context } from '../context.ts';
import { keyOf } from '../informer.ts';
import { DRIVER } from '../layout.ts';
import { awaitsNode, report, RESIZE_CONDITIONS, resizeStatus } from './claim-status.ts';
import { DriverError } from './driver-error.ts';
import { parametersOf, statusFormatOf } from './parameters.ts';
import { growDisk } from './provider-growth.ts';
import { LONGEST_PAUSE_SECONDS, retryQueue, type Attempt } from './retry-queue.ts';

const RESIZER = 'volume.kubernetes.io/storage-resizer';
const NO_NODE_STEP = 'volume.kubernetes.io/node-expansion-not-required';
const INFEASIBLE = ['InvalidArgument', 'OutOfRange', 'NotFound'];
const RESTART_A_POD = 'Waiting for user to (re-)start a pod to finish file system resize of volume on node.';

/** The driver's last refusal of each PVC, by UID. */
type Refusals = Map<string | undefined, { error: DriverError; at: number }>;

const requestOf = (claim: Claim | undefined): string | undefined => claim?.spec.resources?.requests?.storage;
const statusOf = (claim: Claim | undefined): string | undefined => claim?.status?.allocatedResourceStatuses?.storage;
const wantsMore = (claim: Claim): boolean =>
  claim.status?.phase === 'Bound' && bytesOf(requestOf(claim)) > bytesOf(claim.status.capacity?.storage);

/** Only a change in one of these cuts a back-off short. */
const watchedOf = (claim: Claim | undefined): string =>
  [requestOf(claim), claim?.status?.capacity?.storage, statusOf(claim), claim?.metadata.annotations?.[RESIZER]].join();

/** Simulates external-resizer. */
export function runResizer(context: Context): void {
  const refusals: Refusals = new Map();
  const resize = retryQueue(async (key) => {
    const [namespace, name] = key.split('/');
    const claim = await context.api.find<Claim>(pathOf('persistentvolumeclaims', namespace, name));
    if (!claim || !wantsMore(claim)) return undefined;
    const volume = await context.api.find<Volume>(pathOf('persistentvolumes', undefined, claim.spec.volumeName));
    if (volume?.spec.csi?.driver !== DRIVER || parametersOf(volume).expansion === 'none') return undefined;
    return expand(context, claim, volume, refusals);
  });
  context.claims.onChange((now, before) => {
    if (now && wantsMore(now) && watchedOf(now) !== watchedOf(before)) void resize(keyOf(now));
  });
}

async function expand(context: Context, claim: Claim, volume: Volume, refusals: Refusals): Promise<Attempt> {
  const { uid } = claim.metadata;
  const last = refusals.get(uid);
  const retry = { failed: parametersOf(volume) };
  const tell = (type: 'Normal' | 'Warning', reason: string, message: string): void =>
    context.event('PersistentVolumeClaim', claim, type, reason, message);
  const isNew = statusFormatOf(volume, context.kubernetes) === 'new';
  // The node finishes one expansion before the next begins.
  if (awaitsNode(claim) && (isNew || bytesOf(volume.spec.capacity?.storage) >= bytesOf(requestOf(claim)))) return;

  // While an earlier call may still take effect, keep its size, whatever the PVC requests now.
  const allocated = claim.status?.allocatedResources?.storage;
  const size = statusOf(claim) === 'ControllerResizeInProgress' && !last?.error.isFinal ? allocated : requestOf(claim);
  const isRetry = isNew && bytesOf(allocated) === bytesOf(size);
  const rests = Date.now() < (last?.at ?? 0) + LONGEST_PAUSE_SECONDS * 1000;
  if (isRetry && rests && statusOf(claim) === 'ControllerResizeInfeasible') return retry;

  const begun = { ...resizeStatus('ControllerResizeInProgress'), allocatedResources: { storage: size } };
  claim = await report(context, claim, {
    set: { Resizing: undefined },
    ...(!isRetry && { clear: RESIZE_CONDITIONS }),
    ...(!isRetry && isNew && { fields: begun, annotations: { [NO_NODE_STEP]: null } }),
  });
  if (last?.error.code === 'FailedPrecondition' && isUsedByPod(context, claim)) {
    const cause = `CSI driver ${DRIVER} only supports offline expansion and volume is currently in-use`;
    tell('Warning', 'VolumeResizeFailed', `Unable to expand ${keyOf(claim)} because ${cause}`);
    return retry;
  }
  const { name } = volume.metadata;
  tell('Normal', 'Resizing', `External resizer is resizing volume ${name}`);
  try {
    const grown = await growDisk(context, volume, size);
    refusals.delete(uid);
    return void (await reportGrown(context, claim, grown));
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    refusals.set(uid, { error, at: Date.now() });
    if (isNew && error.isFinal) await reportRefusal(context, claim, error);
    tell('Warning', 'VolumeResizeFailed', `resize volume "${name}" by resizer "${DRIVER}" failed: ${error.message}`);
    return retry;
  }
}

/** The status is written even if the PVC has changed since it was read. */
function reportRefusal(context: Context, claim: Claim, { code, message }: DriverError): Promise<Claim> {
  return report(
    context,
    { ...claim, metadata: { ...claim.metadata, resourceVersion: undefined } },
    {
      set: { ControllerResizeError: `failed to expand pvc with ${message}` },
      fields: INFEASIBLE.includes(code) ? resizeStatus('ControllerResizeInfeasible') : {},
    },
  );
}

async function reportGrown(context: Context, claim: Claim, volume: Volume): Promise<void> {
  const isNew = statusFormatOf(volume, context.kubernetes) === 'new';
  const tell = (reason: string, message: string): void =>
    context.event('PersistentVolumeClaim', claim, 'Normal', reason, message);
  if (parametersOf(volume).nodeExpansion === 'none') {
    await context.disks.grow(volume);
    await report(context, claim, {
      clear: RESIZE_CONDITIONS,
      fields: { capacity: volume.spec.capacity, allocatedResourceStatuses: null },
      ...(isNew && { annotations: { [NO_NODE_STEP]: 'true' } }),
    });
    return tell('VolumeResizeSuccessful', 'Resize volume succeeded');
  }
  // In the new format, an earlier error stays until the kubelet has finished.
  await report(context, claim, {
    set: { FileSystemResizePending: RESTART_A_POD },
    ...(isNew ? { fields: resizeStatus('NodeResizePending') } : { clear: RESIZE_CONDITIONS }),
  });
  tell('FileSystemResizeRequired', 'Require file system resize of volume on node');
}

function isUsedByPod({ pods }: Context, { metadata }: Claim): boolean {
  return pods
    .all()
    .filter((pod) => pod.metadata.namespace === metadata.namespace)
    .filter((pod) => pod.status?.phase !== 'Succeeded' && pod.status?.phase !== 'Failed')
    .some((pod) => pod.spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === metadata.name));
}
