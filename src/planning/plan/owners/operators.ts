import { valueAt, type FieldPath } from '../../../model/json.ts';
import type { CustomObject, StatefulSet } from '../../../model/objects.ts';
import type { TemplateField } from './change.ts';
import type { KnownNeed } from './need.ts';

/** A resource embeds a whole claim, or else has a field of its own for some of what a claim states. */
export type StoragePaths = { claim: FieldPath } | Partial<Record<TemplateField, FieldPath>>;

export interface OperatorPauseField {
  path: FieldPath;
  value: string | true;
  /** Set where the key pauses by being there, whatever it holds. */
  anyValue?: true;
  /** A milder switch of later versions. They confirm it with a condition; only without that is the old one set too. */
  successor?: { path: FieldPath; value: string; condition: string };
}

export interface Operator {
  name: string;
  group: RegExp;
  /** Absent means every kind of the group. */
  kinds?: string[];
  /** Absent where only scaling its Deployment to zero stops it. */
  pause?: OperatorPauseField;
  /** Where its resource is made from another, the field of that one which overwrites the switch. */
  parentPause?: string;
  /** Whether its pods need it to start or to fail over. If so, it is paused only to replace the StatefulSet. */
  need: KnownNeed;
  /**
   * What it does, unless paused, when its resource and the claim templates differ. One that `waits` suits both
   * routes. The others must be paused before the resource is edited.
   */
  onDifference: 'waits' | 'recreates' | 'deletes-pods';
  /** It expands the claims by itself when its resource asks for more. */
  growsClaims?: true;
  /** It adds no label or annotation of its own to an embedded claim. */
  copiesMetadata?: true;
  /** What its webhook won't let change in the resource. */
  forbids?: ('class' | 'shrink' | 'grow')[];
  /** How to make such a change all the same. */
  workaround?: string;
  /** It creates the PVCs itself, from this field of its resource, and its pods mount them by name. */
  makesClaimsFrom?: string;
  /** Where the resource states what one claim template holds. */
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
