import { existsSync } from 'node:fs';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { ClusterEntry, UserEntry } from './kubeconfig.ts';

export interface InCluster {
  cluster: ClusterEntry | null;
  user: UserEntry;
  namespace?: string;
}

/** The pod's own service account, if we run in a pod that has one. */
export function inCluster(env: NodeJS.ProcessEnv): InCluster | undefined {
  if (!env.KUBERNETES_SERVICE_HOST || !env.KUBERNETES_SERVICE_PORT) return undefined;
  const config = new KubeConfig();
  config.loadFromCluster();
  const tokenFile = String(config.getCurrentUser()?.authProvider.config.tokenFile);
  if (!existsSync(tokenFile)) return undefined;
  const namespace = env.POD_NAMESPACE || config.contexts[0]?.namespace?.trim();
  return { cluster: config.getCurrentCluster(), user: { name: '', tokenFile }, namespace };
}
