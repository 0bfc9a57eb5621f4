import { holdNote } from '../../model/finalizers.ts';
import type { Settings } from '../../model/goal.ts';
import { BLOCKING_ROLE, HOLD, HOLD_NOTE } from '../../model/marks.ts';
import { type LabelSelector, type Node, type Pod, type PodSpec, type StatefulSet } from '../../model/objects.ts';
import { isStatefulSet, TEMPLATE_HASH } from '../../model/workload.ts';
import { idleSpec } from './keeper.ts';
import { temporaryName, type OperationRef } from './names.ts';
import { MESH_ANNOTATIONS, moverAnnotations, moverLabels } from './pod-parts.ts';
import type { MoverConstraints } from './resources.ts';

/** A short-lived pod of ours whose affinity matches one replica, and no other pod. */
export interface SteeringPod {
  /**
   * - `attract`: the scheduler prefers its node.
   * - `repel`: the scheduler rules out every node that has the same `topologyKey` label as its node.
   * - `block`: the same, with a label that every candidate node has, so that the replica waits for us to bind it.
   */
  effect: 'attract' | 'repel' | 'block';
  node: Node;
  topologyKey: string;
  /** It would keep the replica off the node of its old PV, so it must not exist while the turn can be given up. */
  atRelease?: boolean;
}

export const STEERING_ROLE = 'steering';

/** The kubelet ends the pod after this long, even if its image never arrives, and the scheduler then ignores it. */
const LIFETIME_SECONDS = { beforeStop: 60, atRelease: 20 };

/** The scheduler adds up these terms and the replica's own, each of weight 100 at most. */
const ATTRACTING_TERMS = 10;

/** Selects a replica's next pods. Charts often give other kinds of pods a Deployment's labels, so the hash is required. */
function selectorOf({ name, selector }: SteeredReplica): LabelSelector {
  if (isStatefulSet(name)) return { matchLabels: { 'statefulset.kubernetes.io/pod-name': name } };
  const ofDeployment = { key: TEMPLATE_HASH, operator: 'Exists' };
  return { ...selector, matchExpressions: [...(selector?.matchExpressions ?? []), ofDeployment] };
}

function affinityFor(replica: SteeredReplica, { effect, topologyKey }: SteeringPod): PodSpec['affinity'] {
  const term = { topologyKey, labelSelector: selectorOf(replica) };
  if (effect !== 'attract') return { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const terms = Array.from({ length: ATTRACTING_TERMS }, () => ({ weight: 100, podAffinityTerm: term }));
  return { podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms } };
}

export interface SteeredReplica {
  name: string;
  namespace: string;
  spec: PodSpec;
  /** The workload's selector. */
  selector?: LabelSelector;
}

/** The scheduler honours the affinity of a pod as soon as it has a node, so nothing waits for this one to start. */
export function steeringPod(
  operation: OperationRef,
  settings: Settings,
  { replica, steering, terms }: { replica: SteeredReplica; steering: SteeringPod; terms: MoverConstraints },
): Pod {
  const { effect, node, topologyKey, atRelease } = steering;
  const { name } = node.metadata;
  const seconds = LIFETIME_SECONDS[atRelease ? 'atRelease' : 'beforeStop'];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: temporaryName([operation.id, effect, name, topologyKey].join(), replica.name, STEERING_ROLE),
      namespace: replica.namespace,
      labels: moverLabels(operation, STEERING_ROLE, settings),
      annotations: { ...settings.moverTemplate?.metadata?.annotations, ...MESH_ANNOTATIONS },
    },
    spec: {
      ...idleSpec(settings, { application: replica.spec, node, terms }),
      activeDeadlineSeconds: seconds,
      terminationGracePeriodSeconds: 0,
      // Never Ready, so that no PodDisruptionBudget counts it as a healthy replica.
      readinessGates: [{ conditionType: 'sts-storage/never-ready' }],
      affinity: affinityFor(replica, steering),
    },
  };
}

/**
 * Holds a Deployment. Its ReplicaSet replaces a stopped pod at once, and a scale-down could be undone. But while this
 * pod exists, the scheduler places none of the Deployment's pods. It never expires, and is deleted with `owner`.
 */
export function blockingPod(
  operation: OperationRef,
  settings: Settings,
  { set, owner, node, terms }: { set: StatefulSet; owner: Pod; node: Node; terms: MoverConstraints },
): Pod {
  const { name, namespace = '' } = set.metadata;
  const replica = { name, namespace, spec: owner.spec, selector: set.spec.selector };
  const steering = { effect: 'block', node, topologyKey: 'kubernetes.io/os' } as const;
  const { metadata, spec, ...type } = steeringPod(operation, settings, { replica, steering, terms });
  return {
    ...type,
    metadata: {
      ...metadata,
      name: temporaryName(operation.id, name, BLOCKING_ROLE),
      labels: moverLabels(operation, BLOCKING_ROLE, settings),
      annotations: { ...moverAnnotations(settings, node), [HOLD_NOTE]: holdNote({ namespace, name }) },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: owner.metadata.name, uid: owner.metadata.uid ?? '' }],
    },
    // With a lower priority, it would be preempted by the very pod that it blocks.
    spec: {
      ...spec,
      activeDeadlineSeconds: undefined,
      priorityClassName: owner.spec.priorityClassName ?? spec.priorityClassName,
    },
  };
}

export const PLACEHOLDER_ROLE = 'placeholder';

/** Takes the place of a Deployment's Pending pod: the ReplicaSet counts this one, and deletes that one. It never runs. */
export function placeholderPod(
  operation: OperationRef,
  settings: Settings,
  { pending, node, terms }: { pending: Pod; node: Node; terms: MoverConstraints },
): Pod {
  const { name, namespace, labels, ownerReferences } = pending.metadata;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: temporaryName(operation.id, name, PLACEHOLDER_ROLE),
      namespace,
      labels: { ...moverLabels(operation, PLACEHOLDER_ROLE, settings), ...labels },
      annotations: {
        ...moverAnnotations(settings, node),
        'controller.kubernetes.io/pod-deletion-cost': String(2 ** 31 - 1),
      },
      ownerReferences: ownerReferences?.map(({ blockOwnerDeletion, ...owner }) => owner),
    },
    spec: {
      ...idleSpec(settings, { application: pending.spec, node, terms }),
      nodeName: undefined,
      schedulingGates: [{ name: HOLD }],
    },
  };
}
