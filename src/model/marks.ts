import type { KubeObject, Labels } from './objects.ts';

// The labels, annotations and finalizers that several parts share. docs/safety.md lists all that we store in a
// cluster, and later releases must keep reading them.

export const MANAGED_BY: Labels = { 'app.kubernetes.io/managed-by': 'sts-storage' };
export const MANAGED_BY_SELECTOR = 'app.kubernetes.io/managed-by=sts-storage';
export const FIELD_MANAGER = 'sts-storage';
export const JOURNAL_PREFIX = 'sts-storage-';

/** Finalizer that keeps a stopped pod's object, so that the controller can't replace it yet. */
export const HOLD = 'sts-storage/hold';
/** Annotation on a held pod, for people: what holds it, and what to run. */
export const HOLD_NOTE = 'sts-storage/held';

/** Label on temporary objects and the journal: the StatefulSet's name. */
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
/** Annotation on a journal that a runner wrote last: proof of that, which only the runner can make or check. */
export const SEAL = 'sts-storage/seal';
/** Annotation on a lock: who asks its holder to stop. */
export const STOP = 'sts-storage/stop';

/** Annotation on a volume that we have worked on: `namespace/statefulset`. The journal alone is not trusted. */
export const OWNER = 'sts-storage/owner';
/** Label on a volume that a replica has left and that `cleanup` may delete: the namespace. */
export const KEPT_LABEL = 'sts-storage/kept';
/** Annotations on a kept volume: the claim that it served, and when it stopped. */
export const KEPT_CLAIM = 'sts-storage/claim';
export const KEPT_AT = 'sts-storage/kept-at';
/** Annotation on a kept volume: `NAME/UID` of the volume that its data went on in, or `LEFTOVER`. */
export const SUCCESSOR = 'sts-storage/successor';
/** In place of a successor: the user has agreed to delete this scaled-down replica's data. */
export const LEFTOVER = 'leftover';
/** Annotation on a volume that a staging claim got, and that may hold someone else's data: when we left it alone. */
export const SPARED = 'sts-storage/spared';
/** Label on a hand-made volume that has none of our bytes, and is to be offered again: its reclaim policy before `Retain`. */
export const RETURNING = 'sts-storage/returning';
/** Annotation on a kept snapshot: `NAME/UID` of the volume that it was taken of. It has `KEPT_LABEL` and `KEPT_CLAIM` too. */
export const TAKEN_OF = 'sts-storage/taken-of';
/** Annotation on a volume that we set to Retain: its policy before that. */
export const FORMER_POLICY = 'sts-storage/former-policy';

/** Annotation on a node that we cordoned: a JSON list of holders, each `namespace/statefulset` or `evacuate`. */
export const CORDONED_BY = 'sts-storage/cordoned-by';
export const EVACUATE_HOLDER = 'evacuate';
/** Annotation on a node that we guard from autoscalers: JSON, with the holders and the keys that we added. */
export const GUARDED_BY = 'sts-storage/guarded-by';

/** Annotation on a StatefulSet that `--pin` has put on OnDelete: JSON, with its former strategy and placement. */
export const PINNED = 'sts-storage/pinned';

/** Annotation stamped by a process that takes a lock over. A writer with a lower number has lost the lock. */
export const EPOCH = 'sts-storage/epoch';
/** Annotation whose change makes a controller or the kubelet look at an object now. Removed afterwards. */
export const NUDGE = 'sts-storage/nudge';

export const setKey = (namespace: string, name: string): string => `${namespace}/${name}`;

export const isMarkedFor = (object: KubeObject, namespace: string, name: string): boolean =>
  object.metadata.annotations?.[OWNER] === setKey(namespace, name);

export const hasUnfinishedPin = (set: KubeObject): boolean => set.metadata.annotations?.[PINNED] !== undefined;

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
