import type { Settings } from '../../model/goal.ts';
import type { Node, Pod, PodSpec } from '../../model/objects.ts';
import { idleSpec } from './keeper.ts';
import { temporaryName, type OperationRef } from './names.ts';
import { MESH_ANNOTATIONS, moverLabels } from './pod-parts.ts';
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

function affinityFor(replica: string, { effect, topologyKey }: SteeringPod): PodSpec['affinity'] {
  const term = { topologyKey, labelSelector: { matchLabels: { 'statefulset.kubernetes.io/pod-name': replica } } };
  if (effect !== 'attract') return { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const terms = Array.from({ length: ATTRACTING_TERMS }, () => ({ weight: 100, podAffinityTerm: term }));
  return { podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms } };
}

export interface SteeredReplica {
  name: string;
  namespace: string;
  spec: PodSpec;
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
      affinity: affinityFor(replica.name, steering),
    },
  };
}
