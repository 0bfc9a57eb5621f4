import { named, namesOf, type Topology } from '../../../model/cluster-state.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { replicasOf, type ReplicaVolume } from '../../../model/replicas.ts';
import { podsOf } from '../../../model/rollout.ts';
import { podsOfReplica, type Workload } from '../../../model/workload.ts';
import { canMount } from './volumes.ts';
import { destinationTest, evacuatedNodes } from './where.ts';

export { displacedFindings, drainReport } from './drain.ts';
export { evacuatedNodes };

/** The cluster with these moves made, so that the next StatefulSet is planned around them. */
export function topologyAfter<T extends Topology>(
  topology: T,
  set: StatefulSet,
  moves: Map<number, { node: string; copies?: string[] }>,
): T {
  const pods = new Map<Pod, Pod>();
  const volumes = new Map<Volume, Volume>();
  const own = podsOf(set, topology.pods);
  for (const replica of replicasOf(set, topology)) {
    const move = moves.get(replica.ordinal);
    if (!move || !named(topology.nodes, move.node)) continue;
    for (const pod of podsOfReplica(own, replica.name))
      pods.set(pod, { ...pod, spec: { ...pod.spec, nodeName: move.node }, status: { phase: 'Running' } });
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

/** Whether a PV can be mounted on the evacuated nodes, and on none of the destination. */
export function strandedTest({ nodes }: Topology, where: NodeConstraints): (volume: Volume | undefined) => boolean {
  const [evacuated, destination] = [evacuatedNodes(where, nodes), nodes.filter(destinationTest(where))];
  return (volume) =>
    !!volume && evacuated.some((node) => canMount(node, volume)) && !destination.some((node) => canMount(node, volume));
}

/** Whether a workload has a pod on the evacuated nodes, or a replica without a node that only they could take. */
export function needsEvacuationTest(topology: Topology, where: NodeConstraints): (set: Workload) => boolean {
  const evacuated = new Set(namesOf(evacuatedNodes(where, topology.nodes)));
  const isStranded = strandedTest(topology, where);
  const followsAnyPod = ({ claim, volume }: ReplicaVolume): boolean =>
    !isStranded(volume) && !!claim?.spec.accessModes?.some((mode) => mode.endsWith('Many'));
  return (set) => {
    const own = podsOf(set, topology.pods);
    return replicasOf(set, topology).some(({ name, volumes }) => {
      const hosts = podsOfReplica(own, name).flatMap(({ spec }) => spec.nodeName ?? []);
      if (hosts.length === 0) return volumes.some(({ volume }) => isStranded(volume));
      // We would stop all of a Deployment's pods together, whereas a drain can move these with no outage.
      if (hosts.length > 1 && volumes.every(followsAnyPod)) return false;
      return hosts.some((host) => evacuated.has(host));
    });
  };
}
