// A watchdog's pod runs in its own namespace. It shows that it is alive by renewing a Lease in the StatefulSet's
// namespace.

import { MANAGED_BY, MANAGED_BY_SELECTOR, ROLE_LABEL, SET_LABEL } from '../model/marks.ts';
import type { Lease, Metadata } from '../model/objects.ts';
import { storedName } from '../model/workload.ts';
import { LEASE_SECONDS, secondsSinceRenewal } from './lease.ts';

/** Selects the Leases of watchdogs. */
export const WATCHDOG_SELECTOR = `${MANAGED_BY_SELECTOR},${ROLE_LABEL}=watchdog`;

/** What a watchdog calls itself when it holds the StatefulSet's lock. */
export const WATCHDOG_HOLDER = 'The watchdog';

export const watchdogLeaseMetadata = (set: { namespace: string; name: string }, id: string): Metadata => ({
  namespace: set.namespace,
  name: `sts-storage.${id}`,
  labels: { ...MANAGED_BY, [SET_LABEL]: storedName(set.name), [ROLE_LABEL]: 'watchdog' },
});

/** Whether one of these Leases shows a running watchdog, which brings a held replica of the StatefulSet back. */
export const hasLiveWatchdog = (
  leases: Lease[],
  set: { namespace?: string; name: string },
  now: number | Date,
): boolean =>
  leases.some((lease) => {
    const { namespace, labels = {} } = lease.metadata;
    const isOurs =
      namespace === set.namespace && labels[ROLE_LABEL] === 'watchdog' && labels[SET_LABEL] === storedName(set.name);
    return isOurs && secondsSinceRenewal(lease, now) < LEASE_SECONDS;
  });
