import type { Flags } from './command.ts';

/** kubectl's own flags, which every command takes. */
export const CONNECTION_FLAGS: Flags = {
  namespace: { alias: 'n', value: 'NAMESPACE', describe: "Namespace (default: the context's)", complete: 'namespace' },
  context: { value: 'NAME', describe: 'Context of the kubeconfig to use', complete: 'context' },
  kubeconfig: { value: 'FILE', describe: 'Kubeconfig to read, in place of $KUBECONFIG', complete: 'file' },
  kuberc: { value: 'FILE', describe: 'Preferences that say which credential plugins may run', complete: 'file' },
  cluster: { value: 'NAME', describe: 'Cluster of the kubeconfig to use' },
  user: { value: 'NAME', describe: 'User of the kubeconfig to use' },
  server: { alias: 's', value: 'URL', describe: 'Address of the API server' },
  token: { value: 'TOKEN', describe: 'Bearer token' },
  as: { value: 'USER', describe: 'User to impersonate' },
  'as-group': { value: 'GROUP', repeatable: true, describe: 'Group to impersonate' },
  'as-uid': { value: 'UID', describe: 'UID to impersonate' },
  'certificate-authority': { value: 'FILE', describe: "Authority of the server's certificate", complete: 'file' },
  'client-certificate': { value: 'FILE', describe: 'Client certificate', complete: 'file' },
  'client-key': { value: 'FILE', describe: "The client certificate's key", complete: 'file' },
  'tls-server-name': { value: 'NAME', describe: "Name to expect in the server's certificate" },
  'insecure-skip-tls-verify': { describe: "Don't check the server's certificate" },
  'request-timeout': { value: 'DURATION', describe: 'Longest wait for one answer (default 30s)' },
  v: { value: 'LEVEL', describe: 'Log requests to stderr: 1 or more for each request, 7 or more for headers too' },
};
