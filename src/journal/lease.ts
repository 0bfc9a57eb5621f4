import type { Lease } from '../model/objects.ts';

/** A holder that hasn't renewed for this long is taken for dead. */
export const LEASE_SECONDS = 15;

export const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

export const secondsSinceRenewal = (lease: Lease, now: number | Date): number =>
  (Number(now) - Date.parse(lease.spec.renewTime ?? '')) / 1000;

/** Who holds the lock, going by our own clock. Good enough to show; the lock itself compares no clocks. */
export const holderOf = (lease: Lease | undefined, now: number | Date): string | undefined =>
  lease && secondsSinceRenewal(lease, now) < LEASE_SECONDS ? lease.spec.holderIdentity : undefined;
