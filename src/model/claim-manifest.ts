import type { StaticBinding } from './binding.ts';
import { savingManagers } from './field-managers.ts';
import { EPOCH, JOURNAL_PREFIX, NUDGE } from './marks.ts';
import type { Claim, Labels } from './objects.ts';
import { CLASS_ANNOTATION, SELECTED_NODE } from './replicas.ts';

/** Annotations that Kubernetes wrote about the old PVC's binding, provisioning or resizing. */
const BINDING_STATE = /^(pv\.kubernetes\.io|volume\.(beta\.|alpha\.)?kubernetes\.io)\//;

/**
 * Owners that the new PVC must not inherit: with a stale owner, or the journal as one, it could be garbage collected.
 * The StatefulSet controller adds its own references again, as the PVC retention policy requires.
 */
const isTransientOwner = ({ kind, name }: { kind: string; name: string }): boolean =>
  kind === 'StatefulSet' || kind === 'Pod' || (kind === 'ConfigMap' && name.startsWith(JOURNAL_PREFIX));

export interface ReplacementClaimOptions {
  size?: string;
  storageClass?: string;
  attributesClass?: string;
  accessMode?: string;
  binding?: StaticBinding;
  /** The PV to bind to. Absent if the PVC is to get a new, empty PV. */
  volume?: string;
  /** The value of the `selected-node` annotation. */
  node?: string;
  annotations?: Labels;
}

/** The PVC that replaces `old` under the same name. It keeps the user's labels and annotations, but no data source. */
export function replacementClaim(old: Claim, options: ReplacementClaimOptions): Claim {
  const { metadata, spec } = old;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !BINDING_STATE.test(key) && ![CLASS_ANNOTATION, EPOCH, NUDGE].includes(key),
  );
  const { dataSource, dataSourceRef, selector, ...kept } = spec;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      name: metadata.name,
      namespace: metadata.namespace,
      labels: metadata.labels,
      annotations: {
        ...Object.fromEntries(annotations),
        // A field manager that owned the old volumeName would try to remove the new one, which is immutable.
        ...savingManagers(old, options.volume === spec.volumeName ? [] : ['volumeName', 'selector']),
        ...options.annotations,
        ...(options.node && { [SELECTED_NODE]: options.node }),
      },
      ownerReferences: metadata.ownerReferences?.filter((owner) => !isTransientOwner(owner)),
    },
    spec: {
      ...kept,
      accessModes: options.accessMode?.split(',') ?? spec.accessModes,
      // Without this field, Kubernetes would assign the default StorageClass.
      storageClassName: options.storageClass ?? '',
      volumeAttributesClassName: options.attributesClass,
      volumeName: options.volume,
      selector: options.binding?.selector,
      resources: { requests: { storage: options.size ?? spec.resources?.requests?.storage ?? '' } },
    },
  };
}
