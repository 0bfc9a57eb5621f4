import type { Lease } from '../model/objects.ts';

/** A holder that hasn't renewed its Lease for this long is considered dead. */
export const LEASE_SECONDS = 15;

export const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

export const secondsSinceRenewal = (lease: Lease, now: number | Date): number =>
  (Number(now) - Date.parse(lease.spec.renewTime ?? '')) / 1000;

/** Who holds the lock, judged by our own clock. This is only for display: taking the lock doesn't rely on clocks. */
export const holderOf = (lease: Lease | undefined, now: number | Date): string | undefined =>
  lease && secondsSinceRenewal(lease, now) < LEASE_SECONDS ? lease.spec.holderIdentity : undefined;
