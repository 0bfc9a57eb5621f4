import type { Topology } from '../../../model/cluster-state.ts';
import type { StatefulSet } from '../../../model/objects.ts';
import { podNameOf } from '../../../model/replicas.ts';
import { podsOf } from '../../../model/rollout.ts';
import { podOfReplica } from '../../../model/workload.ts';
import { nodeResourcesFitFilter } from './filters/node-resources.ts';
import { interPodAffinityFilter } from './filters/pod-affinity.ts';
import { allOf, SchedulerCache, type PodInfo } from './scheduler-cache.ts';

interface Target {
  node: string;
  allowed: string[];
}

interface PlannedSet {
  set: StatefulSet;
  replicas: { ordinal: number; to?: Target }[];
}

/**
 * Removes nodes from each replica's allowed list, to keep capacity for StatefulSets that move later. The scheduler
 * prefers the emptiest node, which a later StatefulSet may need, so such a node stays allowed only if both would fit.
 * `topology` is the cluster after all the moves.
 */
export function reserveRoom(topology: Topology, fleet: PlannedSet[]): Map<Target, string[]> {
  const cache = new SchedulerCache(topology);
  const narrowed = new Map<Target, string[]>();
  const reserved = new Set<string>();
  for (const { set, replicas } of fleet.toReversed()) {
    const picks = new Set(replicas.flatMap(({ to }) => to?.node ?? []));
    const pods = podsOf(set, topology.pods);
    const moving = replicas.flatMap(({ ordinal, to }) => {
      const podInfo = cache.podInfoOf(podOfReplica(pods, podNameOf(set.metadata.name, ordinal)));
      return to && podInfo ? [{ to, podInfo }] : [];
    });
    for (const { podInfo } of moving) cache.put(podInfo, undefined);
    // At most one replica of a StatefulSet goes to each node that wasn't chosen for it, so one placeholder pod for each
    // node reserves enough.
    const placeholders = new Map<string, PodInfo>();
    for (const { to, podInfo } of moving) {
      const rejects = allOf([nodeResourcesFitFilter(cache, podInfo), interPodAffinityFilter(cache, podInfo)]);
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
