import { byName } from '../model/cluster-state.ts';
import { timeOf } from '../model/expansion.ts';
import type { Claim, ClusterEvent, KubeObject, Node, Pod, StorageClass, Volume } from '../model/objects.ts';
import { healthFilter, nodeFilter, nodeKeyOf } from '../planning/plan/placement/filters/node.ts';
import { allOf, SchedulerCache } from '../planning/plan/placement/scheduler-cache.ts';
import { byKey } from './inventory/grouping.ts';
import type { Survey } from './inventory/survey.ts';

/** Indexes that every StatefulSet shares, so that time stays linear in the cluster. */
export interface Lookup {
  nodes: Map<string, Node>;
  classes: Map<string, StorageClass>;
  claims: Map<string, Claim>;
  volumes: Map<string, Volume>;
  /** Oldest first. */
  eventsOf(object: KubeObject): ClusterEvent[];
  /** Where the pod's own selectors and tolerations let it run, whatever room there is and wherever its volumes are. */
  choicesOf(pod: Pod): { nodes: Set<string>; zones: Set<string> };
}

export function lookupOf(survey: Survey): Lookup {
  const events = Map.groupBy(
    survey.events.toSorted((a, b) => timeOf(a) - timeOf(b)),
    ({ involvedObject }) => involvedObject.uid ?? '',
  );
  const cache = new SchedulerCache({ ...survey, pods: [], claims: [], volumes: [] });
  return {
    nodes: byName(survey.nodes),
    classes: cache.classes,
    claims: byKey(survey.claims),
    volumes: byName(survey.volumes),
    eventsOf: ({ metadata }) => (metadata.uid && events.get(metadata.uid)) || [],
    choicesOf: ({ spec }) =>
      cache.memo(`choices ${nodeKeyOf(spec)}`, () => {
        const refuses = allOf([healthFilter(cache), nodeFilter(cache, spec)]);
        const nodeInfos = cache.nodeInfos.filter((nodeInfo) => !refuses(nodeInfo));
        return {
          nodes: new Set(nodeInfos.map(({ name }) => name)),
          zones: new Set(nodeInfos.flatMap(({ zone }) => zone ?? [])),
        };
      }),
  };
}
