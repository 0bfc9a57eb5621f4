import type { NodeSelectorTerm, PodSpec } from '../../../../model/objects.ts';
import { isNodeReady } from '../../../../model/pods.ts';
import { formatSelector, matchesSelector, matchesTerms, requirementsOf } from '../../../../model/selectors.ts';
import type { Board, Filter, Site } from '../board.ts';
import { CORDON, formatTaint, isCordoned, tolerates } from '../taints.ts';

export const requiredTermsOf = (spec: PodSpec): NodeSelectorTerm[] | undefined =>
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;

/** Pods with the same key are welcome on the same nodes. */
export const nodeKeyOf = (spec: PodSpec): string =>
  JSON.stringify([spec.nodeSelector, requiredTermsOf(spec), spec.tolerations]);

export function affinityReason(spec: PodSpec, { labels, name }: Site): string | undefined {
  const selector = { matchLabels: spec.nodeSelector };
  if (spec.nodeSelector && !matchesSelector(selector, labels)) {
    return `outside the pod's nodeSelector ${formatSelector(requirementsOf(selector))}`;
  }
  const terms = requiredTermsOf(spec);
  return terms && !matchesTerms(terms, labels, name) ? "outside the pod's node affinity" : undefined;
}

export function taintReason(spec: PodSpec, site: Site): string | undefined {
  const taint = site.taints.find((each) => !tolerates(spec, each));
  if (!taint) return undefined;
  if (taint === CORDON) return 'cordoned';
  return /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(taint.key)
    ? 'NotReady'
    : `tainted ${formatTaint(taint)}`;
}

/** Affinity is asked first: lifting a taint from a node that the pod doesn't select would be no help. */
export const nodeFilter = (board: Board, spec: PodSpec): Filter =>
  board.fixed(`node ${nodeKeyOf(spec)}`, (site) => affinityReason(spec, site) ?? taintReason(spec, site));

/** Such reasons are how pools are set aside for other pods, so they seldom say what went wrong. */
export const isOtherPoolReason = (reason: string): boolean => /^(outside the pod's|tainted) /.test(reason);

/** The scheduler would use such a node for a pod that tolerates it. We never choose one. */
export const healthFilter = (board: Board): Filter =>
  board.fixed('health', ({ node }) => {
    if (!isNodeReady(node)) return 'NotReady';
    if (node.metadata.deletionTimestamp) return 'being deleted';
    return isCordoned(node) ? 'cordoned' : undefined;
  });
