import type { SetRef } from '../../journal/lock.ts';
import type { OnChange } from '../../kube/cluster.ts';
import { CLAIMS, PODS, type Kind } from '../../kube/kinds.ts';
import { objectKindOf } from '../../kube/read.ts';
import { isTemporary, SET_LABEL } from '../../model/marks.ts';
import type { KubeObject, Pod } from '../../model/objects.ts';
import { isReady } from '../../model/pods.ts';
import { isPodOf, kindOf, objectNameOf, storedName } from '../../model/workload.ts';
import type { ReadCache } from './read-cache.ts';

/** Counts watch events, so that a wait can wake up and read the cluster again. */
export interface ChangeCount {
  /** How many changes there have been. */
  count(): number;
  /** Resolves once there are more than `seen`, after `milliseconds`, or when the signal aborts. */
  after(seen: number, milliseconds: number, signal: AbortSignal): Promise<void>;
}

function counter(): ChangeCount & { add(): void } {
  const sleepers = new Set<() => void>();
  let count = 0;
  return {
    count: () => count,
    add() {
      count += 1;
      for (const wake of sleepers) wake();
    },
    after(seen, milliseconds, stop) {
      if (count > seen || stop.aborted) return Promise.resolve();
      return new Promise((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          sleepers.delete(wake);
          stop.removeEventListener('abort', wake);
          resolve();
        };
        const timer = setTimeout(wake, milliseconds);
        sleepers.add(wake);
        stop.addEventListener('abort', wake);
      });
    },
  };
}

/**
 * Watches the StatefulSet, pods and PVCs. `serving` counts only the changes that may alter how many replicas are Ready.
 */
export function watchRunChanges(
  cache: ReadCache,
  { namespace, name }: SetRef,
  signal: AbortSignal,
): Record<'all' | 'serving', ChangeCount> & { podListeners: Set<(pod: Pod) => void> } {
  const [all, serving] = [counter(), counter()];
  const lastSeen = new Map<string, unknown>();
  // A Deployment's PVCs can have any name.
  const isRelated = (object: KubeObject): boolean =>
    object.metadata.name.includes(objectNameOf(name)) ||
    object.metadata.labels?.[SET_LABEL] === storedName(name) ||
    (kindOf(name) === 'deployment' && (object.kind !== PODS.kind || isPodOf(name, object)));
  const notice =
    <T extends KubeObject>(kind: Kind<T>, servingStateOf?: (object: T) => unknown): OnChange<T> =>
    (object, isGone) => {
      cache.follow(kind)(object, isGone);
      if (object && !isRelated(object)) return;
      all.add();
      if (!object) return serving.add();
      if (!servingStateOf || isTemporary(object)) return;
      const now = servingStateOf(object);
      if (lastSeen.get(object.metadata.name) !== now) serving.add();
      lastSeen.set(object.metadata.name, now);
    };
  const generationOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.generation}`;
  const { cluster } = cache;
  const podListeners = new Set<(pod: Pod) => void>();
  const noticePod = notice(PODS, isReady);
  const onPod: OnChange<Pod> = (pod, isGone) => {
    if (pod) for (const listener of podListeners) listener(pod);
    noticePod(pod, isGone);
  };
  cluster.watch(PODS, { namespace }, onPod, signal);
  cluster.watch(CLAIMS, { namespace }, notice(CLAIMS), signal);
  const kind = objectKindOf(name);
  if (kind !== CLAIMS)
    cluster.watch(
      kind,
      { namespace, fieldSelector: `metadata.name=${objectNameOf(name)}` },
      notice(kind, generationOf),
      signal,
    );
  return { all, serving, podListeners };
}
