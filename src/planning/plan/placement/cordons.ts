import { warning, type Finding } from '../../../model/finding.ts';
import type { Goal } from '../../../model/goal.ts';
import type { Labels, Pod } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import { fullNameOf } from './displaced.ts';
import { nodeFilter } from './filters/node.ts';
import type { SchedulerCache, NodeInfo } from './scheduler-cache.ts';
import type { Choice } from './search.ts';
import { CORDON, tolerates } from './taints.ts';
import { sourceTest } from './where.ts';

/** The operators that watch for cordons, and the default labels of their primaries' pods. */
const REACTIONS: { isPrimary: (labels: Labels) => boolean; does: string }[] = [
  {
    isPrimary: (labels) => labels['spilo-role'] === 'master' || labels['spilo-role'] === 'primary',
    does: "Zalando's postgres-operator switches over, or deletes the pod if it has no replica",
  },
  {
    isPrimary: (labels) => 'cnpg.io/cluster' in labels && (labels['cnpg.io/instanceRole'] ?? labels.role) === 'primary',
    does: 'CloudNativePG switches over',
  },
];

/** Warns of the primaries that their operators will move as soon as these nodes are cordoned. */
export function primariesOn(nodes: string[], pods: Pod[]): Finding[] {
  const cordoned = new Set(nodes);
  const there = pods.filter((pod) => cordoned.has(pod.spec.nodeName ?? '') && !isFinished(pod));
  return REACTIONS.flatMap(({ isPrimary, does }) => {
    const primaries = there.filter(({ metadata }) => isPrimary(metadata.labels ?? {}));
    if (primaries.length === 0) return [];
    return warning(
      'cordon-failover',
      `When a primary's node is cordoned, ${does}. That will happen to ${listOf(primaries.map((pod) => `${fullNameOf(pod)} on ${pod.spec.nodeName}`))}.`,
      'Switch over at a time of your choice first. Or use relocate with only --to-node, --to-node-selector or --to-zone, which cordons nothing.',
    );
  });
}

/** The nodes that the user asked the replicas to leave, and where one of them could be scheduled again. */
export function nodesToCordon(cache: SchedulerCache, { where = {}, pin }: Goal, choices: Choice[]): string[] {
  const [first] = choices.filter(({ stops }) => stops);
  // With --pin, node affinity already excludes those nodes.
  if (!first || pin || tolerates(first.candidate.after.pod.spec, CORDON)) return [];
  const [isSource, refuses] = [sourceTest(where), nodeFilter(cache, first.candidate.after.pod.spec)];
  const mayTake = (nodeInfo: NodeInfo): boolean =>
    choices.some(
      ({ candidate, nodeInfo: target, stops }) =>
        stops && candidate.boundVolumes.every(({ reachFilter }) => reachFilter(target) ?? !reachFilter(nodeInfo)),
    );
  return cache.nodeInfos
    .filter((nodeInfo) => isSource(nodeInfo.node) && !refuses(nodeInfo) && mayTake(nodeInfo))
    .map(({ name }) => name);
}
