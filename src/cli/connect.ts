import type { Cluster } from '../kube/cluster.ts';
import type { ConnectionOptions } from '../kube/connection.ts';
import { openCluster } from '../kube/open.ts';
import { parseDuration } from '../model/duration.ts';
import { Problem } from '../model/problem.ts';
import type { Input } from './command.ts';

export function connectionOptions(input: Input): ConnectionOptions {
  return {
    kubeconfig: input.text('kubeconfig'),
    kuberc: input.text('kuberc'),
    context: input.text('context'),
    cluster: input.text('cluster'),
    user: input.text('user'),
    namespace: input.text('namespace'),
    server: input.text('server'),
    token: input.text('token'),
    as: input.text('as'),
    asGroups: input.texts('as-group'),
    asUid: input.text('as-uid'),
    certificateAuthority: input.text('certificate-authority'),
    clientCertificate: input.text('client-certificate'),
    clientKey: input.text('client-key'),
    tlsServerName: input.text('tls-server-name'),
    insecureSkipTlsVerify: input.has('insecure-skip-tls-verify'),
  };
}

function requestTimeout(text = '0'): number | undefined {
  const seconds = /^\d+$/.test(text) ? Number(text) : parseDuration(text);
  if (seconds !== undefined) return seconds || undefined;
  throw new Problem('usage', `--request-timeout ${JSON.stringify(text)} is not a duration.`, {
    fix: 'Give one such as 30s or 2m.',
  });
}

function verbosity(text = '0'): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new Problem('usage', `-v ${JSON.stringify(text)} is not a log level.`, { fix: 'Give a number, such as -v 6.' });
}

/** The cluster that kubectl would reach with these flags. Nothing is sent until the first request. */
export async function connectToCluster(input: Input): Promise<Cluster> {
  return openCluster({
    ...connectionOptions(input),
    requestTimeoutSeconds: requestTimeout(input.text('request-timeout')),
    patienceSeconds: parseDuration(input.text('timeout') ?? ''),
    verbosity: verbosity(input.text('v')),
    // Uses the console because the live view intercepts it, and prints those lines above itself.
    report: (line) => console.error('%s', line),
  });
}
