import type { SetRef } from '../../journal/lock.ts';
import type { OnChange } from '../../kube/cluster.ts';
import { CLAIMS, PODS, STATEFULSETS, type Kind } from '../../kube/kinds.ts';
import { isTemporary, SET_LABEL } from '../../model/marks.ts';
import type { KubeObject, Pod, StatefulSet } from '../../model/objects.ts';
import { isReady } from '../../model/pods.ts';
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
  const notice =
    <T extends KubeObject>(kind: Kind<T>, servingStateOf?: (object: T) => unknown): OnChange<T> =>
    (object, isGone) => {
      cache.follow(kind)(object, isGone);
      if (object && !object.metadata.name.includes(name) && object.metadata.labels?.[SET_LABEL] !== name) return;
      all.add();
      if (!object) return serving.add();
      if (!servingStateOf || isTemporary(object)) return;
      const now = servingStateOf(object);
      if (lastSeen.get(object.metadata.name) !== now) serving.add();
      lastSeen.set(object.metadata.name, now);
    };
  const generationOf = ({ metadata }: StatefulSet): string => `${metadata.uid} ${metadata.generation}`;
  const { cluster } = cache;
  const podListeners = new Set<(pod: Pod) => void>();
  const noticePod = notice(PODS, isReady);
  const onPod: OnChange<Pod> = (pod, isGone) => {
    if (pod) for (const listener of podListeners) listener(pod);
    noticePod(pod, isGone);
  };
  cluster.watch(PODS, { namespace }, onPod, signal);
  cluster.watch(CLAIMS, { namespace }, notice(CLAIMS), signal);
  cluster.watch(
    STATEFULSETS,
    { namespace, fieldSelector: `metadata.name=${name}` },
    notice(STATEFULSETS, generationOf),
    signal,
  );
  return { all, serving, podListeners };
}
