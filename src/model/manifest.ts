import type { Claim, StatefulSet } from './objects.ts';

/** A StatefulSet as the user's files have it. */
export interface SetManifest {
  set: StatefulSet;
  /** The PVCs in those files that it mounts by `claimName`. */
  claims: Claim[];
  /** A sentence for each field of these objects that Kubernetes doesn't know, with its line. */
  unknownFields: string[];
}

/** An immutable field whose value in the cluster is not that in the manifest. An absent value is an unset field. */
export interface FieldDifference {
  kind: 'StatefulSet' | 'PersistentVolumeClaim';
  name: string;
  /** Such as `spec.volumeClaimTemplates[data].spec.storageClassName`. */
  field: string;
  from?: unknown;
  to?: unknown;
}

/** How a StatefulSet differed from its manifest when the plan was made. */
export interface ManifestComparison {
  exists: boolean;
  differences: FieldDifference[];
  /** The other fields that differ. Their values are left out, since they may be secret. */
  leftToDeploy: string[];
}
