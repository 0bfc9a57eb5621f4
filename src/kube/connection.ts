import { existsSync } from 'node:fs';
import path from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { Problem } from '../model/problem.ts';
import { suggest } from '../model/suggest.ts';
import {
  defaultKubeconfigPath,
  kubeconfigFiles,
  loadKubeconfig,
  type ClusterEntry,
  type UserEntry,
} from './kubeconfig.ts';

/** kubectl's connection flags. An empty one counts as absent. */
export interface ConnectionOptions {
  kubeconfig?: string;
  kuberc?: string;
  context?: string;
  cluster?: string;
  user?: string;
  namespace?: string;
  server?: string;
  token?: string;
  as?: string;
  asGroups?: string[];
  asUid?: string;
  certificateAuthority?: string;
  clientCertificate?: string;
  clientKey?: string;
  tlsServerName?: string;
  insecureSkipTlsVerify?: boolean;
  /** Default: this process's. */
  env?: NodeJS.ProcessEnv;
}

/** Which server to reach and as whom, once the kubeconfig and the flags are put together. */
export interface Connection {
  /** Absent in a pod, or when flags alone name the server. */
  context?: string;
  url: URL;
  /** The URL as we show it: no password, no trailing slash. */
  server: string;
  namespace: string;
  cluster: ClusterEntry;
  user: UserEntry;
  kuberc?: string;
  flags: string[];
  env: NodeJS.ProcessEnv;
}

export function resolveConnection(options: ConnectionOptions): Connection {
  const env = options.env ?? process.env;
  const files = kubeconfigFiles(options.kubeconfig, env);
  const config = loadKubeconfig(files);
  const contextName = options.context || config.currentContext || undefined;
  const context = contextName ? entryCalled(contextName, config.contexts, 'context') : undefined;
  const named = {
    cluster: options.cluster
      ? entryCalled(options.cluster, config.clusters, 'cluster')
      : context && config.getCluster(context.cluster),
    user: options.user ? entryCalled(options.user, config.users, 'user') : context && config.getUser(context.user),
  };
  const pod = inCluster(env);
  const chosen = named.cluster?.server || options.server ? named : pod;
  if (!chosen) throw noCluster(config, files, contextName);

  const cluster = overrideCluster(chosen.cluster ?? { name: '', server: '', skipTLSVerify: false }, options);
  const user = overrideUser(chosen.user ?? { name: '' }, options);
  const url = serverUrl(cluster);
  const server = url.origin + url.pathname.replace(/\/+$/, '');
  return {
    context: contextName,
    url,
    server,
    namespace: options.namespace || context?.namespace || pod?.namespace || 'default',
    cluster,
    user,
    kuberc: options.kuberc,
    flags: repeatableFlags({ ...options, context: contextName, server: options.server && server }, files, env),
    env,
  };
}

const namesOf = (entries: { name: string }[]): string[] => [...new Set(entries.map(({ name }) => name))];

function entryCalled<Entry extends { name: string }>(name: string, entries: Entry[], noun: string): Entry {
  const entry = entries.find((each) => each.name === name);
  if (entry) return entry;
  throw new Problem('usage', `The kubeconfig has no ${noun} called ${JSON.stringify(name)}.`, {
    id: 'kubeconfig',
    fix: suggest(name, namesOf(entries), `${noun}s`),
  });
}

function noCluster({ contexts }: KubeConfig, files: string[], context: string | undefined): Problem {
  const problem = (why: string, fix: string): Problem =>
    new Problem('failed', `No cluster is configured: ${why}.`, { id: 'no-cluster', fix });
  if (context) {
    return problem(
      `the context ${JSON.stringify(context)} names no server`,
      'Check the kubeconfig with: kubectl config view',
    );
  }
  if (contexts.length > 0) {
    return problem(
      'the kubeconfig has no current context',
      `Give --context. ${suggest('', namesOf(contexts), 'contexts')}`,
    );
  }
  return problem(
    `there is no kubeconfig with a context at ${files.join(' or ')}`,
    'Set KUBECONFIG, or give --kubeconfig.',
  );
}

function overrideCluster(entry: ClusterEntry, options: ConnectionOptions): ClusterEntry {
  const cluster = { ...entry };
  if (options.server) cluster.server = options.server;
  // The kubeconfig's tls-server-name applies only to the kubeconfig's server.
  if (options.server || options.tlsServerName) cluster.tlsServerName = options.tlsServerName;
  if (options.insecureSkipTlsVerify || options.certificateAuthority) {
    cluster.skipTLSVerify = options.insecureSkipTlsVerify === true;
    cluster.caFile = options.certificateAuthority;
    cluster.caData = undefined;
  }
  if (cluster.skipTLSVerify && (cluster.caFile || cluster.caData)) {
    throw new Problem('usage', 'A certificate authority and insecure-skip-tls-verify are both set.', {
      id: 'kubeconfig',
      fix: 'Remove one of them from the kubeconfig or the command line.',
    });
  }
  return cluster;
}

function overrideUser(entry: UserEntry, options: ConnectionOptions): UserEntry {
  const user: UserEntry = {
    ...entry,
    ...(options.token && { token: options.token, tokenFile: undefined }),
    ...(options.clientCertificate && { certFile: options.clientCertificate, certData: undefined }),
    ...(options.clientKey && { keyFile: options.clientKey, keyData: undefined }),
    ...(options.as && { impersonateUser: options.as }),
    ...(options.asUid && { impersonateUid: options.asUid }),
    ...(options.asGroups?.length && { impersonateGroups: options.asGroups }),
  };
  if (!user.impersonateUser && (user.impersonateUid || user.impersonateGroups?.length)) {
    throw new Problem('usage', 'A group or a UID can only be impersonated together with a user.', {
      fix: 'Add --as USER.',
    });
  }
  return user;
}

function serverUrl({ server: address }: ClusterEntry): URL {
  const url = URL.parse(address.includes('://') ? address : `http://${address}`);
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new Problem('usage', `The server ${JSON.stringify(address.replace(/[^/]*@/, ''))} is not a URL.`, {
    id: 'kubeconfig',
    fix: 'Use a URL such as https://HOST:6443.',
  });
}

/**
 * The flags to repeat in a suggested command: all but the token and the namespace. Files are named by absolute path,
 * because another shell may have another KUBECONFIG and working directory.
 */
function repeatableFlags(options: ConnectionOptions, files: string[], env: NodeJS.ProcessEnv): string[] {
  const absolute = (file?: string): string | undefined => file && path.resolve(file);
  const namesOneFile = files.length === 1 && files[0] !== defaultKubeconfigPath(env);
  const values: [flag: string, value: string | undefined][] = [
    ['--context', options.context],
    ['--kubeconfig', namesOneFile || options.kubeconfig ? files[0] : undefined],
    ['--kuberc', absolute(options.kuberc)],
    ['--cluster', options.cluster],
    ['--user', options.user],
    ['--server', options.server],
    ['--as', options.as],
    ...(options.asGroups ?? []).map((group): [string, string] => ['--as-group', group]),
    ['--as-uid', options.asUid],
    ['--certificate-authority', absolute(options.certificateAuthority)],
    ['--client-certificate', absolute(options.clientCertificate)],
    ['--client-key', absolute(options.clientKey)],
    ['--tls-server-name', options.tlsServerName],
  ];
  const flags = values.flatMap(([flag, value]) => (value ? [flag, value] : []));
  return options.insecureSkipTlsVerify ? [...flags, '--insecure-skip-tls-verify'] : flags;
}

interface InCluster {
  cluster: ClusterEntry | null;
  user: UserEntry;
  namespace?: string;
}

/** The pod's own service account, if we run in a pod that has one. */
function inCluster(env: NodeJS.ProcessEnv): InCluster | undefined {
  if (!env.KUBERNETES_SERVICE_HOST || !env.KUBERNETES_SERVICE_PORT) return undefined;
  const config = new KubeConfig();
  config.loadFromCluster();
  const tokenFile = String(config.getCurrentUser()?.authProvider.config.tokenFile);
  if (!existsSync(tokenFile)) return undefined;
  const namespace = env.POD_NAMESPACE || config.contexts[0]?.namespace?.trim();
  return { cluster: config.getCurrentCluster(), user: { name: '', tokenFile }, namespace };
}
