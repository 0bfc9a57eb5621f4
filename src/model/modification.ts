import type { Claim } from './objects.ts';

/** A change of VolumeAttributesClass that the CSI resizer has not finished. */
export interface Modification {
  /**
   * - `pending`: the VolumeAttributesClass that the PVC names doesn't exist.
   * - `changing`: the resizer is working on it, or is retrying after an error.
   * - `withdrawn`: the same, for one that the PVC no longer names. The change can't be canceled.
   * - `infeasible`: the driver rejects the VolumeAttributesClass that the PVC names.
   */
  state: 'pending' | 'changing' | 'withdrawn' | 'infeasible';
  target: string;
  message?: string;
}

export const appliedClassOf = ({ status }: Claim): string | undefined =>
  status?.currentVolumeAttributesClassName || undefined;

/**
 * The resizer never clears the status of its last attempt, so a status for a class that is no longer requested is
 * ignored.
 */
export function modificationOf(claim: Claim): Modification | undefined {
  const wanted = claim.spec.volumeAttributesClassName || undefined;
  const { status, targetVolumeAttributesClassName: target } = claim.status?.modifyVolumeStatus ?? {};
  const message = claim.status?.conditions?.find(({ type }) => type === 'ModifyVolumeError')?.message;
  if (status === 'InProgress' && target)
    return { state: target === wanted ? 'changing' : 'withdrawn', target, message };
  if (!wanted) return undefined;
  // With the status Pending, the target is empty or left over from an earlier change.
  if (status === 'Pending' && wanted !== appliedClassOf(claim)) return { state: 'pending', target: wanted };
  return status === 'Infeasible' && target === wanted ? { state: 'infeasible', target, message } : undefined;
}

/** The VolumeAttributesClass that the disk has, or that it will get if nothing more is done. */
export function eventualClassOf(claim: Claim): string | undefined {
  const change = modificationOf(claim);
  if (change?.state === 'withdrawn') return change.target;
  return claim.spec.volumeAttributesClassName || appliedClassOf(claim);
}
