import type { KubeObject, Labels } from './objects.ts';

// The labels, annotations and finalizers that several parts share. docs/safety.md lists all that we store in a
// cluster, and later releases must keep reading them.

export const MANAGED_BY: Labels = { 'app.kubernetes.io/managed-by': 'sts-storage' };
export const MANAGED_BY_SELECTOR = 'app.kubernetes.io/managed-by=sts-storage';
export const FIELD_MANAGER = 'sts-storage';
export const JOURNAL_PREFIX = 'sts-storage-';

/** Finalizer that keeps a stopped pod's object, so that the controller can't replace it yet. */
export const HOLD = 'sts-storage/hold';
/** Annotation on a held pod that tells people why it is held, and which command to run. */
export const HOLD_NOTE = 'sts-storage/held';

/** The role of the pod that keeps a held Deployment's new pods from being scheduled. */
export const BLOCKING_ROLE = 'hold';

/** Label on temporary objects and the journal: the workload's `storedName`. */
export const SET_LABEL = 'sts-storage/statefulset';
/** Label on temporary objects and the journal: `journal`, `staging`, `source`, `receiver`, ... */
export const ROLE_LABEL = 'sts-storage/role';
/** Label on temporary objects: the operation's id. */
export const OPERATION_LABEL = 'sts-storage/operation';
/** Label on a runner's objects, and on its progress reports: the run's id. */
export const RUN_LABEL = 'sts-storage/run';
/** Annotation on a runner's ClusterRole: a JSON list of its StatefulSets, each `namespace/name`. */
export const RUN_SETS = 'sts-storage/statefulsets';
export const RUN_NAMESPACE = 'sts-storage/runner-namespace';
/** Annotation on a journal: an HMAC that proves that the runner wrote it last. It needs the runner's key to verify. */
export const SEAL = 'sts-storage/seal';
/** Annotation on the lock's Lease: the user who has asked its holder to stop. */
export const STOP = 'sts-storage/stop';

/**
 * Annotation on a PV that we have worked on: `namespace/statefulset`. We check it because anyone can edit the journal.
 */
export const OWNER = 'sts-storage/owner';
/** Label on an old PV that its replica no longer uses, and that `cleanup` may delete. Its value is the namespace. */
export const KEPT_LABEL = 'sts-storage/kept';
/** Annotations on a kept PV: the PVC that it was bound to, and until when. */
export const KEPT_CLAIM = 'sts-storage/claim';
export const KEPT_AT = 'sts-storage/kept-at';
/** Annotation on a kept PV: `NAME/UID` of the PV that replaced it, or `LEFTOVER`. */
export const SUCCESSOR = 'sts-storage/successor';
/** Value of `SUCCESSOR`: the user has agreed to delete this scaled-down replica's data. */
export const LEFTOVER = 'leftover';
/**
 * Annotation on a PV that was bound to a staging PVC, but may hold someone else's data: when we decided not to touch
 * it.
 */
export const SPARED = 'sts-storage/spared';
/**
 * Label on a statically provisioned PV that holds none of our data, and is to become Available again. Its value is the
 * reclaim policy from before we set `Retain`.
 */
export const RETURNING = 'sts-storage/returning';
/** Annotation on a kept VolumeSnapshot: `NAME/UID` of its source PV. It also has `KEPT_LABEL` and `KEPT_CLAIM`. */
export const TAKEN_OF = 'sts-storage/taken-of';
/** Annotation on a PV that we set to Retain: its previous reclaim policy. */
export const FORMER_POLICY = 'sts-storage/former-policy';

/** Annotation on a node that we cordoned: a JSON list of holders, each `namespace/statefulset` or `evacuate`. */
export const CORDONED_BY = 'sts-storage/cordoned-by';
export const EVACUATE_HOLDER = 'evacuate';
/**
 * Annotation on a node that we protect from autoscalers: JSON, with who needs that, and the annotations that we added.
 */
export const GUARDED_BY = 'sts-storage/guarded-by';

/** Annotation on a StatefulSet that `--pin` has put on OnDelete: JSON, with its former strategy and placement. */
export const PINNED = 'sts-storage/pinned';
/** Annotation on a StatefulSet that is on OnDelete while `apply` restarts its pods: JSON, with its former strategy. */
export const FORMER_STRATEGY = 'sts-storage/former-strategy';

/** Annotation set by a process that takes over a lock. A writer with a lower number has lost the lock. */
export const EPOCH = 'sts-storage/epoch';
/** Annotation whose change makes a controller or the kubelet look at an object now. Removed afterwards. */
export const NUDGE = 'sts-storage/nudge';

export const setKey = (namespace: string, name: string): string => `${namespace}/${name}`;

export const isMarkedFor = (object: KubeObject, namespace: string, name: string): boolean =>
  object.metadata.annotations?.[OWNER] === setKey(namespace, name);

export const hasUnfinishedPin = (set: KubeObject): boolean => set.metadata.annotations?.[PINNED] !== undefined;

export const hasUnfinishedRestarts = (set: KubeObject): boolean =>
  set.metadata.annotations?.[FORMER_STRATEGY] !== undefined;

/** Whether this PVC was kept when its volumeClaimTemplate was removed from the StatefulSet. */
export const isOfRemovedTemplate = (claim: KubeObject, { metadata: { namespace = '', name } }: KubeObject): boolean =>
  claim.metadata.labels?.[KEPT_LABEL] === namespace && isMarkedFor(claim, namespace, name);

export const isTemporary = (object: KubeObject): boolean =>
  object.metadata.labels?.['app.kubernetes.io/managed-by'] === 'sts-storage' &&
  object.metadata.labels[OPERATION_LABEL] !== undefined;

export const GUARD_KEYS = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];

export interface Guard {
  holders: string[];
  /** The annotations that we added. Those that were there before are not ours to remove. */
  keys: string[];
}

export function guardOf({ metadata }: KubeObject): Guard {
  try {
    const { holders, keys } = JSON.parse(metadata.annotations?.[GUARDED_BY] ?? '') as Guard;
    return { holders: holders.map(String), keys: keys.filter((key) => GUARD_KEYS.includes(key)) };
  } catch {
    return { holders: [], keys: [] };
  }
}

export function cordonHolders(node: KubeObject): string[] {
  try {
    const holders: unknown = JSON.parse(node.metadata.annotations?.[CORDONED_BY] ?? '[]');
    return Array.isArray(holders) ? holders.filter((holder) => typeof holder === 'string') : [];
  } catch {
    return [];
  }
}
