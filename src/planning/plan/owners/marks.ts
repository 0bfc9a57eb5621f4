/**
 * Annotation on a custom resource or an operator's Deployment that we paused. Its JSON lists the StatefulSets that need
 * the pause, and the value to restore.
 */
export const PAUSED = 'sts-storage/paused';

/**
 * Annotation on a PVC that is temporarily protected from pruning by Argo CD or Flux. Its JSON has the annotations to
 * restore.
 */
export const PRUNE_GUARD = 'sts-storage/prune-guard';

/** Finalizer that keeps a deleted StatefulSet's object until no PVC has an owner reference to it. */
export const REPLACE = 'sts-storage/replace';
