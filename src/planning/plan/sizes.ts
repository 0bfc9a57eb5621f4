import { expansionOf } from '../../model/expansion.ts';
import type { SizeGoal, Goal } from '../../model/goal.ts';
import type { Claim, ClaimTemplate } from '../../model/objects.ts';
import { requestedSizeOf, type Plan } from '../../model/plan.ts';
import { bytesOf, toQuantity } from '../../model/quantity.ts';
import { capacityOf, requestOf } from '../../model/replicas.ts';

const MEBIBYTE = 1024n * 1024n;

export const largest = (sizes: bigint[]): bigint => sizes.reduce((most, size) => (size > most ? size : most), 0n);

/** The disk's real size. A provider may round a request up, and an expansion that it hasn't done yet doesn't count. */
export function diskSizeOf(claim: Claim): bigint {
  return expansionOf(claim).state === 'node' ? requestOf(claim) : capacityOf(claim) || requestOf(claim);
}

/** A relative size counts from the largest PVC, or from the volumeClaimTemplate if there is no PVC yet. */
export function resolveSize(size: SizeGoal, claims: Claim[], templates: ClaimTemplate[]): string {
  if ('to' in size) return size.to;
  const base = largest(claims.length > 0 ? claims.map(diskSizeOf) : templates.map(requestOf));
  if ('by' in size) return toQuantity(base + bytesOf(size.by));
  const grown = base + (base * BigInt(Math.round(size.byPercent * 100))) / 10_000n;
  return toQuantity(((grown + MEBIBYTE - 1n) / MEBIBYTE) * MEBIBYTE);
}

/** The goal with the sizes that a plan worked out, so that planning it again doesn't add a relative size twice. */
export function withPlannedSizes(goal: Goal, plan: Plan): Goal {
  const volumes = goal.volumes?.map((volume) => {
    const size = volume.size && !('to' in volume.size) && requestedSizeOf(plan, volume.name ?? '');
    return size ? { ...volume, size: { to: size } } : volume;
  });
  return { ...goal, volumes };
}
