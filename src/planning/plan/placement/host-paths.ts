import type { AcceptableId } from '../../../model/checks.ts';
import { byName, type Topology } from '../../../model/cluster-state.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Node, Volume } from '../../../model/objects.ts';
import { claimNamesOf, isFinished } from '../../../model/pods.ts';
import { HOSTNAME } from './zones.ts';

/** By accepting this check, the user confirms that every node has the same files at a hostPath PV's path. */
export const HOST_PATH = 'host-path';

/** A hostPath PV without node affinity. Its data is on one node, but the scheduler may put its pod on any. */
export const lacksNodeAffinity = ({ spec }: Volume): boolean =>
  spec.hostPath !== undefined && !spec.nodeAffinity?.required;

export function affinityTo({ metadata }: Node): NonNullable<Volume['spec']['nodeAffinity']> {
  const values = [metadata.labels?.[HOSTNAME] ?? metadata.name];
  return { required: { nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values }] }] } };
}

/** The cluster as if each hostPath PV had node affinity to the node of the pod that uses it. */
export function withHostPathAffinity<T extends Topology>(topology: T, accepted: AcceptableId[] = []): T {
  if (accepted.includes(HOST_PATH) || !topology.volumes.some(lacksNodeAffinity)) return topology;
  const nodes = byName(topology.nodes);
  const hosts = new Map(
    topology.pods
      .filter((pod) => pod.spec.nodeName && !isTemporary(pod))
      .sort((a, b) => Number(isFinished(b)) - Number(isFinished(a)))
      .flatMap((pod) =>
        claimNamesOf(pod).map((claim) => [`${pod.metadata.namespace}/${claim}`, pod.spec.nodeName] as const),
      ),
  );
  const volumes = topology.volumes.map((volume) => {
    const { namespace, name } = volume.spec.claimRef ?? {};
    const isInUse = lacksNodeAffinity(volume) && volume.status?.phase === 'Bound';
    const node = isInUse ? nodes.get(hosts.get(`${namespace}/${name}`) ?? '') : undefined;
    return node ? { ...volume, spec: { ...volume.spec, nodeAffinity: affinityTo(node) } } : volume;
  });
  return { ...topology, volumes };
}
