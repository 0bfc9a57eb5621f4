import { inParallel, REQUESTS_AT_ONCE } from '../model/concurrency.ts';
import type { Pod } from '../model/objects.ts';
import { claimNamesOf } from '../model/pods.ts';
import { isApiError, type Cluster } from './cluster.ts';

export interface Usage {
  usedBytes: number;
  capacityBytes: number;
  /** The fraction used of what the application can use, as `df` counts it: blocks reserved for root are not free. */
  percent: number;
  inodesPercent?: number;
}

export interface UsageLimits {
  /** The time limit for all kubelets together. */
  seconds: number;
  nodes: number;
}

/** Short by default: usage figures are optional, so a lost node or a large cluster must not delay the report. */
const QUICK: UsageLimits = { seconds: 2, nodes: 100 };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const NO_PERMISSION = 'no permission to get nodes/proxy';
export const UNREACHABLE = 'the API server could not reach the kubelet';

interface VolumeFigures {
  pvcRef?: { name: string; namespace: string };
  usedBytes?: number;
  availableBytes?: number;
  capacityBytes?: number;
  inodes?: number;
  inodesUsed?: number;
}

export interface Summary {
  pods?: { volume?: VolumeFigures[] }[];
}

const percentOf = (part: number, whole: number): number => Math.min(100, Math.ceil((100 * part) / whole));

export function usageIn(summary: Summary): [claim: string, usage: Usage][] {
  return (summary.pods ?? [])
    .flatMap(({ volume = [] }) => volume)
    .flatMap(({ pvcRef, usedBytes, availableBytes, capacityBytes, inodes, inodesUsed }) => {
      // A raw block volume reports a capacity, but no usage.
      if (!pvcRef || !capacityBytes || usedBytes === undefined || (!usedBytes && !availableBytes)) return [];
      const percent = percentOf(usedBytes, availableBytes === undefined ? capacityBytes : usedBytes + availableBytes);
      const inodesPercent = inodes && inodesUsed !== undefined ? percentOf(inodesUsed, inodes) : undefined;
      return [[`${pvcRef.namespace}/${pvcRef.name}`, { usedBytes, capacityBytes, percent, inodesPercent }]];
    });
}

export async function readUsage(cluster: Cluster, pods: Pod[], limits = QUICK): ReturnType<UsageSource> {
  const nodes = [...new Set(pods.flatMap((pod) => (claimNamesOf(pod).length > 0 && pod.spec.nodeName) || []))].sort();
  const usage = new Map<string, Usage>();
  const gaps = new Map(
    nodes.map((node, index) => [
      node,
      index < limits.nodes ? `no answer within ${limits.seconds}s` : `only ${limits.nodes} nodes are asked at a time`,
    ]),
  );
  let over = false;
  const asking = inParallel(nodes.slice(0, limits.nodes), REQUESTS_AT_ONCE, async (node) => {
    if (over) return;
    try {
      const path = `/api/v1/nodes/${encodeURIComponent(node)}/proxy/stats/summary`;
      const summary = await cluster.request<Summary>('GET', path, { retry: 'never' });
      for (const [claim, figures] of usageIn(summary)) usage.set(claim, figures);
      gaps.delete(node);
    } catch (error) {
      gaps.set(node, UNREACHABLE);
      if (!isApiError(error, 403)) return;
      over = true;
      for (const each of gaps.keys()) gaps.set(each, NO_PERMISSION);
    }
  });
  let timer: NodeJS.Timeout | undefined;
  const patience = Math.min(limits.seconds * 1000, LONGEST_TIMER_MS);
  await Promise.race([asking, new Promise((resolve) => (timer = setTimeout(resolve, patience)))]);
  clearTimeout(timer);
  over = true;
  // Return copies, because a late response could still change the maps.
  return { usage: new Map(usage), usageGaps: new Map(gaps) };
}

/** `usage` is by `namespace/PVC`. `usageGaps` says, by node, why its kubelet gave no figures. */
export type UsageSource = (pods: Pod[]) => Promise<{ usage: Map<string, Usage>; usageGaps: Map<string, string> }>;

/** Asks at most once a minute, which is how often a kubelet measures. */
export function usageSource(cluster: Cluster, limits = QUICK): UsageSource {
  let last: { at: number; figures: ReturnType<UsageSource> } | undefined;
  return (pods) => {
    if (!last || Date.now() - last.at > 60_000) last = { at: Date.now(), figures: readUsage(cluster, pods, limits) };
    return last.figures;
  };
}
