// Operators that create pods and PVCs themselves, with no StatefulSet, and how each changes its own storage. This is
// from their source code and manuals. None of them has been run.
import { kubectlCommand, type Address } from '../../../model/command-line.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { ClaimOwner } from './claim-owner.ts';

/** `grow` expands a PVC, `replace` needs a new PV in the same place, and `move` needs one on another node. */
export type StorageTask = { to: 'grow'; size: string } | { to: 'replace' } | { to: 'move' };

interface ClaimOperator {
  name: string;
  apiGroup: string;
  /** The custom resource that a pod or a PVC belongs to, by its labels. */
  resourceOf(labels: Record<string, string>): Omit<ClaimOwner, 'apiGroup'> | undefined;
  /** Prose, and then any command on a line of its own. */
  adviceOn(task: StorageTask, owner: ClaimOwner, claim: KubeObject, address: Address): string;
}

const CLOUDNATIVE_PG: ClaimOperator = {
  name: 'CloudNativePG',
  apiGroup: 'postgresql.cnpg.io',
  resourceOf: ({ 'cnpg.io/cluster': name, 'cnpg.io/instanceName': instance }) =>
    name && instance ? { kind: 'Cluster', name } : undefined,
  adviceOn(task, { name }, { metadata: { labels = {} } }, address) {
    const role = labels['cnpg.io/pvcRole'];
    const key = role === 'PG_TABLESPACE' ? undefined : role === 'PG_WAL' ? 'walStorage' : 'storage';
    const field = key ? `spec.${key}` : 'the storage of its entry in spec.tablespaces';
    if (task.to === 'grow') {
      const why = `Raise the size in ${field} of Cluster ${name}. The operator then expands that PVC of every instance`;
      if (!key) return `${why}.`;
      const patch = JSON.stringify({ spec: { [key]: { size: task.size } } });
      return `${why}:\n${kubectlCommand(address, 'patch', 'cluster.postgresql.cnpg.io', name, '--type', 'merge', '-p', patch)}`;
    }
    const first =
      task.to === 'move'
        ? `Cordon the node, or change spec.affinity of Cluster ${name}.`
        : `Change ${field} of Cluster ${name}, and set resizeInUseVolumes to false there.`;
    // The command deletes data, so it isn't printed ready to paste.
    return `${first} Then replace one standby at a time with \`kubectl cnpg destroy\`, and wait until the operator has cloned a new one. Replace the primary last, after \`kubectl cnpg promote\` of another instance. This needs at least two instances.`;
  },
};

const STRIMZI: ClaimOperator = {
  name: 'Strimzi',
  apiGroup: 'kafka.strimzi.io',
  // Its PVCs have an owner reference only with `deleteClaim: true`.
  resourceOf({ 'strimzi.io/kind': kind, 'strimzi.io/cluster': cluster, 'strimzi.io/pool-name': pool }) {
    if (kind !== 'Kafka' || !cluster) return undefined;
    return pool ? { kind: 'KafkaNodePool', name: pool } : { kind, name: cluster };
  },
  adviceOn(task, { kind, name }) {
    if (task.to === 'grow')
      return `Set the volume's size to ${task.size} in the storage of ${kind} ${name}. The operator then expands that PVC of every Kafka node there.`;
    const pool = task.to === 'move' ? 'whose pod template selects the new nodes' : 'with the new storage';
    return `For brokers, add a KafkaNodePool ${pool}, move the partitions to it with a KafkaRebalance in the mode remove-brokers, and then delete the old pool. That doesn't move KRaft controllers or ZooKeeper.`;
  },
};

const OPERATORS = [CLOUDNATIVE_PG, STRIMZI];

export function labelledOwnerOf({ metadata: { labels } }: KubeObject): ClaimOwner | undefined {
  for (const { resourceOf, apiGroup } of OPERATORS) {
    const resource = labels && resourceOf(labels);
    if (resource) return { ...resource, apiGroup };
  }
  return undefined;
}

const operatorOf = (owner: ClaimOwner): ClaimOperator | undefined =>
  OPERATORS.find(({ apiGroup }) => apiGroup === owner.apiGroup);

/** The subject of a sentence, such as `CloudNativePG`. */
export const operatorNameOf = (owner: ClaimOwner): string => operatorOf(owner)?.name ?? 'Its operator';

/** How the operator does the job itself. */
export function operatorAdvice(task: StorageTask, owner: ClaimOwner, claim: KubeObject, address: Address): string {
  const known = operatorOf(owner)?.adviceOn(task, owner, claim, address);
  if (known) return known;
  return task.to === 'move'
    ? `Have the operator move ${owner.kind} ${owner.name}, as its manual describes.`
    : `Change the storage in ${owner.kind} ${owner.name}, as its operator's manual describes.`;
}
