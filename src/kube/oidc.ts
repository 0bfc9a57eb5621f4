import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
import { Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';

const idTokenOf = ({ user }: Connection): string => user.authProvider?.config?.['id-token'] ?? '';

function expiryOf(token: string): number {
  try {
    return OpenIDConnectAuth.expirationFromToken(token) * 1000 || 0;
  } catch {
    return 0;
  }
}

/**
 * The token of the `oidc` auth provider. kubectl renews it, because it also saves the new refresh token under the
 * kubeconfig's lock: renewing it here would spend the saved one, and log the user out.
 */
export async function oidcToken(
  current: () => Connection,
  signal: AbortSignal,
): Promise<{ token: string; expiresAt: number }> {
  const { flags, env } = current();
  if (expiryOf(idTokenOf(current())) <= Date.now()) {
    // Whether it worked shows in the kubeconfig.
    await promisify(execFile)('kubectl', [...flags, 'get', '--raw', '/version'], { env, signal }).catch(() => {});
  }
  const token = idTokenOf(current());
  const expiresAt = expiryOf(token);
  if (expiresAt > Date.now()) return { token, expiresAt };
  throw new Problem('failed', 'The OIDC token in the kubeconfig has expired, and kubectl could not renew it.', {
    id: 'credentials',
    fix: 'Log in again.',
  });
}
