import { named, type Topology } from '../../../model/cluster-state.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import type { Pod, StatefulSet, Volume } from '../../../model/objects.ts';
import { replicasOf, type ReplicaVolume } from '../../../model/replicas.ts';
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
