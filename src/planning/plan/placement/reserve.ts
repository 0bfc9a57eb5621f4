import type { StatefulSet } from '../../../model/objects.ts';
import { podNameOf } from '../../../model/replicas.ts';
import type { Topology } from '../../../model/snapshot.ts';
import { allOf, Board, type PodInfo } from './board.ts';
import { interPodAffinityFilter } from './filters/pod-affinity.ts';
import { roomFilter } from './filters/room.ts';

interface Target {
  node: string;
  allowed: string[];
}

interface PlannedSet {
  set: StatefulSet;
  replicas: { ordinal: number; to?: Target }[];
}

/**
 * The scheduler likes the emptiest node, which may be the one that a later StatefulSet needs. A replica stays allowed
 * on such a node only if it would fit there as well. `topology` has all the moves made; the result has narrower lists.
 */
export function reserveRoom(topology: Topology, fleet: PlannedSet[]): Map<Target, string[]> {
  const cache = new Board(topology);
  const narrowed = new Map<Target, string[]>();
  const reserved = new Set<string>();
  for (const { set, replicas } of fleet.toReversed()) {
    const picks = new Set(replicas.flatMap(({ to }) => to?.node ?? []));
    const moving = replicas.flatMap(({ ordinal, to }) => {
      const metadata = { name: podNameOf(set.metadata.name, ordinal), namespace: set.metadata.namespace };
      const podInfo = to && cache.podInfoOf({ metadata, spec: { containers: [], nodeName: to.node } });
      return to && podInfo ? [{ to, podInfo }] : [];
    });
    for (const { podInfo } of moving) cache.put(podInfo, undefined);
    // At most one replica of a set lands on a node that isn't among its picks, so one stand-in holds the room.
    const placeholders = new Map<string, PodInfo>();
    for (const { to, podInfo } of moving) {
      const rejects = allOf([roomFilter(cache, podInfo), interPodAffinityFilter(cache, podInfo)]);
      const allowed = to.allowed.filter((name) => {
        const nodeInfo = cache.nodeInfo(name);
        if (!nodeInfo || picks.has(name) || !reserved.has(name)) return true;
        return !rejects(nodeInfo) && placeholders.set(name, { ...podInfo });
      });
      narrowed.set(to, allowed);
    }
    for (const [name, substitute] of placeholders) cache.put(substitute, cache.nodeInfo(name));
    for (const { to, podInfo } of moving) cache.put(podInfo, cache.nodeInfo(to.node));
    for (const name of picks) reserved.add(name);
  }
  return narrowed;
}
