import type { Address } from '../../../model/command-line.ts';
import type { Finding } from '../../../model/finding.ts';
import type { NodeSelectorRequirement, StatefulSet, Toleration } from '../../../model/objects.ts';
import { describeChanges, type ClaimChange } from './change.ts';
import type { OperatorNeed } from './need.ts';
import type { NextStep } from './next-step.ts';

/** What a run does that matters to a StatefulSet's owner. */
export interface RunIntent {
  address: Address;
  set: StatefulSet;
  changes: ClaimChange[];
  pin?: { requirements: NodeSelectorRequirement[]; tolerations: Toleration[]; restore?: object };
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

export const editsSet = ({ changes, pin }: Pick<RunIntent, 'changes' | 'pin'>): boolean =>
  changes.length > 0 || pin !== undefined;

/** Describes the change that the user must also make in the Helm values, manifest or custom resource. */
export function describeIntent({ changes, pin }: Pick<RunIntent, 'changes' | 'pin'>): string {
  const terms = pin?.requirements.map(({ key, operator, values }) =>
    [key, operator, values && `(${values.join(', ')})`].filter(Boolean).join(' '),
  );
  const tolerated = pin?.tolerations.map(({ key }) => key).join(', ');
  return [
    describeChanges(changes),
    pin?.restore && 'the former node affinity and tolerations',
    terms && `the required node affinity ${terms.join(', ')}`,
    tolerated && `tolerations for ${tolerated}`,
  ]
    .filter(Boolean)
    .join(', and ');
}

/** Suggests --claims-only, if that would let the user expand the PVCs without involving the owner. */
export const claimsOnlyNote = ({ changes, pin, replacesVolumes }: RunIntent): string =>
  !pin && !replacesVolumes && changes.some(({ from, to }) => from.size !== to.size)
    ? 'To expand the PVCs now and change the volumeClaimTemplate later, add --claims-only. '
    : '';
