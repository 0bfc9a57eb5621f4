import { inGroup } from './command.ts';

/** kubectl's own flags, which every command takes. */
export const CONNECTION_FLAGS = inGroup('connection', {
  namespace: {
    alias: 'n',
    value: 'NAMESPACE',
    describe: 'Namespace (default: that of the context)',
    complete: 'namespace',
  },
  context: { value: 'NAME', describe: 'Kubeconfig context to use', complete: 'context' },
  kubeconfig: { value: 'FILE', describe: 'Kubeconfig file to use instead of $KUBECONFIG', complete: 'file' },
  kuberc: { value: 'FILE', describe: 'kuberc file that says which credential plugins may run', complete: 'file' },
  cluster: { value: 'NAME', describe: 'Kubeconfig cluster to use' },
  user: { value: 'NAME', describe: 'Kubeconfig user to use' },
  server: { alias: 's', value: 'URL', describe: 'Address of the API server' },
  token: { value: 'TOKEN', describe: 'Bearer token for the API server' },
  as: { value: 'USER', describe: 'User to impersonate' },
  'as-group': { value: 'GROUP', repeatable: true, describe: 'Group to impersonate' },
  'as-uid': { value: 'UID', describe: 'UID to impersonate' },
  'certificate-authority': { value: 'FILE', describe: 'CA certificate that verifies the API server', complete: 'file' },
  'client-certificate': { value: 'FILE', describe: 'Client certificate for TLS', complete: 'file' },
  'client-key': { value: 'FILE', describe: 'Client key for TLS', complete: 'file' },
  'tls-server-name': { value: 'NAME', describe: "Name to expect in the server's certificate" },
  'insecure-skip-tls-verify': { describe: "Don't verify the server's certificate" },
  'request-timeout': { value: 'DURATION', describe: 'How long to wait for one API response (default 30s)' },
  v: {
    value: 'LEVEL',
    describe: 'Log API requests to stderr: 1 or more logs each request, 7 or more also logs headers',
  },
});
