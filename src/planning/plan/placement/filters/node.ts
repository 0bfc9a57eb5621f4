import type { NodeSelectorTerm, PodSpec } from '../../../../model/objects.ts';
import { isNodeReady } from '../../../../model/pods.ts';
import { formatSelector, matchesSelector, matchesTerms, requirementsOf } from '../../../../model/selectors.ts';
import type { SchedulerCache, Filter, NodeRejection, NodeInfo } from '../scheduler-cache.ts';
import { CORDON, formatTaint, isCordoned, tolerates } from '../taints.ts';

const OUTSIDE_AFFINITY: NodeRejection = { kind: 'NodeAffinity', text: "outside the pod's node affinity" };
const CORDONED: NodeRejection = { kind: 'NodeUnschedulable', text: 'cordoned' };
const NOT_READY: NodeRejection = { kind: 'NodeUnhealthy', text: 'NotReady' };

export const requiredTermsOf = (spec: PodSpec): NodeSelectorTerm[] | undefined =>
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;

/** Pods with the same key get the same results from NodeAffinity and TaintToleration. */
export const nodeKeyOf = (spec: PodSpec): string =>
  JSON.stringify([spec.nodeSelector, requiredTermsOf(spec), spec.tolerations]);

export function nodeAffinityRejection(spec: PodSpec, { labels, name }: NodeInfo): NodeRejection | undefined {
  const selector = { matchLabels: spec.nodeSelector };
  if (spec.nodeSelector && !matchesSelector(selector, labels)) {
    return { kind: 'NodeAffinity', text: `outside the pod's nodeSelector ${formatSelector(requirementsOf(selector))}` };
  }
  const terms = requiredTermsOf(spec);
  return terms && !matchesTerms(terms, labels, name) ? OUTSIDE_AFFINITY : undefined;
}

export function taintTolerationRejection(spec: PodSpec, nodeInfo: NodeInfo): NodeRejection | undefined {
  const taint = nodeInfo.taints.find((each) => !tolerates(spec, each));
  if (!taint) return undefined;
  if (taint === CORDON) return CORDONED;
  return /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(taint.key)
    ? NOT_READY
    : { kind: 'TaintToleration', text: `tainted ${formatTaint(taint)}` };
}

/**
 * NodeAffinity, then TaintToleration. In that order, because removing a taint wouldn't help on a node that the pod
 * doesn't select.
 */
export const nodeFilter = (cache: SchedulerCache, spec: PodSpec): Filter =>
  cache.memoFilter(
    `node ${nodeKeyOf(spec)}`,
    (nodeInfo) => nodeAffinityRejection(spec, nodeInfo) ?? taintTolerationRejection(spec, nodeInfo),
  );

/**
 * Taints and node affinity usually mean that the node is meant for other workloads, so they rarely explain a problem.
 */
export const isOtherNodePool = (rejection: NodeRejection | undefined): boolean =>
  rejection?.kind === 'NodeAffinity' || rejection?.kind === 'TaintToleration';

/** Rejects NotReady, terminating and cordoned nodes. We never choose one, even for a pod that tolerates it. */
export const healthFilter = (cache: SchedulerCache): Filter =>
  cache.memoFilter('health', ({ node }) => {
    if (!isNodeReady(node)) return NOT_READY;
    if (node.metadata.deletionTimestamp) return { kind: 'NodeUnhealthy', text: 'being deleted' };
    return isCordoned(node) ? CORDONED : undefined;
  });
