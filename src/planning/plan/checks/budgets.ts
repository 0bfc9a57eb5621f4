import { willHandOver } from '../../../model/members.ts';
import { namesOf } from '../../../model/cluster-state.ts';
import type { PodDisruptionBudget, Pod } from '../../../model/objects.ts';
import { isFinished, isReady } from '../../../model/pods.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import { listOf } from '../../../model/wording.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { otherMembersIn } from './group.ts';
import { podsToStop } from './subject.ts';

const scaled = (amount: number | string, total: number): number =>
  typeof amount === 'number' ? amount : Math.ceil((parseInt(amount) * total) / 100);

function judgePod(pod: Pod, { snapshot }: CheckInput): Verdict[] {
  // The eviction API doesn't check PodDisruptionBudgets for Pending or finished pods.
  if (pod.status?.phase === 'Pending' || isFinished(pod)) return [];
  const covers = ({ spec }: PodDisruptionBudget, { metadata }: Pod): boolean =>
    metadata.namespace === pod.metadata.namespace && matchesSelector(spec?.selector, metadata.labels);
  const budgets = snapshot.budgets.filter((budget) => covers(budget, pod));
  const [budget] = budgets;
  if (!budget) return [];
  const { name } = pod.metadata;
  if (budgets.length > 1) {
    const message = `${name} is covered by several PodDisruptionBudgets (${listOf(namesOf(budgets))}), so it can never be evicted.`;
    return [{ message, fix: 'Narrow their selectors, or delete some, until only one matches the pod.' }];
  }

  const covered = snapshot.pods.filter((each) => covers(budget, each));
  const expected = Math.max(covered.length, budget.status?.expectedPods ?? 0);
  const { minAvailable = 0, maxUnavailable, unhealthyPodEvictionPolicy } = budget.spec ?? {};
  const wanted =
    maxUnavailable === undefined ? scaled(minAvailable, expected) : expected - scaled(maxUnavailable, expected);
  if (!isReady(pod)) {
    const healthy = covered.filter(isReady).length;
    if (unhealthyPodEvictionPolicy === 'AlwaysAllow' || (wanted > 0 && healthy >= wanted)) return [];
    return [
      {
        message: `PodDisruptionBudget ${budget.metadata.name} doesn't allow evicting ${name}, which isn't Ready: ${healthy} of ${wanted} required pods are healthy.`,
        fix: "Set spec.unhealthyPodEvictionPolicy: AlwaysAllow on the PodDisruptionBudget. That affects only pods that aren't Ready.",
      },
    ];
  }
  if (wanted < expected) return [];
  return [
    {
      message: `PodDisruptionBudget ${budget.metadata.name} can never allow evicting ${name}: it requires ${wanted} of ${expected} pods available.`,
      fix: 'Relax it for this change. If it covers only the leader, give --leader-selector and --switchover.',
    },
  ];
}

export const budget: Check = {
  id: 'budget',
  judge(subject) {
    const { leadership } = subject.snapshot.application ?? {};
    // A PodDisruptionBudget that selects the leader's label stops covering the pod after the switchover.
    const handsOver = subject.replicas.filter(({ name }) => willHandOver(leadership, name));
    const follower = [...subject.replicas, ...otherMembersIn(subject)].find(
      ({ name, pod }) => pod && !leadership?.names?.includes(name),
    )?.pod;
    return podsToStop(subject).flatMap((pod) => {
      if (!follower || !handsOver.some((replica) => replica.pod === pod)) return judgePod(pod, subject);
      return judgePod({ ...pod, metadata: { ...pod.metadata, labels: follower.metadata.labels } }, subject);
    });
  },
};
