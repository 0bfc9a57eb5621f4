import { isApiError, type Cluster } from '../../../cluster/cluster.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../../model/concurrency.ts';
import type { Pod } from '../../../model/objects.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import type { Survey, Usage } from '../survey.ts';

/** For all kubelets together. The figures are a bonus, and a lost node must not hold the report up. */
const PATIENCE_MS = 2000;
/** A summary is costly for a kubelet, so a large fleet is not asked. */
const MOST_NODES = 100;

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
      // A raw block volume has a capacity and no use.
      if (!pvcRef || !capacityBytes || usedBytes === undefined || (!usedBytes && !availableBytes)) return [];
      const percent = percentOf(usedBytes, availableBytes === undefined ? capacityBytes : usedBytes + availableBytes);
      const inodesPercent = inodes && inodesUsed !== undefined ? percentOf(inodesUsed, inodes) : undefined;
      return [[`${pvcRef.namespace}/${pvcRef.name}`, { usedBytes, capacityBytes, percent, inodesPercent }]];
    });
}

export async function readUsage(cluster: Cluster, pods: Pod[]): Promise<Pick<Survey, 'usage' | 'usageGaps'>> {
  const nodes = [...new Set(pods.flatMap((pod) => (claimNamesOf(pod).length > 0 && pod.spec.nodeName) || []))].sort();
  const usage = new Map<string, Usage>();
  const gaps = new Map(
    nodes.map((node, index) => [
      node,
      index < MOST_NODES ? `no answer within ${PATIENCE_MS / 1000}s` : `only ${MOST_NODES} nodes are asked at a time`,
    ]),
  );
  let over = false;
  const asking = inParallel(nodes.slice(0, MOST_NODES), REQUESTS_AT_ONCE, async (node) => {
    if (over) return;
    try {
      const path = `/api/v1/nodes/${encodeURIComponent(node)}/proxy/stats/summary`;
      const summary = await cluster.request<Summary>('GET', path, { retry: 'never' });
      for (const [claim, figures] of usageIn(summary)) usage.set(claim, figures);
      gaps.delete(node);
    } catch (error) {
      gaps.set(node, 'the API server could not reach the kubelet');
      if (!isApiError(error, 403)) return;
      over = true;
      for (const each of gaps.keys()) gaps.set(each, 'no permission to get nodes/proxy');
    }
  });
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([asking, new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)))]);
  clearTimeout(timer);
  over = true;
  // Copies, since a late answer may still arrive.
  return { usage: new Map(usage), usageGaps: new Map(gaps) };
}

export type UsageSource = (pods: Pod[]) => ReturnType<typeof readUsage>;

/** Asks at most once a minute, which is how often a kubelet measures. */
export function usageSource(cluster: Cluster): UsageSource {
  let last: { at: number; figures: ReturnType<UsageSource> } | undefined;
  return (pods) => {
    if (!last || Date.now() - last.at > 60_000) last = { at: Date.now(), figures: readUsage(cluster, pods) };
    return last.figures;
  };
}
