import type { Settings } from '../../model/goal.ts';
import type { Labels, Node, PodSpec, Toleration } from '../../model/objects.ts';
import { SSH_PORT } from './connection.ts';
import { MOVER_CONTAINER, NODE_ANNOTATION, temporaryLabels, type OperationRef } from './names.ts';

// What every pod of ours has. The user's template goes in first, so that it can't undo the rest.

export const CONFINED = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
};

export const MESH_LABELS: Labels = {
  'sidecar.istio.io/inject': 'false',
  'istio.io/dataplane-mode': 'none',
  'kuma.io/sidecar-injection': 'disabled',
};

export const MESH_ANNOTATIONS: Labels = {
  'linkerd.io/inject': 'disabled',
  'consul.hashicorp.com/connect-inject': 'false',
};

const MOVER_ANNOTATIONS: Labels = {
  ...MESH_ANNOTATIONS,
  // For a mesh that injects its proxy all the same.
  'traffic.sidecar.istio.io/excludeInboundPorts': String(SSH_PORT),
  'traffic.sidecar.istio.io/excludeOutboundPorts': String(SSH_PORT),
  'config.linkerd.io/skip-inbound-ports': String(SSH_PORT),
  'config.linkerd.io/skip-outbound-ports': String(SSH_PORT),
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
  'kubectl.kubernetes.io/default-container': MOVER_CONTAINER,
};

function tolerationsOf(node: Node): Toleration[] {
  // The two that admission adds let a mover go, after five minutes, from a node that is lost.
  const lost = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];
  const keys = ['node.kubernetes.io/unschedulable', ...(node.spec?.taints ?? []).map(({ key }) => key)];
  return [...new Set(keys)].filter((key) => !lost.includes(key)).map((key) => ({ key, operator: 'Exists' }));
}

export const moverLabels = (operation: OperationRef, role: string, { moverTemplate }: Settings): Labels => ({
  ...moverTemplate?.metadata?.labels,
  ...temporaryLabels(operation, role),
  ...MESH_LABELS,
});

export const moverAnnotations = ({ moverTemplate }: Settings, node: Node): Labels => ({
  ...moverTemplate?.metadata?.annotations,
  ...MOVER_ANNOTATIONS,
  [NODE_ANNOTATION]: node.metadata.name,
});

export const commonSpec = ({ moverTemplate, moverPullSecret }: Settings, node: Node): Partial<PodSpec> => ({
  restartPolicy: 'Never',
  automountServiceAccountToken: false,
  enableServiceLinks: false,
  imagePullSecrets: moverPullSecret ? [{ name: moverPullSecret }] : undefined,
  priorityClassName: moverTemplate?.spec?.priorityClassName,
  tolerations: [...tolerationsOf(node), ...(moverTemplate?.spec?.tolerations ?? [])],
});
