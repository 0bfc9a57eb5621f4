import type { Topology } from '../../../model/cluster-state.ts';
import { type LabelSelector, type Pod, type PodSpec, type Volume } from '../../../model/objects.ts';
import { ordinalAfter, podNameOf } from '../../../model/replicas.ts';
import { isPodOf, podOfReplica, isBlockingPod, type Workload } from '../../../model/workload.ts';
import { healthFilter } from './filters/node.ts';
import { reasonsOf, schedulerFilter } from './fit.ts';
import { replacementOf } from './replacement.ts';
import { allOf, SchedulerCache, type PodVolumeInfo, type PodInfo, type NodeInfo } from './scheduler-cache.ts';

export interface NextNodes {
  pod: Pod;
  /** The workload's selector. */
  selector?: LabelSelector;
  /** The nodes where we want the pod to be scheduled. */
  open: NodeInfo[];
  /** The other nodes where the scheduler could put it. */
  unwanted: NodeInfo[];
  /** The scheduler has more to do for the pod than pick a node, so we can't bind it ourselves. */
  needsScheduler?: boolean;
  /** Why no allowed node can take the pod any more. */
  blocked?: string;
}

const needsScheduler = (spec: PodSpec): boolean =>
  (spec.schedulerName ?? 'default-scheduler') !== 'default-scheduler' ||
  !!spec.resourceClaims?.length ||
  !!spec.schedulingGates?.length ||
  !!spec.volumes?.some(({ ephemeral }) => ephemeral);

/**
 * Where a replica's next pod could be scheduled if it uses `volumes`. Those PVs also replace the PVs of the PVCs in
 * `covered`, which the pod mounts by name.
 */
export function nextNodesOf(
  topology: Topology,
  set: Workload,
  ordinal: number,
  allowed: string[],
  volumes: Volume[],
  covered: string[] = [],
): NextNodes {
  const { name: setName, namespace } = set.metadata;
  const name = podNameOf(setName, ordinal);
  const here = topology.pods.filter(({ metadata }) => metadata.namespace === namespace);
  const old = podOfReplica(here, name);
  const leaving = new Set(here.filter((pod) => isPodOf(name, pod) || isBlockingPod(pod, name)));
  // A pod that is terminating may have freed its room by the time that ours is scheduled.
  const cache = new SchedulerCache({
    ...topology,
    pods: topology.pods.filter((pod) => !leaving.has(pod) && !pod.metadata.deletionTimestamp),
  });
  const pod = replacementOf(set, ordinal, old);
  const shared = (set.spec.template.spec?.volumes ?? []).flatMap(
    (volume) => volume.persistentVolumeClaim?.claimName ?? [],
  );
  const podInfo: PodInfo = {
    pod,
    podVolumes: [
      ...volumes.map((volume): PodVolumeInfo => ({
        kind: 'bound',
        claim: volume.spec.claimRef?.name ?? '',
        bytes: 0n,
        volume,
      })),
      ...cache.podVolumesOf({ pod }).filter(({ claim }) => shared.includes(claim) && !covered.includes(claim)),
    ],
  };
  const schedulerRejects = schedulerFilter(cache, podInfo);
  const rejects = allOf([healthFilter(cache), schedulerRejects]);
  const wanted = allowed.flatMap((node) => cache.nodeInfo(node) ?? []);
  const fitting = wanted.filter((nodeInfo) => !rejects(nodeInfo));
  if (fitting.length === 0) {
    const reasons = wanted.length > 0 ? reasonsOf(wanted, rejects) : `${allowed.join(', ')}: gone`;
    return { pod, open: [], unwanted: [], blocked: `No planned node can take ${name} any more. ${reasons}.` };
  }

  // Replicas may share their allowed nodes, so each is kept off those that another has taken meanwhile.
  const siblingsOn = ({ podInfos }: NodeInfo): number =>
    [...podInfos].filter(
      ({ pod: { metadata } }) => metadata.namespace === namespace && ordinalAfter(setName, metadata.name) !== undefined,
    ).length;
  const fewest = Math.min(...fitting.map(siblingsOn));
  const open = new Set(fitting.filter((nodeInfo) => siblingsOn(nodeInfo) === fewest));
  return {
    pod,
    selector: set.spec.selector,
    open: [...open],
    unwanted: cache.nodeInfos.filter((nodeInfo) => !open.has(nodeInfo) && !schedulerRejects(nodeInfo)),
    // We bind only one pod.
    needsScheduler:
      (set.desiredPods ?? 1) > 1 || needsScheduler({ ...pod.spec, volumes: set.spec.template.spec?.volumes }),
  };
}
