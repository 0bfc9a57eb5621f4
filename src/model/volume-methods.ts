type MethodName = 'keep' | 'expand' | 'modify' | 'copy' | 'snapshot' | 'rebuild' | 'revert';

/** What planning, checking and showing need to know of a volume method. src/engine/volumes has what each does. */
interface Traits {
  /** The claim is changed as it stands, or gets another volume. */
  effect: 'none' | 'in-place' | 'replaced';
  /** Its volume is made by the provisioner. */
  provisions?: true;
  /** That volume gets the data under a staging claim, which stands beside the old one. */
  staged?: true;
  /** That volume is created only after the replica has stopped, and no mover attaches either volume. */
  createdInOutage?: true;
  /** The new volume has the old one's filesystem, whatever its StorageClass says. */
  keepsFilesystem?: true;
  /** The part of the downtime that can't be estimated before it has been measured once. */
  unknownTime?: 'snapshot' | 'refill';
  /** Says that its work was not finished within `--max-downtime`, if that work is not a final copy. */
  unfinished?: string;
  /** The groups of `PERMISSIONS` that it needs. */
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
