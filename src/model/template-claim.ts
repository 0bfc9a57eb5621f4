import type { Claim, ClaimTemplate, StatefulSet } from './objects.ts';
import { claimNameOf } from './replicas.ts';

/** The PVC that the StatefulSet controller creates from a volumeClaimTemplate. */
export const claimFromTemplate = (
  set: StatefulSet,
  { metadata, spec = {} }: ClaimTemplate,
  ordinal: number,
): Claim => ({
  metadata: {
    name: claimNameOf(metadata?.name ?? '', set.metadata.name, ordinal),
    namespace: set.metadata.namespace,
    labels: { ...metadata?.labels, ...set.spec.selector.matchLabels },
    annotations: metadata?.annotations,
  },
  spec,
});
