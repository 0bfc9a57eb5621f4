import type { Claim } from './objects.ts';

/** A change of attributes class that the resizer has not finished with. */
export interface Modification {
  /**
   * - `pending`: the class that the claim names doesn't exist.
   * - `changing`: the resizer is at it, or tries again after an error.
   * - `withdrawn`: the same, for a class that the claim no longer names. Nothing stops it.
   * - `infeasible`: the driver refuses the class that the claim names.
   */
  state: 'pending' | 'changing' | 'withdrawn' | 'infeasible';
  target: string;
  message?: string;
}

export const appliedClassOf = ({ status }: Claim): string | undefined =>
  status?.currentVolumeAttributesClassName || undefined;

/** The resizer leaves the status of its last try for good, so one that the claim no longer asks about is ignored. */
export function modificationOf(claim: Claim): Modification | undefined {
  const wanted = claim.spec.volumeAttributesClassName || undefined;
  const { status, targetVolumeAttributesClassName: target } = claim.status?.modifyVolumeStatus ?? {};
  const message = claim.status?.conditions?.find(({ type }) => type === 'ModifyVolumeError')?.message;
  if (status === 'InProgress' && target)
    return { state: target === wanted ? 'changing' : 'withdrawn', target, message };
  if (!wanted) return undefined;
  // It names no target with this status, or an earlier one.
  if (status === 'Pending' && wanted !== appliedClassOf(claim)) return { state: 'pending', target: wanted };
  return status === 'Infeasible' && target === wanted ? { state: 'infeasible', target, message } : undefined;
}

/** The class that the disk has, or that it will get if nothing more is done. */
export function eventualClassOf(claim: Claim): string | undefined {
  const change = modificationOf(claim);
  if (change?.state === 'withdrawn') return change.target;
  return claim.spec.volumeAttributesClassName || appliedClassOf(claim);
}
