import type { Claim, ClusterEvent } from './objects.ts';
import { bytesOf } from './quantity.ts';
import { capacityOf, requestOf } from './replicas.ts';

export interface Expansion {
  /**
   * - `requested`: no resizer has picked it up yet.
   * - `controller`: the provider is growing the disk.
   * - `needs-detach`: the provider grows it only while it is detached.
   * - `exhausted`: the provider has no quota or space for it. The resizer keeps asking for this size, even if lowered.
   * - `node`: the disk has grown, and the filesystem has not.
   * - `rejected`: the provider or the node refused permanently.
   */
  state: 'done' | 'requested' | 'controller' | 'needs-detach' | 'exhausted' | 'node' | 'rejected';
  message?: string;
}

// gRPC codes that the resizer treats as final, for clusters that report only events.
const FINAL = /code = (OutOfRange|InvalidArgument|NotFound|Unimplemented)/;
const IN_USE = [
  /FailedPrecondition|in-use|only (grow|expand)\w* offline/i,
  // Cinder and Azure Disk answer with the code Internal.
  /online resize is not available/i,
  /only supported on Unattached disk/i,
];
const EXHAUSTED = /code = ResourceExhausted/;

export const SMALLER_SIZE_NOTE =
  "Requesting a smaller size doesn't help: the CSI resizer keeps retrying the size that it started with.";

export const timeOf = (event: ClusterEvent): number =>
  Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? '') || 0;

/** Reads both the statuses of Kubernetes 1.32 and later, and the conditions and events that came before. */
export function expansionOf(claim: Claim, events: ClusterEvent[] = []): Expansion {
  if (claim.status?.phase !== 'Bound' || capacityOf(claim) >= requestOf(claim)) return { state: 'done' };

  const conditions = (claim.status.conditions ?? []).filter(({ status }) => status === 'True');
  const condition = (type: string): (typeof conditions)[number] | undefined =>
    conditions.find((each) => each.type === type);
  const status = claim.status.allocatedResourceStatuses?.storage ?? '';
  const own = events.filter(({ involvedObject }) => involvedObject.uid === claim.metadata.uid);
  const [failure] = own.filter(({ reason }) => reason === 'VolumeResizeFailed').sort((a, b) => timeOf(b) - timeOf(a));
  const error = condition(status.startsWith('Node') ? 'NodeResizeError' : 'ControllerResizeError');

  if (/(Infeasible|Failed)$/.test(status)) {
    // The rejected size may be a larger one that the PVC no longer requests.
    const refused = bytesOf(claim.status.allocatedResources?.storage) || requestOf(claim);
    return refused === requestOf(claim)
      ? { state: 'rejected', message: (error ?? failure)?.message }
      : { state: 'requested' };
  }
  if (status.startsWith('Node') || (!status && condition('FileSystemResizePending'))) {
    return { state: 'node', message: condition('NodeResizeError')?.message };
  }
  // A temporary error is reported only as an Event, so the condition may still show an earlier error.
  const isEventLater = failure && timeOf(failure) >= (Date.parse(error?.lastTransitionTime ?? '') || 0);
  const message = (isEventLater ? failure : error)?.message;
  if (message && EXHAUSTED.test(message)) return { state: 'exhausted', message };
  if (message && IN_USE.some((pattern) => pattern.test(message))) return { state: 'needs-detach', message };
  if (message && !status && FINAL.test(message)) return { state: 'rejected', message };
  const pickedUp = status || message || condition('Resizing') || own.some(({ reason }) => reason === 'Resizing');
  return pickedUp ? { state: 'controller', message } : { state: 'requested' };
}
