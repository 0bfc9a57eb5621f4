import { statSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { User } from '@kubernetes/client-node';
import { Problem } from '../model/problem.ts';
import { agentOptions } from './agent.ts';
import type { Connection } from './connection.ts';
import type { LoginOptions } from './exec-plugin.ts';
import type { UserEntry } from './kubeconfig.ts';

export interface Credential {
  authorization?: string;
  cert?: string;
  /** Its connections present `cert`. */
  agent: Agent;
  expiresAt: number;
}

/** A user after any credential plugin has run and any token has been renewed. client-node can handle the rest. */
type Login = Omit<User, 'name' | 'exec'> & { expiresAt: number };

/** Token and certificate files are rotated in place. */
const REREAD_FILES_MS = 60_000;

/** Gets a credential when one is needed, once for all the requests that wait for it. */
export class Credentials {
  private readonly connection: () => Connection;
  private readonly options: LoginOptions;
  private held?: Credential;
  private pending?: Promise<Credential>;

  /** `connection` is called each time, so that a running command picks up a new login from another terminal. */
  constructor(connection: () => Connection, options: LoginOptions) {
    this.connection = connection;
    this.options = options;
  }

  async get(): Promise<Credential> {
    if (this.held && Date.now() < this.held.expiresAt) return this.held;
    this.pending ??= obtain(this.connection, this.options)
      .then((credential) => (this.held = credential))
      .finally(() => (this.pending = undefined));
    return this.pending;
  }

  /** Forgets a credential that the server has rejected. */
  discard(credential: Credential): void {
    if (this.held === credential) this.held = undefined;
  }
}

async function obtain(current: () => Connection, options: LoginOptions): Promise<Credential> {
  const connection = current();
  const { expiresAt, ...user } = await logIn(connection, current, options);
  const { headers, auth, cert, agent } = await agentOptions(connection, { name: '', ...user }, options.signal);
  const basic = auth ? `Basic ${Buffer.from(auth).toString('base64')}` : undefined;
  return { authorization: bearer(headers.Authorization) ?? basic, cert: cert?.toString(), agent, expiresAt };
}

async function logIn(connection: Connection, current: () => Connection, options: LoginOptions): Promise<Login> {
  const { user, url } = connection;
  // Like kubectl, send no credential in the clear.
  if (url.protocol !== 'https:') return { expiresAt: Infinity };

  const stored = storedLogin(user);
  if (user.token || user.tokenFile || user.username) return stored;
  const provider = user.authProvider?.name;
  if (provider) {
    if (provider !== 'oidc') {
      throw new Problem('failed', `The kubeconfig uses the auth provider "${provider}", which kubectl has removed.`, {
        id: 'credentials',
        fix: "Get a new kubeconfig, with your provider's credential plugin.",
      });
    }
    return { ...stored, ...(await (await import('./oidc.ts')).oidcToken(current, options.signal)) };
  }
  if (!user.exec || user.certFile || user.certData) return stored;

  const status = await (await import('./exec-plugin.ts')).runExecPlugin(user.exec, connection, options);
  const encoded = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  return {
    token: status.token,
    certData: encoded(status.clientCertificateData),
    keyData: encoded(status.clientKeyData),
    expiresAt: Date.parse(status.expirationTimestamp ?? '') || Infinity,
  };
}

function storedLogin({ token, tokenFile, username, password, certFile, certData, keyFile, keyData }: UserEntry): Login {
  // As in kubectl, the token file takes precedence, and the inline token is used if the file is missing.
  const readsFile = tokenFile && (!token || statSync(tokenFile, { throwIfNoEntry: false })?.size);
  return {
    ...(readsFile ? { authProvider: { name: 'tokenFile', config: { tokenFile } } } : { token }),
    ...(username && { username, password: password ?? '' }),
    ...((certFile || certData) && { certFile, certData, keyFile, keyData }),
    expiresAt: Date.now() + REREAD_FILES_MS,
  };
}

/** client-node leaves a file's last line break on its token. */
function bearer(header = ''): string | undefined {
  const token = header.replace(/^Bearer /, '').trim();
  if (!token) return undefined;
  if (/^[\x20-\x7e]+$/.test(token)) return `Bearer ${token}`;
  throw new Problem('failed', 'The bearer token contains a line break or another invalid character.', {
    id: 'credentials',
  });
}

export function impersonationHeaders(user: UserEntry): Record<string, string[]> {
  if (!user.impersonateUser) return {};
  const extra = Object.entries(user.impersonateExtra ?? {});
  const headers: [string, string[]][] = [
    ['impersonate-user', [user.impersonateUser]],
    ['impersonate-uid', user.impersonateUid ? [user.impersonateUid] : []],
    ['impersonate-group', user.impersonateGroups ?? []],
    ...extra.map(([key, values]): [string, string[]] => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
  ];
  // Node writes headers as Latin-1, and the server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(String(value)).toString('latin1');
  return Object.fromEntries(headers.map(([name, values]) => [name, values.map(asBytes)]));
}
