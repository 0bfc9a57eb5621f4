import type { Topology } from '../../../model/cluster-state.ts';
import type { Pod } from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import { volumeBindingFilter } from './filters/storage.ts';
import { otherPodsFilter, reasonsOf, schedulerFilter } from './fit.ts';
import { allOf, SchedulerCache } from './scheduler-cache.ts';

export interface Explanation {
  message: string;
  /** The pod could be scheduled if its volumes were copied to another node or zone. */
  volumeBound: boolean;
}

/** Why a Pending pod can't be scheduled. Undefined if it has a node, or if our simulation finds one for it. */
export function explainPending(topology: Topology, pod: Pod): Explanation | undefined {
  if (pod.spec.nodeName || isFinished(pod) || topology.nodes.length === 0) return undefined;
  const { name, namespace } = pod.metadata;
  const gates = (pod.spec.schedulingGates ?? []).map((gate) => gate.name);
  if (gates.length > 0)
    return { message: `${name} waits for the scheduling gate ${gates.join(', ')}.`, volumeBound: false };

  const cache = new SchedulerCache(topology);
  const missing = claimNamesOf(pod).find((claim) => !cache.claim(namespace, claim));
  if (missing) return { message: `${name} waits for the PVC ${missing}, which doesn't exist.`, volumeBound: false };

  const podInfo = { pod };
  const filter = schedulerFilter(cache, podInfo);
  if (cache.nodeInfos.some((nodeInfo) => !filter(nodeInfo))) return undefined;
  const podVolumes = cache.podVolumesOf(podInfo).map((podVolume) => volumeBindingFilter(cache, podVolume));
  const otherwise = allOf([healthFilter(cache), nodeFilter(cache, pod.spec), otherPodsFilter(cache, podInfo)]);
  return {
    message: `No node can take ${name}. ${reasonsOf(cache.nodeInfos, filter)}.`,
    volumeBound: cache.nodeInfos.some(
      (nodeInfo) =>
        !otherwise(nodeInfo) &&
        cache
          .podVolumesOf(podInfo)
          .every((podVolume, index) => podVolume.kind === 'bound' || !podVolumes[index]?.(nodeInfo)),
    ),
  };
}
