import { valueAt, type FieldPath } from '../../../model/json.ts';
import type { CustomObject, StatefulSet } from '../../../model/objects.ts';
import type { TemplateField } from './change.ts';
import type { KnownNeed } from './need.ts';

/**
 * Where a custom resource defines storage: as a whole PVC template, or in separate fields for the size, StorageClass
 * and so on.
 */
export type StoragePaths = { claim: FieldPath } | Partial<Record<TemplateField, FieldPath>>;

export interface OperatorPauseField {
  path: FieldPath;
  value: string | true;
  /** The key pauses the operator whatever its value is. */
  anyValue?: true;
  /**
   * A less disruptive pause field that newer versions of the operator have. They confirm it with a status condition.
   * The old field is set too only if that condition doesn't appear.
   */
  successor?: { path: FieldPath; value: string; condition: string };
}

export interface Operator {
  name: string;
  group: RegExp;
  /** Absent means every kind of the group. */
  kinds?: string[];
  /** Undefined if the only way to pause the operator is to scale its Deployment to zero. */
  pause?: OperatorPauseField;
  /** If the custom resource is generated from a parent resource: the parent's field that overwrites the pause field. */
  parentPause?: string;
  /** Whether its pods need it to start or to fail over. If so, it is paused only to replace the StatefulSet. */
  need: KnownNeed;
  /**
   * What the running operator does when its custom resource and the volumeClaimTemplates differ. If it `waits`, the
   * user may edit the resource first. Any other operator must be paused before the resource is edited.
   */
  onDifference: 'waits' | 'recreates' | 'deletes-pods';
  /** It expands the PVCs itself when its custom resource asks for a larger size. */
  growsClaims?: true;
  /** It copies the labels and annotations of the PVC template exactly, and adds none of its own. */
  copiesMetadata?: true;
  /** What its webhook won't let change in the resource. */
  forbids?: ('class' | 'shrink' | 'grow')[];
  /** How the user can make a change that `forbids` lists, using the operator's own features. */
  workaround?: string;
  /** It creates the PVCs itself, from this field of its resource, and its pods mount them by name. */
  makesClaimsFrom?: string;
  /** Finds the fields of the custom resource that define one volumeClaimTemplate. */
  locate(resource: CustomObject, set: StatefulSet, template: string): StoragePaths | undefined;
}

export function isSwitchedOff(
  resource: CustomObject,
  { path, value, anyValue, successor }: OperatorPauseField,
): boolean {
  if (successor && isSwitchedOff(resource, successor)) return true;
  const found = valueAt(resource, path);
  return anyValue ? found !== undefined : found === value;
}
