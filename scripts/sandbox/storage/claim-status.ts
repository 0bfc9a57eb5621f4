import type { Claim } from '../../../src/model/objects.ts';
import { pathTo } from '../api.ts';
import type { Context } from '../context.ts';

export const RESIZE_CONDITIONS = ['Resizing', 'FileSystemResizePending', 'ControllerResizeError', 'NodeResizeError'];
/** The resizer renews these timestamps at each retry, so they don't show how long it has been trying. */
const RESTAMPED = ['Resizing', 'ControllerResizeError'];

export interface Report {
  /** Types of conditions to take away. */
  clear?: string[];
  /** Conditions to set, as type and message. */
  set?: Record<string, string | undefined>;
  /** A merge patch for the rest of the status. */
  fields?: object;
  annotations?: Record<string, string | null>;
}

/** Fails with a conflict if the PVC has changed since it was read. */
export function report({ api }: Context, claim: Claim, change: Report): Promise<Claim> {
  const { clear = [], set = {}, fields, annotations } = change;
  const former = claim.status?.conditions ?? [];
  const conditions = [
    ...former.filter(({ type }) => !clear.includes(type) && !(type in set)),
    ...Object.entries(set).map(([type, message]) => {
      const lastTransitionTime = former.find(
        (each) => each.type === type && !RESTAMPED.includes(type),
      )?.lastTransitionTime;
      return { type, status: 'True', message, lastTransitionTime: lastTransitionTime ?? new Date().toISOString() };
    }),
  ];
  return api.patch(`${pathTo('persistentvolumeclaims', claim)}/status`, {
    metadata: { resourceVersion: claim.metadata.resourceVersion, annotations },
    status: { conditions, ...fields },
  });
}

export const resizeStatus = (storage: string): object => ({ allocatedResourceStatuses: { storage } });

export const awaitsNode = (claim: Claim): boolean =>
  claim.status?.conditions?.some(({ type }) => type === 'FileSystemResizePending') ?? false;
