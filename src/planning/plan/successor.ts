// The StatefulSet that a plan creates in place of the present one.
import { parseJson } from '../../model/json.ts';
import { FORMER_STRATEGY } from '../../model/marks.ts';
import type { StatefulSet } from '../../model/objects.ts';
import type { TemplatePlan } from '../../model/plan.ts';
import {
  changesPodTemplate,
  haveSameImmutableFields,
  reversedChange,
  setFieldsOf,
  withSetFields,
} from '../../model/set-fields.ts';
import { hasChanges, reversed, withChanges } from './owners/change.ts';
import { recreatedSetOf } from './owners/recreated-set.ts';

type UpdateStrategy = NonNullable<StatefulSet['spec']['updateStrategy']>;

/** Under OnDelete the controller restarts no pod for its new pod template. The annotation says what to put back. */
function withRolloutsOff(set: StatefulSet): StatefulSet {
  const former = { [FORMER_STRATEGY]: JSON.stringify(set.spec.updateStrategy ?? {}) };
  return {
    ...set,
    metadata: { ...set.metadata, annotations: { ...former, ...set.metadata.annotations } },
    spec: { ...set.spec, updateStrategy: { type: 'OnDelete' } },
  };
}

export const formerStrategyOf = (set: StatefulSet): UpdateStrategy | undefined =>
  parseJson(set.metadata.annotations?.[FORMER_STRATEGY]) as UpdateStrategy | undefined;

export function successorOf(set: StatefulSet, { claims = [], set: change }: Partial<TemplatePlan> = {}): StatefulSet {
  if (!change) return recreatedSetOf(set, claims);
  const changed = withSetFields(set, change.to, change.renames);
  // The templates stay exactly as they were asked for, unless a size has been raised during the run.
  const next = recreatedSetOf(
    changed,
    claims.filter((claim) => !hasChanges(changed, [claim])),
  );
  return changesPodTemplate(change) ? withRolloutsOff(next) : next;
}

/** The StatefulSet to create if the API server rejects `successor`. */
export function predecessorOf(successor: StatefulSet, { claims = [], set }: Partial<TemplatePlan> = {}): StatefulSet {
  const back = set && reversedChange(set);
  return back ? withSetFields(successor, back.to, back.renames) : withChanges(successor, reversed(claims));
}

export const isReplaced = (set: StatefulSet, plan: Partial<TemplatePlan> = {}): boolean =>
  hasChanges(set, plan.claims ?? []) &&
  (!plan.set || haveSameImmutableFields(setFieldsOf(set), setFieldsOf(successorOf(set, plan))));
