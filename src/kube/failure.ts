import { STATUS_CODES } from 'node:http';
import type { V1Status } from '@kubernetes/client-node';
import { Problem } from '../model/problem.ts';
import { ApiError } from './cluster.ts';
import type { Connection } from './connection.ts';
import { proxyFor } from './proxy.ts';
import { describeNetworkError } from './transport.ts';

/** Why one attempt at a request failed. */
export interface Failure {
  cause: 'unreachable' | 'dropped' | 'login' | 'unauthorized' | 'overloaded' | 'internal' | 'forbidden' | 'refused';
  /** What is thrown if the request isn't retried. */
  error: Problem | ApiError;
  retryAfterSeconds?: number;
}

const CAUSES: Record<number, Failure['cause']> = {
  403: 'forbidden',
  429: 'overloaded',
  502: 'overloaded',
  503: 'overloaded',
  504: 'overloaded',
};

const where = ({ server, context }: Connection): string => (context ? `${server} (context ${context})` : server);

export function networkFailure(error: unknown, connection: Connection): Failure {
  if (error instanceof Problem) return { cause: 'login', error };
  const code = String((error as NodeJS.ErrnoException | undefined)?.code);
  const proxy = proxyFor(connection);
  const target = `The API server at ${where(connection)}`;
  const why = describeNetworkError(error).replace(/\.$/, '');
  if (/CERT|SIGNATURE|^ERR_SSL|^EPROTO$/.test(code)) {
    const fix = 'Check the certificate authority, tls-server-name and client certificate in the kubeconfig.';
    return {
      cause: 'unreachable',
      error: new Problem('failed', `${target} failed the TLS check: ${why}.`, { id: 'tls', fix }),
    };
  }
  const route = proxy ? ` through the proxy ${proxy.host}` : '';
  return {
    cause: code === 'ECONNRESET' || code === 'EPIPE' ? 'dropped' : 'unreachable',
    error: new Problem('failed', `${target} can't be reached${route}: ${why}.`, {
      id: 'unreachable',
      fix: 'Check the context, and that this machine can reach the cluster.',
    }),
  };
}

export function notApiServerFailure(status: number, connection: Connection): Failure {
  const message = `The server at ${where(connection)} is not a Kubernetes API server (HTTP ${status}).`;
  const fix = "Check the server's address in the kubeconfig.";
  return { cause: 'unreachable', error: new Problem('failed', message, { id: 'unreachable', fix }) };
}

export function statusFailure(code: number, body: string, path: string, connection: Connection): Failure {
  const status = parseStatus(body);
  const message = status?.message ?? (body.replace(/\s+/g, ' ').trim().slice(0, 200) || `HTTP ${code}`);
  if (code === 401) {
    const error = new Problem('failed', `The API server at ${where(connection)} did not accept your credentials.`, {
      id: 'unauthorized',
      clusterSaid: message,
      fix: 'Log in again, then check with: kubectl auth whoami',
    });
    return { cause: 'unauthorized', error };
  }
  // A gateway that has lost its route also returns 404, which must never be mistaken for "the pod is gone".
  const isAlwaysServed = /^\/(api|apis\/apps)\/v1\/(?!nodes\/[^/]+\/proxy)/.test(path);
  if (code < 400 || (code === 404 && !status && isAlwaysServed)) return notApiServerFailure(code, connection);

  const error = new ApiError(code, status?.reason ?? STATUS_CODES[code]?.replaceAll(' ', '') ?? 'Unknown', message);
  // A webhook chooses its own status code. Its 429 for an eviction is a denial, and doesn't mean overload.
  const isAnswer = /\/eviction\b|[?&]dryRun=/.test(path) && /disruption ?budget|denied the request/i.test(message);
  if (isAnswer) return { cause: 'refused', error };
  return { cause: CAUSES[code] ?? (code >= 500 ? 'internal' : 'refused'), error };
}

function parseStatus(body: string): V1Status | undefined {
  try {
    const status = JSON.parse(body) as V1Status;
    return status.kind === 'Status' ? status : undefined;
  } catch {
    return undefined;
  }
}
