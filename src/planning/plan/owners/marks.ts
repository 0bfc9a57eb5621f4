/** Annotation on an operator's resource or Deployment that we paused: JSON, with who holds it and what to put back. */
export const PAUSED = 'sts-storage/paused';

/** Annotation on a claim that is guarded against pruning for a moment: JSON, with the annotations to put back. */
export const PRUNE_GUARD = 'sts-storage/prune-guard';

/** Finalizer that keeps a deleted StatefulSet's object until no claim names it as its owner. */
export const REPLACE = 'sts-storage/replace';
