import { named } from '../../model/cluster-state.ts';
import { clusterCommand, kubectlCommand, pluginCommand, type Address } from '../../model/command-line.ts';
import type { Node } from '../../model/objects.ts';
import { FEWEST_TO_REBUILD } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import type { Replica, ReplicaVolume } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { isLost } from './placement/volumes.ts';

// A local PV whose node no longer exists. Nothing can read it, so its replica can only start empty.

const RETAIN = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}';

/** Empty for a pod on an existing node: it has its volumes mounted, even if the node's labels have changed since. */
export const lostVolumesOf = ({ pod, volumes }: Replica, nodes: Node[]): ReplicaVolume[] =>
  named(nodes, pod?.spec.nodeName) ? [] : volumes.filter(({ volume }) => isLost(volume, nodes));

export const describeLoss = (replica: Replica, nodes: Node[]): string =>
  `The data of ${replica.name} (${listOf(lostVolumesOf(replica, nodes).map(({ claimName }) => claimName))}) is on the disk of a node that is gone, so nothing can copy it.`;

interface Loss {
  address: Address;
  set: string;
  replica: Replica;
  replicas: Replica[];
  nodes: Node[];
}

/** A sentence, and then commands, a line each. */
export function adviceOnLoss({ address, set, replica, replicas, nodes }: Loss): string[] {
  if (replica.leftover) {
    return ['That replica has been scaled down. Leave it out with --replica, or delete its PVCs.'];
  }
  const peers = replicas.filter(({ name, leftover }) => !leftover && name !== replica.name);
  const unready = peers.filter(({ pod }) => !isReady(pod)).map(({ name }) => name);
  if (peers.length + 1 >= FEWEST_TO_REBUILD && unready.length === 0) {
    return [
      "If that node won't come back, and the application refills a replica from its peers, start it on an EMPTY volume:",
      pluginCommand(address, 'migrate', set, '--replica', String(replica.ordinal), '--strategy', 'rebuild'),
    ];
  }
  const source =
    peers.length === 0
      ? 'It has no peer, so only a backup has its data.'
      : unready.length > 0
        ? `Not Ready either: ${listOf(unready)}. Make sure that a peer or a backup has all the data.`
        : 'Make sure that its only peer has all the data, and will not replicate from an empty replica.';
  const lost = lostVolumesOf(replica, nodes);
  const byName = lost.filter(({ mountedBy }) => mountedBy).map(({ claimName }) => claimName);
  const byHand =
    byName.length > 0
      ? ` No volumeClaimTemplate creates ${listOf(byName)}, so you will have to create that PVC again.`
      : '';
  return [
    `${source}${byHand} Then, if that node won't come back, start it on an EMPTY volume:`,
    clusterCommand(address, 'patch', 'pv', ...lost.flatMap(({ volume }) => volume?.metadata.name ?? []), '-p', RETAIN),
    kubectlCommand(address, 'delete', 'pvc', ...lost.map(({ claimName }) => claimName), '--wait=false'),
    kubectlCommand(address, 'delete', 'pod', replica.name, '--ignore-not-found'),
  ];
}
