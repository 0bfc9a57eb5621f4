import { listOf } from '../../../model/wording.ts';
import { allOf, type Board, type Filter, type PodInfo, type Site } from './board.ts';
import { isOtherNodePool, nodeFilter } from './filters/node.ts';
import { interPodAffinityFilter } from './filters/pod-affinity.ts';
import { roomFilter } from './filters/room.ts';
import { podTopologySpreadFilter } from './filters/spread.ts';
import { volumeBindingFilter, volumeRestrictionsFilter } from './filters/storage.ts';

const MOST_REASONS = 8;

/** What depends on where the other pods are. It holds until the board next changes. The pod must be off the board. */
export const companyFilter = (cache: Board, podInfo: PodInfo): Filter =>
  allOf([
    volumeRestrictionsFilter(cache, podInfo),
    interPodAffinityFilter(cache, podInfo),
    podTopologySpreadFilter(cache, podInfo.pod),
    roomFilter(cache, podInfo),
  ]);

/** The scheduler's verdict on each node. */
export const schedulerFilter = (cache: Board, podInfo: PodInfo): Filter =>
  allOf([
    nodeFilter(cache, podInfo.pod.spec),
    ...cache.podVolumesOf(podInfo).map((podVolume) => volumeBindingFilter(cache, podVolume)),
    companyFilter(cache, podInfo),
  ]);

/** `a1, a2: cordoned; b1: no pod slot free`, commonest first, and other pools last so that they are what is cut. */
export function reasonsOf(nodeInfos: Site[], filter: Filter, separator = '; '): string {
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
export const lacksAvailableVolumes = (nodeInfos: Site[], filter: Filter): boolean =>
  nodeInfos.some((nodeInfo) => filter(nodeInfo)?.kind === 'NoAvailableVolume');
