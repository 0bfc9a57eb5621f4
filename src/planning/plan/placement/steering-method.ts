import type { Node, PodSpec } from '../../../model/objects.ts';
import { amountOf } from '../../../model/quantity.ts';
import type { SteeringPod } from '../../../mover/spec/steering-pod.ts';
import type { NodeInfo } from './scheduler-cache.ts';
import type { NextNodes } from './steer.ts';
import { CORDON, tolerates } from './taints.ts';
import { HOSTNAME } from './zones.ts';

export interface SteeringMethod {
  /** The nodes where the replica may be scheduled. */
  open: string[];
  cordon: string[];
  pods: SteeringPod[];
  /** The scheduler is only given a preference, which it may overrule or never see. */
  isUncertain?: boolean;
}

export interface SteeringOptions {
  /** The node that the plan picked. */
  to?: string;
  /** Keeping the replica on its node would only save time, so no repelling pod is created on other nodes for it. */
  isOptional?: boolean;
  /** The node of the PVs that it is leaving, and must be able to go back to. */
  oldNode?: Node;
  /** The nodes that the user asked it to leave, and that the plan says will be cordoned. */
  mayCordon?: string[];
  mayBind?: boolean;
}

/**
 * If more repelling pods are needed, it disturbs the cluster less to create one blocking pod and bind the replica
 * ourselves.
 */
const MOST_REPELLING_PODS = 8;
/** The scheduler stops searching once it has found this many nodes that fit, or more in a large cluster. */
const NODES_ALWAYS_SCORED = 100;
const OS = 'kubernetes.io/os';

/**
 * Chooses repelling pods that exclude the unwanted nodes. Each uses a label value that no wanted node has, starting
 * with the one that excludes the most nodes. `left` are the nodes that couldn't be excluded.
 */
function repelling(
  unwanted: NodeInfo[],
  open: NodeInfo[],
  options: SteeringOptions,
): { pods: SteeringPod[]; left: NodeInfo[] } {
  const domainsOf = ({ labels }: NodeInfo): string[] => Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const needed = new Set(open.flatMap(domainsOf));
  const pods: SteeringPod[] = [];
  let left = unwanted;
  while (left.length > 0 && pods.length < MOST_REPELLING_PODS) {
    const entries = left.flatMap((nodeInfo) =>
      Object.keys(nodeInfo.labels).map((key) => ({ nodeInfo, key, domain: `${key}=${nodeInfo.labels[key]}` })),
    );
    const domains = Map.groupBy(entries, ({ domain }) => domain);
    const [largest] = [...domains]
      .flatMap(([domain, members]) =>
        needed.has(domain) || !members[0] ? [] : { ...members[0], size: members.length },
      )
      .sort((a, b) => b.size - a.size || Number(b.key === HOSTNAME) - Number(a.key === HOSTNAME));
    if (!largest) break;
    const { nodeInfo, key } = largest;
    const covers = ({ metadata }: Node): boolean => metadata.labels?.[key] === nodeInfo.labels[key];
    const atRelease = options.oldNode && covers(options.oldNode);
    pods.push({ effect: 'repel', node: nodeInfo.node, topologyKey: key, ...(atRelease && { atRelease }) });
    left = left.filter((each) => !covers(each.node));
  }
  return { pods, left };
}

/** Whether the pod's own preferences can outweigh ours. Its preferred pod affinity can't: ours is heavier. */
const hasOtherPreferences = (spec: PodSpec, { node }: NodeInfo): boolean =>
  !!spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.length ||
  !!spec.topologySpreadConstraints?.some(({ whenUnsatisfiable }) => whenUnsatisfiable === 'ScheduleAnyway') ||
  !!node.spec?.taints?.some((taint) => taint.effect === 'PreferNoSchedule' && !tolerates(spec, taint));

/** The least intrusive way to get the replica's next pod scheduled on one of the nodes in `next.open`. */
export function chooseSteering(next: NextNodes, options: SteeringOptions): SteeringMethod {
  const { open, pod } = next;
  const names = open.map(({ name }) => name);
  const target = open.find(({ name }) => name === options.to) ?? open[0];
  const cordonable = new Set(tolerates(pod.spec, CORDON) ? [] : options.mayCordon);
  const cordon = next.unwanted.map(({ name }) => name).filter((name) => cordonable.has(name));
  const unwanted = next.unwanted.filter(({ name }) => !cordonable.has(name));
  if (!target || unwanted.length === 0) return { open: names, cordon, pods: [] };

  // The node's pod limit must allow three more pods: the replica, the pod that keeps its volume attached, and this one.
  const hasSlot = target.podInfos.size + 3 <= amountOf('pods', target.node.status?.allocatable?.pods);
  const attracting: SteeringPod[] = hasSlot ? [{ effect: 'attract', node: target.node, topologyKey: HOSTNAME }] : [];
  const { pods, left } = options.isOptional ? { pods: [], left: unwanted } : repelling(unwanted, open, options);
  const preferenceWins =
    options.isOptional && hasSlot && unwanted.length < NODES_ALWAYS_SCORED && !hasOtherPreferences(pod.spec, target);
  // The attracting pod also helps against a node that is full now, but has capacity when the replica is scheduled.
  const byAffinity = { open: names, cordon, pods: [...pods, ...attracting] };
  if (left.length === 0 || preferenceWins) return byAffinity;

  const topologyKey = [OS, ...Object.keys(target.labels)].find(
    (key) => key in target.labels && unwanted.every(({ labels }) => labels[key] === target.labels[key]),
  );
  if (!topologyKey || !hasSlot || !options.mayBind || next.needsScheduler) return { ...byAffinity, isUncertain: true };
  // On the target, so that a replica of higher priority preempts this pod and gets that very node.
  return { open: [target.name], cordon, pods: [{ effect: 'block', node: target.node, topologyKey, atRelease: true }] };
}
