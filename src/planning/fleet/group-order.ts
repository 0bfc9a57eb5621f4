import { turnRankOf } from '../../model/group.ts';
import { setKey } from '../../model/marks.ts';
import { needsTurn } from '../../model/plan.ts';
import type { PlannedChange } from '../submission.ts';

function rankOf({ result: { plan, openTurn } }: PlannedChange): number {
  const turns = plan?.replicas.filter(needsTurn) ?? [];
  return turnRankOf({
    hasOpenTurn: openTurn !== undefined,
    hasDown: turns.some(({ state }) => state === 'down'),
    hasLeader: turns.some(({ name }) => plan?.leaders?.includes(name)),
  });
}

/**
 * The StatefulSets' keys in the order of their turns, if that isn't the order of `jobs`. Those of one group change
 * places only with each other.
 */
export function groupOrderOf(jobs: PlannedChange[]): string[] | undefined {
  const groups = Map.groupBy(jobs, ({ result: { namespace, name, plan } }) =>
    setKey(namespace, [name, ...(plan?.group ?? [])].sort()[0] ?? name),
  );
  const moved = new Map<PlannedChange, PlannedChange | undefined>();
  for (const members of groups.values()) {
    const sorted = members.toSorted((a, b) => rankOf(a) - rankOf(b));
    members.forEach((job, index) => moved.set(job, sorted[index]));
  }
  if (jobs.every((job) => moved.get(job) === job)) return undefined;
  return jobs.map((job) => (moved.get(job) ?? job).result).map(({ namespace, name }) => setKey(namespace, name));
}
