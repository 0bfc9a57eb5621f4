import type { Settings } from '../model/goal.ts';
import type { Node, Pod } from '../model/objects.ts';
import { applicationIdentity } from './identity.ts';
import { MOVER_CONTAINER, temporaryLabels, temporaryName, type OperationRef } from './names.ts';
import { CONFINED, MESH_ANNOTATIONS, MESH_LABELS, tolerationsOf } from './pod.ts';

/** For how long it outlasts the replica's old pod, which owns it, unless we delete it sooner. */
const GRACE_SECONDS = 20;
const NOBODY = 65_534;

export const keeperName = (operationId: string, replica: string): string =>
  temporaryName(operationId, replica, 'keeper');

/**
 * Keeps disks attached to a node while no other pod there wants them. The controller attaches every volume that a pod
 * lists, even once its claim is gone, and the kubelet mounts only those that a container uses. So it can reach no data.
 */
export function keeperPod(operation: OperationRef, settings: Settings, owner: Pod, node: Node, claims: string[]): Pod {
  const { name, namespace, uid = '' } = owner.metadata;
  const identity = applicationIdentity(owner.spec, '');
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: keeperName(operation.id, name),
      namespace,
      labels: { ...temporaryLabels(operation, 'keeper'), ...MESH_LABELS },
      annotations: MESH_ANNOTATIONS,
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid }],
    },
    spec: {
      nodeName: node.metadata.name,
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: GRACE_SECONDS,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      imagePullSecrets: settings.moverPullSecret ? [{ name: settings.moverPullSecret }] : undefined,
      tolerations: tolerationsOf(node),
      securityContext: {
        runAsNonRoot: true,
        runAsUser: identity?.kind === 'application' ? identity.uid : NOBODY,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      volumes: claims.map((claimName, index) => ({
        name: `disk-${index}`,
        persistentVolumeClaim: { claimName },
      })),
      containers: [
        {
          name: MOVER_CONTAINER,
          image: settings.moverImage,
          imagePullPolicy: 'IfNotPresent',
          command: ['sh', '-c', "trap '' TERM; exec sleep 2147483647"],
          resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '100m', memory: '64Mi' } },
          securityContext: CONFINED,
        },
      ],
    },
  };
}
