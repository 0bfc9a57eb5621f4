import type { Finding } from '../../../model/finding.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Pod } from '../../../model/objects.ts';
import { replacesVolume, type ReplicaPlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import { nounOf } from '../../../model/workload.ts';
import { pvRequirementsOf } from '../free-volumes.ts';
import { reasonsOf, schedulerFilter } from '../placement/fit.ts';
import { SchedulerCache, type NodeInfo, type PodVolumeInfo } from '../placement/scheduler-cache.ts';
import type { CheckInput } from './check.ts';
import { newVolumeOf } from './subject.ts';

const priorityOf = ({ spec }: Pod): number => spec.priority ?? 0;

const isUnschedulable = (pod: Pod): boolean =>
  !pod.spec.nodeName &&
  !isTemporary(pod) &&
  (pod.status?.conditions ?? []).some(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');

/** The disks that the replica's next pod will have. */
function podVolumesAfterTurn(
  cache: SchedulerCache,
  subject: CheckInput,
  replica: ReplicaPlan,
  pod: Pod,
): PodVolumeInfo[] {
  return cache.podVolumesOf({ pod }).map((podVolume) => {
    const plan = replica.volumes.filter(replacesVolume).find(({ claim }) => claim === podVolume.claim);
    const claim = cache.claim(pod.metadata.namespace, podVolume.claim);
    if (!plan || !claim) return podVolume;
    const volume = newVolumeOf(subject, plan);
    if (volume) return { ...podVolume, kind: 'bound', volume };
    const { className, bytes, ...demands } = pvRequirementsOf(claim, plan.to);
    return { kind: 'new', claim: podVolume.claim, className, bytes, demands };
  });
}

/** Puts on the node the Pending pods that the scheduler would put there first, and returns them. */
function admitWaitingPods(cache: SchedulerCache, nodeInfo: NodeInfo, waiting: Pod[]): Pod[] {
  return waiting
    .toSorted((a, b) => priorityOf(b) - priorityOf(a))
    .filter((pod) => {
      const podInfo = { pod };
      const fits = !schedulerFilter(cache, podInfo)(nodeInfo);
      if (fits) cache.put(podInfo, nodeInfo);
      return fits;
    });
}

/** Whether any node would take `next`, the pod that replaces `present`. */
export function nextNodeFindings(subject: CheckInput, replica: ReplicaPlan, present: Pod, next: Pod): Finding[] {
  const { snapshot, isNext } = subject;
  // Skip a replica that will move later: the planner has found it a node, where an earlier turn may have to free the room.
  if ((replica.to && !isNext) || next.spec.nodeName || snapshot.nodes.length === 0) return [];
  const cache = new SchedulerCache({
    ...snapshot,
    pods: snapshot.pods.filter(({ metadata }) => !metadata.deletionTimestamp),
  });
  const leaving = cache.podInfoOf(present);
  const home = leaving?.nodeInfo;
  if (!leaving || !home) return [];

  // Ignore Pending pods that the next pod would preempt, and those that fit already, which are Pending for some other reason.
  const waiting = snapshot.pods.filter(
    (pod) =>
      isUnschedulable(pod) &&
      (priorityOf(pod) >= priorityOf(next) || next.spec.preemptionPolicy === 'Never') &&
      claimNamesOf(pod).every((claim) => cache.claim(pod.metadata.namespace, claim)) &&
      schedulerFilter(cache, { pod })(home),
  );
  cache.put(leaving, undefined);
  // An ephemeral volume goes with its pod.
  const pod = { ...next, spec: { ...next.spec, volumes: next.spec.volumes?.filter(({ ephemeral }) => !ephemeral) } };
  const podInfo = { pod, podVolumes: podVolumesAfterTurn(cache, subject, replica, pod) };
  const obstacles = (): string | undefined => {
    const filter = schedulerFilter(cache, podInfo);
    return cache.nodeInfos.every(filter) ? reasonsOf(cache.nodeInfos, filter) : undefined;
  };

  const reasons = obstacles();
  if (reasons) {
    const message = `No node could take ${replica.name} after its stop. ${reasons}.`;
    return [
      {
        id: 'next-node',
        severity: 'error',
        message,
        fix: 'Uncordon a node that can mount its volumes, free up resources on one, or add one.',
      },
    ];
  }
  const first = admitWaitingPods(cache, home, waiting).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  if (first.length === 0 || !obstacles()) return [];
  return [
    {
      id: 'pending-pods',
      severity: 'error',
      message: `The Pending pod ${listOf(first)} would take ${replica.name}'s room on ${home.name} as soon as it stops, and no other node could take ${replica.name}.`,
      fix: `Make room for that pod elsewhere, delete it, or give the ${nounOf(replica.name)} a higher PriorityClass.`,
    },
  ];
}
