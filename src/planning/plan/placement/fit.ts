import { listOf } from '../../../model/wording.ts';
import { nodeResourcesFitFilter } from './filters/node-resources.ts';
import { isOtherNodePool, nodeFilter } from './filters/node.ts';
import { interPodAffinityFilter } from './filters/pod-affinity.ts';
import { podTopologySpreadFilter } from './filters/spread.ts';
import { volumeBindingFilter, volumeRestrictionsFilter } from './filters/storage.ts';
import { allOf, type SchedulerCache, type Filter, type PodInfo, type NodeInfo } from './scheduler-cache.ts';

const MOST_REASONS = 8;

/**
 * The scheduler's filters that depend on where other pods are. Remove the pod from the cache first, and create the
 * filter again after any change to the cache.
 */
export const otherPodsFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf([
    volumeRestrictionsFilter(cache, podInfo),
    interPodAffinityFilter(cache, podInfo),
    podTopologySpreadFilter(cache, podInfo.pod),
    nodeResourcesFitFilter(cache, podInfo),
  ]);

/** All the scheduler's filters that we simulate. */
export const schedulerFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf([
    nodeFilter(cache, podInfo.pod.spec),
    ...cache.podVolumesOf(podInfo).map((podVolume) => volumeBindingFilter(cache, podVolume)),
    otherPodsFilter(cache, podInfo),
  ]);

/**
 * Lists why nodes are rejected, such as `a1, a2: cordoned; b1: NotReady`. The most common reason is first. Nodes of
 * other node pools are last, so they are the first to be left out of a long list.
 */
export function reasonsOf(nodeInfos: NodeInfo[], filter: Filter, separator = '; '): string {
  const rejected = nodeInfos.flatMap((nodeInfo) => {
    const rejection = filter(nodeInfo);
    return rejection ? [{ name: nodeInfo.name, rejection }] : [];
  });
  const groups = [...Map.groupBy(rejected, ({ rejection }) => rejection.text)]
    .map(([text, group]) => ({
      text,
      names: group.map(({ name }) => name),
      isOtherPool: isOtherNodePool(group[0]?.rejection),
    }))
    .sort((a, b) => Number(a.isOtherPool) - Number(b.isOtherPool) || b.names.length - a.names.length);
  const rest = groups.splice(MOST_REASONS).flatMap(({ names }) => names);
  if (rest.length > 0) groups.push({ text: 'other reasons', names: rest, isOtherPool: false });
  return groups.map(({ text, names }) => `${listOf(names)}: ${text}`).join(separator) || 'there are no nodes';
}

/** Whether a node is rejected because no statically provisioned PV is available on it. */
export const lacksAvailableVolumes = (nodeInfos: NodeInfo[], filter: Filter): boolean =>
  nodeInfos.some((nodeInfo) => filter(nodeInfo)?.kind === 'NoAvailableVolume');
