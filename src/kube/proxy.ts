import { BlockList, isIP } from 'node:net';
import { Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): string => url.port || (url.protocol === 'https:' ? '443' : '80');

/** The proxy that kubectl would use: the kubeconfig's, or else the environment's, which never covers loopback. */
export function proxyFor({ url, cluster, env }: Pick<Connection, 'url' | 'cluster' | 'env'>): URL | undefined {
  if (cluster.proxyUrl) return parseProxy(String(cluster.proxyUrl), "The kubeconfig's proxy-url");
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const address = env[variable] || env[variable.toLowerCase()];
  if (!address || hostOf(url) === 'localhost') return undefined;
  const exceptions = ['127.0.0.0/8', '::1', ...(env.NO_PROXY || env.no_proxy || '').split(',')];
  if (exceptions.some((exception) => covers(exception.trim().toLowerCase(), url))) return undefined;
  return parseProxy(address.includes('://') ? address : `http://${address}`, variable);
}

function parseProxy(address: string, source: string): URL {
  const proxy = URL.parse(address);
  if (proxy && /^(https?|socks5h?):$/.test(proxy.protocol)) return proxy;
  throw new Problem('failed', `${source} is not an http, https or socks5 URL.`, { id: 'kubeconfig' });
}

/** Whether one entry of NO_PROXY covers the server: `*`, a range, an address or a domain, the last two with any port. */
function covers(exception: string, url: URL): boolean {
  if (exception === '*') return true;
  const host = hostOf(url);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (network) return inRange(host, network, Number(bits));

  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(exception) ?? [];
  const name = bracketed ?? plain ?? exception;
  if (!name || (port && port !== portOf(url))) return false;
  if (isIP(name) || isIP(host)) return inRange(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inRange(host: string, network: string, bits?: number): boolean {
  if (!isIP(host) || isIP(host) !== isIP(network)) return false;
  const [family, width] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  if ((bits ?? width) > width) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? width, family);
  return range.check(host, family);
}
