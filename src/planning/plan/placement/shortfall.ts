import { amountOf } from '../../../model/quantity.ts';
import { count } from '../../../model/wording.ts';
import { antiAffinityTermsOf } from './filters/pod-affinity.ts';
import { addTo, type Amounts } from './requests.ts';
import type { SchedulerCache, PodInfo, NodeInfo } from './scheduler-cache.ts';
import { zonesOfVolume } from './volumes.ts';

/** A pod that fits on none of the remaining nodes. */
export interface UnschedulablePod {
  podInfo: PodInfo;
  origin?: NodeInfo;
  /** Pods of the same workload that are on different nodes now are kept on different nodes. */
  workload?: string;
  /** The zones that the user named as its destination. */
  zones?: string[];
}

interface NewNode {
  zone?: string;
  like?: NodeInfo;
  used: Amounts;
  pods: UnschedulablePod[];
}

function zoneFor(cache: SchedulerCache, { podInfo, origin, zones: asked }: UnschedulablePod): string | undefined {
  const zones = cache
    .podVolumesOf(podInfo)
    .flatMap((podVolume) => (podVolume.kind === 'bound' ? zonesOfVolume(podVolume.volume) : []))
    .filter((zone) => asked?.includes(zone) ?? true);
  return origin?.zone && zones.includes(origin.zone) ? origin.zone : (zones[0] ?? asked?.join(' or '));
}

function takes(
  { like, used, pods }: NewNode,
  requests: Amounts,
  { workload, origin, podInfo }: UnschedulablePod,
): boolean {
  const limitOf = (resource: string): number => amountOf(resource, like?.node.status?.allocatable?.[resource]);
  const repels = antiAffinityTermsOf(podInfo.pod.spec).length > 0;
  return (
    pods.length < limitOf('pods') &&
    [...requests].every(([resource, amount]) => (used.get(resource) ?? 0) + amount <= limitOf(resource)) &&
    !pods.some((other) => workload !== undefined && other.workload === workload && (repels || other.origin !== origin))
  );
}

/** `2 nodes in zone-a and 1 node in zone-b`: enough for these pods, if each is the size of a node that they leave. */
export function nodesNeeded(cache: SchedulerCache, unschedulable: UnschedulablePod[]): string {
  const added: NewNode[] = [];
  const zoned = unschedulable.map((pod) => ({ pod, zone: zoneFor(cache, pod) }));
  for (const { pod, zone } of zoned.sort((a, b) => Number(!a.zone) - Number(!b.zone))) {
    const { requests } = cache.usageOf(pod.podInfo);
    let node = added.find((each) => (!zone || each.zone === zone) && takes(each, requests, pod));
    if (!node) added.push((node = { zone, like: pod.origin, used: new Map(), pods: [] }));
    addTo(node.used, requests);
    node.pods.push(pod);
  }
  const parts = [...Map.groupBy(added, ({ zone }) => zone ?? 'any zone')]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([zone, nodes]) => `${count(nodes.length, 'node')} in ${zone}`);
  return new Intl.ListFormat('en-GB').format(parts);
}
