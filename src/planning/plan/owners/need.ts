import { HOLD } from '../../../model/marks.ts';
import type { Pod, StatefulSet } from '../../../model/objects.ts';
import type { NeededFor } from '../../../model/pause-cost.ts';

/** Why an operator must run while its pods restart. `why` is a clause. */
export interface OperatorNeed {
  neededFor: NeededFor;
  why: string;
}

/** What an operator's source code says about whether its pods need it. */
export type KnownNeed = OperatorNeed | 'none' | 'unknown';

const NON_OPERATOR_FINALIZERS = [HOLD, 'orphan', 'foregroundDeletion'];

/**
 * Whether the pods need their operator. For a known operator we have the answer. For any other, we assume that a
 * readiness gate or a finalizer on the pods belongs to the operator.
 */
export function operatorNeedOf(
  operator: { need: KnownNeed } | undefined,
  set: StatefulSet,
  pods: Pod[],
): OperatorNeed | undefined {
  if (operator && operator.need !== 'unknown') return operator.need === 'none' ? undefined : operator.need;
  const all = [set.spec.template, ...pods];
  const [gate] = all.flatMap(({ spec }) => spec?.readinessGates ?? []);
  if (gate) return { neededFor: 'start', why: `they have the readiness gate ${gate.conditionType}` };
  const finalizer = all
    .flatMap(({ metadata }) => metadata?.finalizers ?? [])
    .find((each) => !NON_OPERATOR_FINALIZERS.includes(each));
  return finalizer ? { neededFor: 'start', why: `they have the finalizer ${finalizer}` } : undefined;
}

export const describeNeed = ({ metadata }: StatefulSet, { neededFor, why }: OperatorNeed): string =>
  `The pods of ${metadata.name} need their operator to ${neededFor === 'start' ? 'start' : 'fail over'}: ${why}.`;
