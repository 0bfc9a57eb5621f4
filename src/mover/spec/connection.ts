import { randomBytes } from 'node:crypto';
import type { NetworkPolicy, Secret } from '../../model/objects.ts';
import { operationLabels, temporaryLabels, temporaryName, type OperationRef } from './names.ts';

export const MOVER_PORT = 2222;

/** The entry in the Secret. Both movers derive their TLS key from it. */
export const KEY_ENTRY = 'client-key';

export const keysName = (operationId: string, claimName: string): string =>
  temporaryName(operationId, claimName, 'keys');

export const policyName = ({ id, set }: OperationRef): string => temporaryName(id, set, 'copy');

/** Each volume has its own key, so a mover can't write to another volume's receiver if a pod IP is reused. */
export function keysSecret(operation: OperationRef, namespace: string, claimName: string): Secret {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: keysName(operation.id, claimName), namespace, labels: temporaryLabels(operation, 'keys') },
    immutable: true,
    stringData: { [KEY_ENTRY]: randomBytes(32).toString('base64') },
  };
}

/**
 * Lets the operation's movers reach each other in a default-deny namespace, and blocks all other pods from reaching
 * them.
 */
export function moverPolicy(operation: OperationRef, namespace: string): NetworkPolicy {
  const podSelector = { matchLabels: operationLabels(operation) };
  const ports = [{ protocol: 'TCP', port: MOVER_PORT }];
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: policyName(operation), namespace, labels: temporaryLabels(operation, 'policy') },
    spec: {
      podSelector,
      policyTypes: ['Ingress', 'Egress'],
      ingress: [{ from: [{ podSelector }], ports }],
      egress: [{ to: [{ podSelector }], ports }],
    },
  };
}
