import type { Binding } from './binding.ts';
import { savingManagers } from './field-managers.ts';
import { EPOCH, JOURNAL_PREFIX, NUDGE } from './marks.ts';
import type { Claim, Labels } from './objects.ts';
import { CLASS_ANNOTATION, SELECTED_NODE } from './replicas.ts';

/** Written by Kubernetes about the old claim's binding, provisioning or resizing. */
const BINDING_STATE = /^(pv\.kubernetes\.io|volume\.(beta\.|alpha\.)?kubernetes\.io)\//;

/** The controller adds its own again as the retention policy asks. A stale one, or a journal, would get the claim collected. */
const isPassingOwner = ({ kind, name }: { kind: string; name: string }): boolean =>
  kind === 'StatefulSet' || kind === 'Pod' || (kind === 'ConfigMap' && name.startsWith(JOURNAL_PREFIX));

export interface ClaimWish {
  size?: string;
  storageClass?: string;
  attributesClass?: string;
  accessMode?: string;
  binding?: Binding;
  /** Absent for a claim that is to get an empty volume. */
  volume?: string;
  /** For `selected-node`. */
  node?: string;
  annotations?: Labels;
}

/** A claim to stand in for `old` under the same name: the user's labels and annotations, and no data source. */
export function successorClaim(old: Claim, wish: ClaimWish): Claim {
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
        // A manager that had the old PV's name would try to remove the new one's, which is immutable.
        ...savingManagers(old, wish.volume === spec.volumeName ? [] : ['volumeName', 'selector']),
        ...wish.annotations,
        ...(wish.node && { [SELECTED_NODE]: wish.node }),
      },
      ownerReferences: metadata.ownerReferences?.filter((owner) => !isPassingOwner(owner)),
    },
    spec: {
      ...kept,
      accessModes: wish.accessMode?.split(',') ?? spec.accessModes,
      // Left out, it would be given the default class.
      storageClassName: wish.storageClass ?? '',
      volumeAttributesClassName: wish.attributesClass,
      volumeName: wish.volume,
      selector: wish.binding?.selector,
      resources: { requests: { storage: wish.size ?? spec.resources?.requests?.storage ?? '' } },
    },
  };
}
