// A run from manifests that were printed for review must not change a replica that the reviewed plan doesn't list.

import { readSet } from '../../kube/read.ts';
import type { Goal } from '../../model/goal.ts';
import { needsTurn, type Plan } from '../../model/plan.ts';
import { Problem } from '../../model/problem.ts';
import { ordinalsOf, podNameOf } from '../../model/replicas.ts';
import { count, listOf } from '../../model/wording.ts';
import type { Session } from '../../planning/session.ts';

export function planExceedsReview(plan: Plan, names: string[]): Problem {
  const restarts = count(plan.replicas.filter(({ restart }) => restart).length, 'restart');
  return new Problem(
    'refused',
    `The plan for ${plan.namespace}/${plan.name} was reviewed with ${restarts}, and would now have to change ${listOf(names)} too.`,
    { id: 'plan-outdated', fix: 'Print the manifests again, and have the new plan reviewed.' },
  );
}

/** Throws if the StatefulSet has been scaled up since, so that the run would do more than was reviewed. */
export async function requireAsReviewed({ cluster, given }: Session, plan: Plan, goal: Goal): Promise<void> {
  const set = given.isReviewed && (await readSet({ cluster, namespace: plan.namespace, name: plan.name }));
  if (!set) return;
  const takesNewReplicas = !goal.ordinals && plan.command !== 'rollback';
  const added = ordinalsOf(set).filter((ordinal) => {
    const replica = plan.replicas.find((each) => each.ordinal === ordinal);
    // A replica that had no pod was reviewed without a restart, and would need one now.
    return replica ? replica.state === 'absent' && needsTurn(replica) : takesNewReplicas;
  });
  if (added.length > 0)
    throw planExceedsReview(
      plan,
      added.map((ordinal) => podNameOf(plan.name, ordinal)),
    );
}

/** Throws if a plan that was made again during the run has turns that the reviewed plan didn't have. */
export function requireNoMoreTurns(reviewed: Plan, plan: Plan): void {
  const namesIn = ({ replicas }: Plan): string[] => replicas.filter(needsTurn).map(({ name }) => name);
  const added = namesIn(plan).filter((name) => !namesIn(reviewed).includes(name));
  if (added.length > 0) throw planExceedsReview(reviewed, added);
}
