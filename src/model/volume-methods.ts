type MethodName = 'keep' | 'expand' | 'modify' | 'copy' | 'snapshot' | 'rebuild' | 'revert';

/**
 * What the planner, the checks and the output need to know about a volume method. src/engine/volumes implements each.
 */
interface Traits {
  /** Whether the PVC is changed in place, or is bound to another PV. */
  effect: 'none' | 'in-place' | 'replaced';
  /** The new PV is dynamically provisioned. */
  provisions?: true;
  /** The new PV gets the data through a staging PVC, which exists alongside the old PVC. */
  staged?: true;
  /** The new PV is created only after the replica has stopped, and no mover attaches either PV. */
  createdInOutage?: true;
  /** The new volume has the old one's filesystem, whatever its StorageClass says. */
  keepsFilesystem?: true;
  /** The part of the downtime that can't be estimated before it has been measured once. */
  unknownTime?: 'snapshot' | 'refill';
  /** Says that its work was not finished within `--max-downtime`, if that work is not a final copy. */
  unfinished?: string;
  /** The groups of RBAC permissions that the method needs: keys of `PERMISSIONS`. */
  abilities: ('modify' | 'place' | 'swap' | 'copy' | 'snapshot')[];
  /** Completes "3 volumes ...". */
  done: string;
}

export const TRAITS: Record<MethodName, Traits> = {
  keep: { effect: 'none', abilities: [], done: 'left alone' },
  expand: { effect: 'in-place', abilities: [], done: 'grown in place' },
  modify: { effect: 'in-place', abilities: ['modify'], done: 'changed in place' },
  copy: {
    effect: 'replaced',
    provisions: true,
    staged: true,
    abilities: ['place', 'swap', 'copy'],
    done: 'copied and verified',
  },
  snapshot: {
    effect: 'replaced',
    provisions: true,
    staged: true,
    createdInOutage: true,
    keepsFilesystem: true,
    unknownTime: 'snapshot',
    unfinished: 'its snapshot had not been restored',
    abilities: ['place', 'swap', 'snapshot'],
    done: 'moved by snapshot',
  },
  rebuild: {
    effect: 'replaced',
    provisions: true,
    unknownTime: 'refill',
    abilities: ['place', 'swap'],
    done: 'started empty',
  },
  revert: { effect: 'replaced', abilities: ['place', 'swap'], done: 'put back' },
};
