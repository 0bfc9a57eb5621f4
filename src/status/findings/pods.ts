import type { Topology } from '../../model/cluster-state.ts';
import type { Finding } from '../../model/finding.ts';
import type { Pod } from '../../model/objects.ts';
import { claimNamesOf, isHeld, isReady, podProblemOf } from '../../model/pods.ts';
import { isShared, type Replica } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { explainPending, type Explanation } from '../../planning/plan/placement/explain.ts';
import { healthFilter, nodeFilter } from '../../planning/plan/placement/filters/node.ts';
import { otherPodsFilter } from '../../planning/plan/placement/fit.ts';
import { allOf, SchedulerCache } from '../../planning/plan/placement/scheduler-cache.ts';
import { isLocal, isMountable, canMount } from '../../planning/plan/placement/volumes.ts';
import { finding } from '../catalog.ts';
import { isUnscheduled } from '../inventory/survey.ts';
import { hasLostDisk } from './lost-disks.ts';
import {
  eachPodOf,
  replicasInScale,
  firstFew,
  isInTurn,
  lastWarning,
  lines,
  verb,
  type RuleContext,
  type FindingRule,
} from './rule.ts';

const MOST_EXPLAINED = 5;

const troubled = (subject: RuleContext, test: (pod: Pod) => boolean): (Replica & { pod: Pod })[] =>
  replicasInScale(subject)
    .flatMap((replica) => (isInTurn(subject, replica.name) ? [] : eachPodOf(subject, replica)))
    .filter(({ pod }) => test(pod));

/** In a list, only the pods of the same StatefulSet are considered, so that the time doesn't grow with the cluster. */
function topologyFor({ survey, lookup, replicas }: RuleContext, pod: Pod): Topology {
  if (survey.scope.name !== undefined) return survey;
  const claims = claimNamesOf(pod).flatMap((name) => lookup.claims.get(`${pod.metadata.namespace}/${name}`) ?? []);
  const volumes = claims.flatMap(({ spec }) => lookup.volumes.get(spec.volumeName ?? '') ?? []);
  return { ...survey, pods: replicas.flatMap((replica) => replica.pod ?? []), claims, volumes };
}

/** Not every pod and free PV has been read. So a missing one is given as the reason only if the scheduler says so too. */
function explain(
  subject: RuleContext,
  { pod, volumes }: Replica & { pod: Pod },
  topology: Topology,
): Explanation | undefined {
  const { unread } = subject.survey;
  const said = podProblemOf(pod) ?? '';
  if (unread.has('persistentvolumeclaims')) return undefined;
  for (const { claim, volume } of volumes) {
    if (!claim || volume) continue;
    if (claim.spec.volumeName || unread.has('storageclasses') || !/volume/i.test(said)) return undefined;
  }
  if (pod.spec.affinity?.podAffinity && !said.includes('pod affinity')) {
    const affinity = { ...pod.spec.affinity, podAffinity: undefined };
    return explainPending(topology, { ...pod, spec: { ...pod.spec, affinity } });
  }
  return explainPending(topology, pod);
}

/** The destination flags for a place where the pod could run if its volumes could be mounted there. */
function destinationFlags(topology: Topology, { pod, volumes }: Replica & { pod: Pod }): string[] | undefined {
  const cache = new SchedulerCache(topology);
  const refuses = allOf([healthFilter(cache), nodeFilter(cache, pod.spec), otherPodsFilter(cache, { pod })]);
  const nodeInfo = cache.nodeInfos.find((each) => !refuses(each));
  // A PVC that replicas share is never copied.
  if (!nodeInfo || volumes.some((each) => isShared(each) && each.volume && !canMount(nodeInfo.node, each.volume)))
    return undefined;
  const local = volumes.some(({ volume }) => volume && isLocal(volume));
  return nodeInfo.zone && !local ? ['--to-zone', nodeInfo.zone] : ['--to-node', nodeInfo.name];
}

function pending(subject: RuleContext, replica: Replica & { pod: Pod }): Finding {
  const { name, ordinal, pod } = replica;
  const which = isStatefulSet(subject.name) ? ['--replica', String(ordinal)] : [];
  const topology = topologyFor(subject, pod);
  const explanation = explain(subject, replica, topology);
  const said = podProblemOf(pod)?.replace(/,? ?(no new claims to deallocate|preemption:).*$/s, '');
  const message = lines(explanation?.message ?? `${name} is Pending.`, said && `The scheduler says: ${said}`);
  const where = explanation?.volumeBound && destinationFlags(topology, replica);
  const beyondReach = replica.volumes.flatMap(({ volume }) =>
    volume && !isMountable(volume, topology.nodes) ? volume : [],
  );
  if (where && beyondReach.some(isLocal)) {
    const fix = 'Bring its node back. If that is gone permanently, delete its Node object, and run status again.';
    return finding('pod-pending', 'error', message, fix);
  }
  if (where && beyondReach.length > 0) {
    const rescue = subject.plugin('relocate', ...which, ...where, '--strategy', 'snapshot');
    return finding(
      'pod-pending',
      'error',
      message,
      'Add a node that can attach its PV. Or, if the CSI driver supports snapshots, move it with a snapshot:',
      rescue,
    );
  }
  if (where) {
    const rescue = subject.plugin('relocate', ...which, ...where, '--allow-copy');
    return finding(
      'pod-pending',
      'error',
      message,
      'Add a node that can attach its PV, or copy the data to another node:',
      rescue,
    );
  }
  const events = subject.kubectl('events', '--for', `pod/${name}`);
  return finding(
    'pod-pending',
    said || explanation ? 'error' : 'warning',
    message,
    "Fix that, then check the pod's Events:",
    events,
  );
}

export const podsPending: FindingRule = (subject) => {
  const replicas = troubled(subject, isUnscheduled).filter((replica) => !hasLostDisk(subject, replica));
  const rest = replicas.splice(MOST_EXPLAINED).map(({ name }) => name);
  const more = rest.length === 0 ? [] : [`${listOf(rest)} ${verb(rest, 'is', 'are')} Pending too.`];
  return [
    ...replicas.map((replica) => pending(subject, replica)),
    ...more.map((message) => finding('pod-pending', 'warning', message)),
  ];
};

export const podsUnready: FindingRule = (subject) => {
  const replicas = troubled(
    subject,
    (pod) =>
      !!pod.spec.nodeName && !!pod.status?.phase && !isReady(pod) && !(isHeld(pod) && pod.metadata.deletionTimestamp),
  );
  const [first] = replicas;
  if (!first) return [];
  const reasons = replicas.map(({ name, pod }) => {
    if (pod.metadata.deletionTimestamp) return `${name} is stopping.`;
    const why = [podProblemOf(pod), lastWarning(subject, pod)].filter(Boolean).join('; ');
    return `${name} is not Ready${why ? `: ${why}` : '.'}`;
  });
  const look = subject.kubectl('describe', 'pod', first.name);
  return [finding('pod-unready', 'warning', lines(...firstFew(reasons)), 'For details:', look)];
};

export const podsMissing: FindingRule = (subject) => {
  if (!subject.exists || subject.survey.unread.has('pods')) return [];
  const names = replicasInScale(subject).flatMap(({ name, pod, leftover }) =>
    pod || leftover || isInTurn(subject, name) ? [] : name,
  );
  if (names.length === 0) return [];
  return [
    finding(
      'pod-missing',
      'warning',
      `${listOf(names)} ${verb(names, 'has', 'have')} no pod.`,
      ...(isStatefulSet(subject.name)
        ? [
            'The StatefulSet controller may be waiting for another replica, or failing to create the pod. See its Events:',
            subject.kubectl('events', '--for', `statefulset/${subject.name}`),
          ]
        : [
            'Its ReplicaSet may be failing to create the pod. See its conditions:',
            subject.kubectl('describe', subject.name),
          ]),
    ),
  ];
};
