// Where the pods would go that a drain evicts, and which of them would stay Pending.
import type { Topology } from '../../../model/cluster-state.ts';
import type { NodeConstraints } from '../../../model/goal.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Labels, Metadata, Pod } from '../../../model/objects.ts';
import { isFinished } from '../../../model/pods.ts';
import { parseSelector } from '../../../model/selectors.ts';
import { kindOf, workloadOfPod, type WorkloadKind } from '../../../model/workload.ts';
import { healthFilter, nodeAffinityRejection, nodeFilter, requiredTermsOf } from './filters/node.ts';
import { provisionFilter, volumeBindingFilter } from './filters/storage.ts';
import { otherPodsFilter, reasonsOf, schedulerFilter } from './fit.ts';
import { allOf, SchedulerCache, type Filter, type NodeInfo, type PodInfo } from './scheduler-cache.ts';
import { nodesNeeded, type UnschedulablePod } from './shortfall.ts';
import { canMount, isLocal } from './volumes.ts';
import { destinationTest, evacuatedNodes, sourceTest, withEvacuated, zonesNamedBy } from './where.ts';
import { HOSTNAME } from './zones.ts';

/**
 * What a drain does to a pod. It skips an `ignored` pod and evicts the others: a StatefulSet's `replica`, a pod that is
 * `replaced` by its controller, or one that is `lost` because it has no controller.
 */
export type DrainEffect = 'ignored' | 'replica' | 'replaced' | 'lost';

export const controllerOf = ({ metadata }: Pod): NonNullable<Metadata['ownerReferences']>[number] | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

export const fullNameOf = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;

export function drainEffectOf(pod: Pod): DrainEffect {
  const { kind, apiVersion } = controllerOf(pod) ?? {};
  const isMirror = pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  if (isFinished(pod) || pod.metadata.deletionTimestamp || isTemporary(pod) || isMirror || kind === 'DaemonSet')
    return 'ignored';
  if (!kind) return 'lost';
  // OpenKruise also has a kind named StatefulSet, in its own API group.
  return kind === 'StatefulSet' && !apiVersion?.includes('.') ? 'replica' : 'replaced';
}

/** A pod that a drain would leave Pending. A new node helps only if the cause is `room`. */
export type StrandedPod = { pod: Pod } & (
  { cause: 'volume'; claim: string } | { cause: 'affinity' } | { cause: 'room'; reasons(): string }
);

export interface Displacement {
  stranded: StrandedPod[];
  /** The nodes to add for those of these pods that lack room, such as `1 node in zone-a`. */
  nodesNeeded(pods: StrandedPod[]): string;
}

/** Like `schedulerFilter`, but assumes that a PV which the node can't mount will be copied. */
const copyingFilter = (cache: SchedulerCache, podInfo: PodInfo): Filter =>
  allOf([
    nodeFilter(cache, podInfo.pod.spec),
    ...cache.podVolumesOf(podInfo).map((podVolume): Filter => {
      const [bindingFilter, copyFilter] = [volumeBindingFilter(cache, podVolume), provisionFilter(cache, podVolume)];
      return (nodeInfo) => bindingFilter(nodeInfo) && copyFilter(nodeInfo);
    }),
    otherPodsFilter(cache, podInfo),
  ]);

/** The pod that replaces this one gets new PVs for its generic ephemeral volumes. */
function renewEphemeralVolumes(cache: SchedulerCache, podInfo: PodInfo): void {
  const { metadata, spec } = podInfo.pod;
  const claims = (spec.volumes ?? []).flatMap(({ name, ephemeral }) => (ephemeral ? `${metadata.name}-${name}` : []));
  podInfo.podVolumes = cache
    .podVolumesOf(podInfo)
    .map((each) => (claims.includes(each.claim) ? { ...each, kind: 'new' } : each));
}

/** Whether the pod's nodeSelector or node affinity excludes every node that could be added in place of its own. */
function selectsOnlyEvacuated({ spec }: Pod, origin: NodeInfo, { fromSelector }: NodeConstraints): boolean {
  const name = `not-${origin.name}`;
  const like: Labels = { ...origin.labels, [HOSTNAME]: name };
  const expressions = (requiredTermsOf(spec) ?? []).flatMap(({ matchExpressions = [] }) => matchExpressions);
  // A new node must not match --from-node-selector, so it must differ in one of that selector's labels.
  const variants = (fromSelector === undefined ? [] : parseSelector(fromSelector)).flatMap(({ key }) => {
    const { [key]: _, ...without } = like;
    const wanted = expressions.flatMap((each) => (each.key === key ? (each.values ?? []) : []));
    return [without, ...[name, ...wanted].map((value) => ({ ...without, [key]: value }))];
  });
  const isEvacuated = sourceTest({ fromSelector });
  const couldRun = (labels: Labels): boolean =>
    !isEvacuated({ metadata: { name, labels } }) && !nodeAffinityRejection(spec, { ...origin, name, labels });
  return !nodeAffinityRejection(spec, origin) && ![like, ...variants].some(couldRun);
}

/**
 * Simulates a drain of the evacuated nodes, for the pods with these `effects`. Replicas among them are left for another
 * `evacuate` like this one, so they must fit in its destination. It would copy the PVs of the `copied` kinds.
 */
export function simulateDrain(
  topology: Topology,
  where: NodeConstraints,
  effects: DrainEffect[],
  copied: WorkloadKind[] = [],
): Displacement {
  const cache = new SchedulerCache(withEvacuated(topology, where));
  const evacuated = new Set(evacuatedNodes(where, topology.nodes).map(({ metadata }) => metadata.name));
  const remaining = cache.nodeInfos.filter(({ name }) => !evacuated.has(name));
  const isDestination = destinationTest(where);
  const destination = remaining.filter(({ node }) => isDestination(node));
  const sizeOf = (podInfo: PodInfo, resource: string): number => cache.usageOf(podInfo).requests.get(resource) ?? 0;
  const displaced = cache.nodeInfos
    .flatMap((origin) =>
      evacuated.has(origin.name) ? [...origin.podInfos].map((podInfo) => ({ podInfo, origin })) : [],
    )
    .filter(({ podInfo }) => effects.includes(drainEffectOf(podInfo.pod)));
  for (const { podInfo } of displaced) {
    renewEphemeralVolumes(cache, podInfo);
    cache.put(podInfo, undefined);
  }
  displaced.sort(
    ({ podInfo: a }, { podInfo: b }) =>
      sizeOf(b, 'memory') - sizeOf(a, 'memory') || sizeOf(b, 'cpu') - sizeOf(a, 'cpu'),
  );

  const stranded: StrandedPod[] = [];
  const unschedulable = new Map<Pod, UnschedulablePod>();
  for (const { podInfo, origin } of displaced) {
    const { pod } = podInfo;
    const isReplica = drainEffectOf(pod) === 'replica';
    const workloadName = workloadOfPod(pod);
    const mayCopy = (isReplica || workloadName !== undefined) && copied.includes(kindOf(workloadName ?? ''));
    const rejects = allOf([healthFilter(cache), (mayCopy ? copyingFilter : schedulerFilter)(cache, podInfo)]);
    const nodeInfos = isReplica ? destination : remaining;
    const nodeInfo = nodeInfos.find((candidate) => !rejects(candidate));
    if (nodeInfo) {
      cache.put(podInfo, nodeInfo);
      continue;
    }
    const local = cache
      .podVolumesOf(podInfo)
      .find(
        (each) =>
          each.kind === 'bound' && isLocal(each.volume) && !remaining.some(({ node }) => canMount(node, each.volume)),
      );
    if (local && !mayCopy) {
      stranded.push({ pod, cause: 'volume', claim: local.claim });
    } else if (
      remaining.every((each) => nodeAffinityRejection(pod.spec, each)) &&
      selectsOnlyEvacuated(pod, origin, where)
    ) {
      stranded.push({ pod, cause: 'affinity' });
    } else {
      stranded.push({ pod, cause: 'room', reasons: () => reasonsOf(nodeInfos, rejects) });
      const keepsApart = isReplica || pod.spec.affinity?.podAntiAffinity;
      const workload = keepsApart ? controllerOf(pod)?.uid : undefined;
      unschedulable.set(pod, { podInfo, origin, workload, zones: isReplica ? zonesNamedBy(where) : undefined });
    }
  }
  return {
    stranded,
    nodesNeeded: (pods) =>
      nodesNeeded(
        cache,
        pods.flatMap(({ pod }) => unschedulable.get(pod) ?? []),
      ),
  };
}
