import { notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import { pauseCost } from '../../../model/pause-cost.ts';
import type { Pause } from './check-operator.ts';
import type { RunIntent } from './intent.ts';
import { describeNeed } from './need.ts';

export interface PauseFacts {
  pause: Pause;
  /** From `--pause-deployment`. */
  deployment?: string;
  /** What is paused already, by the user or for another StatefulSet. */
  pausedByOthers?: string;
}

/** The refusal to restart a pod whose operator someone else has paused. It is raised before each eviction too. */
export const pausedByOthers = ({ set, need }: Pick<Required<RunIntent>, 'set' | 'need'>, label: string): Finding =>
  refusal(
    'owner-needed',
    `${label} is paused, so no replica may restart. ${describeNeed(set, need)}`,
    'Unpause it, or finish the operation that paused it. --pause-owner and --pause-deployment pause it only to replace the StatefulSet.',
  );

/** When the operator is paused, what that costs, and whether the pods can restart. */
export function checkPause(intent: RunIntent, facts: PauseFacts): Finding[] {
  const { set, need, restarts, pin, changes } = intent;
  const { pause, deployment } = facts;
  const cost = pauseCost({ neededFor: need?.neededFor, deployment });
  if (need && restarts && facts.pausedByOthers) return [pausedByOthers({ set, need }, facts.pausedByOthers)];
  if (need && pin) {
    const message = `--pin needs the operator paused while the replicas restart. ${describeNeed(set, need)}`;
    return [refusal('owner-needed', message, "Leave out --pin, and put the node affinity in the operator's resource.")];
  }
  if (pause !== 'ours') return [];
  if (!need)
    return [
      notice('owner-paused', `The operator is paused during the run, and stays paused if the run fails. ${cost}`, ''),
    ];
  const when =
    changes.length > 0
      ? `It is paused only to replace the StatefulSet, never while a replica restarts. ${cost}`
      : "The StatefulSet isn't replaced, so the operator won't be paused.";
  const fix = "If they don't need it, add --accept owner-needed to pause it for the whole run.";
  return [warning('owner-needed', `${describeNeed(set, need)} ${when}`, fix)];
}
