import type { Settings } from '../../model/goal.ts';
import type { Node, Pod, PodSpec } from '../../model/objects.ts';
import { applicationIdentity } from './identity.ts';
import { MOVER_CONTAINER, temporaryName, type OperationRef } from './names.ts';
import { commonSpec, CONFINED, moverAnnotations, moverLabels } from './pod-parts.ts';
import { moverResources, type MoverConstraints } from './resources.ts';

/** How long the keeper pod outlives the replica's old pod, which owns it, unless we delete it sooner. */
const GRACE_SECONDS = 20;
const NOBODY = 65_534;

export const keeperName = (operationId: string, replica: string): string =>
  temporaryName(operationId, replica, 'keeper');

/** A pod that only has to exist on a node. It requests nothing, ignores SIGTERM, and passes the restricted Pod Security level. */
export function idleSpec(
  settings: Settings,
  { application, node, terms }: { application: PodSpec; node: Node; terms: MoverConstraints },
): PodSpec {
  const identity = applicationIdentity(application, '');
  return {
    nodeName: node.metadata.name,
    ...commonSpec(settings, node),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: identity?.kind === 'application' ? identity.uid : NOBODY,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [
      {
        name: MOVER_CONTAINER,
        image: settings.moverImage,
        imagePullPolicy: 'IfNotPresent',
        command: ['node', '--eval', "process.on('SIGTERM', () => {}); setInterval(() => {}, 1e9)"],
        resources: moverResources({ ...terms, needsLimits: true }, 'idle'),
        securityContext: CONFINED,
      },
    ],
  };
}

interface KeeperOptions {
  owner: Pod;
  /** Default: the owner's name. */
  replica?: string;
  node: Node;
  claims: string[];
  terms: MoverConstraints;
}

/**
 * Keeps disks attached to a node while no other pod there uses them. Kubernetes attaches every volume that a pod lists,
 * even after its PVC is deleted, but mounts only those that a container uses. So this pod has no access to the data.
 */
export function keeperPod(
  operation: OperationRef,
  settings: Settings,
  { owner, replica, node, claims, terms }: KeeperOptions,
): Pod {
  const { name, namespace, uid = '' } = owner.metadata;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: keeperName(operation.id, replica ?? name),
      namespace,
      labels: moverLabels(operation, 'keeper', settings),
      annotations: moverAnnotations(settings, node),
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid }],
    },
    spec: {
      ...idleSpec(settings, { application: owner.spec, node, terms }),
      terminationGracePeriodSeconds: GRACE_SECONDS,
      volumes: claims.map((claimName, index) => ({
        name: `disk-${index}`,
        persistentVolumeClaim: { claimName },
      })),
    },
  };
}
