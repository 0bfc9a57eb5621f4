import type https from 'node:https';
import { isIP } from 'node:net';
import tls from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf, Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';
import { hostOf, proxyFor } from './proxy.ts';

export type AgentOptions = Omit<https.RequestOptions, 'headers'> & {
  agent: https.Agent;
  headers: { Authorization?: string };
};

/** kubectl trusts the operating system's certificate authorities, which Node.js doesn't use by default. */
const systemAuthorities = (): string[] => [...tls.getCACertificates('default'), ...tls.getCACertificates('system')];

/** client-node reads the user's token and certificates, and makes an agent that is direct or goes through the proxy. */
export async function agentOptions(connection: Connection, user: User, closed: AbortSignal): Promise<AgentOptions> {
  const { cluster, server, url } = connection;
  const secure = url.protocol === 'https:';
  const proxy = proxyFor(connection);
  // With `socks5h`, the proxy resolves the host name, as it does for kubectl.
  const proxyUrl = proxy?.href.replace(/^socks5:/, 'socks5h:');
  const config = new KubeConfig();
  // client-node allows plain HTTP only with skipTLSVerify.
  config.loadFromClusterAndUser(
    secure ? { ...cluster, server, proxyUrl } : { name: '', server, proxyUrl, skipTLSVerify: true },
    user,
  );
  const options = {} as AgentOptions;
  await config.applyToHTTPSOptions(options).catch((error: NodeJS.ErrnoException) => {
    const files = [
      ['certificate authority', cluster.caFile],
      ['client certificate', user.certFile],
      ['client key', user.keyFile],
      ['token file', user.authProvider?.config.tokenFile],
    ];
    const what = files.find(([, file]) => file && file === error.path)?.[0] ?? 'certificate, key or token';
    throw new Problem('failed', `The ${what} can't be read: ${messageOf(error)}.`, { id: 'kubeconfig' });
  });

  // kubectl checks a proxy's certificate as it does the server's.
  const proxyTrust = proxy?.protocol === 'https:' && {
    ca: [options.ca ?? [], systemAuthorities()].flat(),
    rejectUnauthorized: !cluster.skipTLSVerify,
  };
  const proxyRequestOptions = { signal: closed, ...proxyTrust };
  Object.assign(options.agent, { keepAlive: true, keepAliveMsecs: 15_000, proxyRequestOptions });
  if (secure) Object.assign(options.agent.options, serverCheck(connection, options));
  return options;
}

function serverCheck({ cluster, url }: Connection, { ca, cert, key }: AgentOptions): https.AgentOptions {
  if (ca && !ca.toString().includes('-----BEGIN CERTIFICATE-----'))
    throw new Problem('failed', 'The certificate authority is not a PEM certificate.', { id: 'kubeconfig' });
  if (cert && !key) throw new Problem('failed', 'The client certificate has no key.', { id: 'credentials' });
  const name = cluster.tlsServerName || hostOf(url);
  const trusted = ca ?? (cluster.skipTLSVerify ? [] : systemAuthorities());
  try {
    return {
      secureContext: tls.createSecureContext({ ca: trusted, cert, key, allowPartialTrustChain: true }),
      // Set explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED can't turn the check off.
      rejectUnauthorized: !cluster.skipTLSVerify,
      servername: isIP(name) ? '' : name,
      checkServerIdentity: (_host, certificate) => tls.checkServerIdentity(name, certificate),
    };
  } catch (error) {
    throw new Problem('failed', `The client certificate or its key can't be used: ${messageOf(error)}.`, {
      id: 'credentials',
    });
  }
}
