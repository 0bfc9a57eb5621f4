import { named, type Topology } from '../../../model/cluster-state.ts';
import { refusal, type Finding } from '../../../model/finding.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { replicasOf, type ReplicaVolume } from '../../../model/replicas.ts';
import { count, listOf } from '../../../model/wording.ts';
import type { Copying } from './candidates.ts';
import { controllerOf, drainEffectOf, fullNameOf } from './drain.ts';
import { healthFilter, nodeFilter } from './filters/node.ts';
import { provisionFilter, volumeBindingFilter } from './filters/storage.ts';
import { otherPodsFilter, reasonsOf, schedulerFilter } from './fit.ts';
import { allOf, SchedulerCache, type Filter, type PodInfo } from './scheduler-cache.ts';
import { nodesNeeded, type UnschedulablePod } from './shortfall.ts';
import { canMount } from './volumes.ts';
import { destinationTest, evacuatedNodes, withEvacuated, zonesNamedBy } from './where.ts';

export { drainReport } from './drain.ts';
export { evacuatedNodes };

const MOST_EXPLAINED = 3;

/** The cluster with these moves made, so that the next StatefulSet is planned around them. */
export function topologyAfter<T extends Topology>(
  topology: T,
  set: StatefulSet,
  moves: Map<number, { node: string; copies?: string[] }>,
): T {
  const pods = new Map<Pod, Pod>();
  const volumes = new Map<Volume, Volume>();
  for (const replica of replicasOf(set, topology)) {
    const { pod } = replica;
    const move = moves.get(replica.ordinal);
    if (!move || !named(topology.nodes, move.node)) continue;
    if (pod) pods.set(pod, { ...pod, spec: { ...pod.spec, nodeName: move.node }, status: { phase: 'Running' } });
    for (const { claimName, volume } of replica.volumes) {
      if (!volume || !move.copies?.includes(claimName)) continue;
      // Represents the copy: it has the same driver and PVC, but is no longer restricted to the old node or zone.
      volumes.set(volume, {
        metadata: { name: volume.metadata.name },
        spec: { ...volume.spec, nodeAffinity: undefined, hostPath: undefined, local: undefined },
      });
    }
  }
  return {
    ...topology,
    pods: topology.pods.map((pod) => pods.get(pod) ?? pod),
    volumes: topology.volumes.map((volume) => volumes.get(volume) ?? volume),
  };
}

/** Whether a StatefulSet has a replica on the evacuated nodes, or one without a node that only they could take. */
export function needsEvacuationTest(topology: Topology, where: NodeConstraints): (set: StatefulSet) => boolean {
  const evacuated = evacuatedNodes(where, topology.nodes);
  const destination = topology.nodes.filter(destinationTest(where));
  const isStranded = ({ volume }: ReplicaVolume): boolean =>
    !!volume && evacuated.some((node) => canMount(node, volume)) && !destination.some((node) => canMount(node, volume));
  return (set) =>
    replicasOf(set, topology).some(({ pod, volumes }) =>
      pod?.spec.nodeName ? named(evacuated, pod.spec.nodeName) : volumes.some(isStranded),
    );
}

/** Like `schedulerFilter`, but assumes that a PV which the node can't mount will be copied. */
const copyingFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf([
    nodeFilter(cache, podInfo.pod.spec),
    ...cache.podVolumesOf(podInfo).map((podVolume): Filter => {
      const [bindingFilter, copyFilter] = [volumeBindingFilter(cache, podVolume), provisionFilter(cache, podVolume)];
      return (nodeInfo) => bindingFilter(nodeInfo) && copyFilter(nodeInfo);
    }),
    otherPodsFilter(cache, podInfo),
  ]);

/**
 * Whether the pods that are still on the evacuated nodes, and that a drain would send elsewhere, fit there.
 * Replicas among them are left for another `evacuate` like this one, so they must fit in its destination.
 */
export function displacedFindings(
  topology: Topology,
  where: NodeConstraints,
  copying: Copying = 'forbidden',
): Finding[] {
  const cache = new SchedulerCache(withEvacuated(topology, where));
  const evacuated = new Set(evacuatedNodes(where, topology.nodes).map(({ metadata }) => metadata.name));
  const remaining = cache.nodeInfos.filter(({ name }) => !evacuated.has(name));
  const isDestination = destinationTest(where);
  const destination = remaining.filter(({ node }) => isDestination(node));
  const sizeOf = (podInfo: PodInfo, resource: string): number => cache.usageOf(podInfo).requests.get(resource) ?? 0;
  const displaced = cache.nodeInfos
    .flatMap(({ name, podInfos }) => (evacuated.has(name) ? [...podInfos] : []))
    .filter(({ pod }) => ['replica', 'replaced'].includes(drainEffectOf(pod)))
    .sort((a, b) => sizeOf(b, 'memory') - sizeOf(a, 'memory') || sizeOf(b, 'cpu') - sizeOf(a, 'cpu'))
    .map((podInfo) => ({ podInfo, origin: podInfo.nodeInfo, workload: controllerOf(podInfo.pod)?.uid }));
  for (const { podInfo } of displaced) cache.put(podInfo, undefined);

  const unschedulable: UnschedulablePod[] = [];
  const details: string[] = [];
  for (const each of displaced) {
    const { podInfo } = each;
    const isReplica = drainEffectOf(podInfo.pod) === 'replica';
    const filterFor = isReplica && copying === 'allowed' ? copyingFilter : schedulerFilter;
    const rejects = allOf([healthFilter(cache), filterFor(cache, podInfo)]);
    const nodeInfos = isReplica ? destination : remaining;
    const nodeInfo = nodeInfos.find((candidate) => !rejects(candidate));
    if (nodeInfo) {
      cache.put(podInfo, nodeInfo);
      continue;
    }
    const keepsApart = isReplica || podInfo.pod.spec.affinity?.podAntiAffinity;
    unschedulable.push({
      ...each,
      workload: keepsApart ? each.workload : undefined,
      zones: isReplica ? zonesNamedBy(where) : undefined,
    });
    if (details.length < MOST_EXPLAINED) details.push(`${fullNameOf(podInfo.pod)}: ${reasonsOf(nodeInfos, rejects)}`);
  }
  if (unschedulable.length === 0) return [];
  const names = listOf(unschedulable.map(({ podInfo }) => fullNameOf(podInfo.pod)));
  return [
    refusal(
      'displaced-pods',
      [`A drain would leave ${count(unschedulable.length, 'pod')} with nowhere to go: ${names}.`, ...details].join(
        '\n',
      ),
      `Add ${nodesNeeded(cache, unschedulable)}, as large as those being emptied. An autoscaler adds none until pods are Pending.`,
    ),
  ];
}
