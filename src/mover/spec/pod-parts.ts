import type { Settings } from '../../model/goal.ts';
import type { Labels, Node, PodSpec, Toleration } from '../../model/objects.ts';
import { MOVER_PORT } from './connection.ts';
import { MOVER_CONTAINER, NODE_ANNOTATION, temporaryLabels, type OperationRef } from './names.ts';

// The parts that all our pods share. `--mover-template` is applied first, so that it can't override them.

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

export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

const MOVER_ANNOTATIONS: Labels = {
  ...MESH_ANNOTATIONS,
  // In case a service mesh injects its proxy anyway.
  'traffic.sidecar.istio.io/excludeInboundPorts': String(MOVER_PORT),
  'traffic.sidecar.istio.io/excludeOutboundPorts': String(MOVER_PORT),
  'config.linkerd.io/skip-inbound-ports': String(MOVER_PORT),
  'config.linkerd.io/skip-outbound-ports': String(MOVER_PORT),
  'karpenter.sh/do-not-disrupt': 'true',
  [SAFE_TO_EVICT]: 'false',
  'kubectl.kubernetes.io/default-container': MOVER_CONTAINER,
};

function tolerationsOf(node: Node): Toleration[] {
  // Admission adds five-minute tolerations for these two taints, so that a mover is evicted from a lost node.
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
