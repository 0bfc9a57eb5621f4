import type { Node } from '../../../model/objects.ts';

const minorOf = (version: string | undefined): number => Number(/^v?1\.(\d+)/.exec(version ?? '')?.[1]);

/** How a node's kubelet breaks Kubernetes' version skew policy, if it does. */
export function skewOf(node: Node, serverVersion: string): string | undefined {
  const version = node.status?.nodeInfo?.kubeletVersion;
  const behind = minorOf(serverVersion) - minorOf(version);
  const most = minorOf(version) < 25 ? 2 : 3;
  if (behind < 0) return `kubelet ${version} is newer than the API server (${serverVersion})`;
  return behind > most
    ? `kubelet ${version} is more than ${most} minor versions behind the API server (${serverVersion})`
    : undefined;
}
