import type { Address } from '../../../model/command-line.ts';
import type { Finding } from '../../../model/finding.ts';
import type { NodeSelectorRequirement, StatefulSet, Toleration } from '../../../model/objects.ts';
import { describeSetChange, type SetChange } from '../../../model/set-fields.ts';
import { describeChanges, type ClaimChange } from './change.ts';
import type { OperatorNeed } from './need.ts';
import type { NextStep } from './next-step.ts';

/** What a run does that matters to a StatefulSet's owner. */
export interface RunIntent {
  address: Address;
  set: StatefulSet;
  changes: ClaimChange[];
  /** A change of the other immutable fields, which only `apply` and its rollback make. */
  setChange?: SetChange;
  /** Pods restart after the StatefulSet has been replaced, while its update strategy is OnDelete. */
  restartsOnNewSet?: boolean;
  pin?: { requirements: NodeSelectorRequirement[]; tolerations: Toleration[]; restore?: object };
  /** The run is an `apply`, so the user's manifests already have the change. */
  isFromManifest?: boolean;
  /** The run is the rollback of an `apply`. */
  undoesManifest?: boolean;
  replacesVolumes: boolean;
  restarts?: boolean;
  /** A PVC becomes smaller than the size that the owner asked for when it created the current StatefulSet. */
  shrinksClaims?: boolean;
  /** Set if the operator must run while pods restart. */
  need?: OperatorNeed;
}

export interface OwnerReview {
  findings: Finding[];
  next: NextStep[];
}

export const EMPTY_OWNER_REVIEW: OwnerReview = { findings: [], next: [] };

type Edits = Pick<RunIntent, 'changes' | 'setChange' | 'pin'>;

export const editsSet = ({ changes, setChange, pin }: Edits): boolean =>
  changes.length > 0 || setChange !== undefined || pin !== undefined;

/** Describes the change that the user must also make in the Helm values, manifest or custom resource. */
export function describeIntent({ changes, setChange, pin }: Edits): string {
  const terms = pin?.requirements.map(({ key, operator, values }) =>
    [key, operator, values && `(${values.join(', ')})`].filter(Boolean).join(' '),
  );
  const tolerated = pin?.tolerations.map(({ key }) => key).join(', ');
  return [
    describeChanges(changes),
    setChange && `these changes (${describeSetChange(setChange).join('; ')})`,
    pin?.restore && 'the former node affinity and tolerations',
    terms && `the required node affinity ${terms.join(', ')}`,
    tolerated && `tolerations for ${tolerated}`,
  ]
    .filter(Boolean)
    .join(', and ');
}

/** Suggests --claims-only, if that would let the user expand the PVCs without involving the owner. */
export const claimsOnlyNote = ({ changes, pin, replacesVolumes, isFromManifest }: RunIntent): string =>
  !pin && !isFromManifest && !replacesVolumes && changes.some(({ from, to }) => from.size !== to.size)
    ? 'To expand the PVCs now and change the volumeClaimTemplate later, add --claims-only. '
    : '';
