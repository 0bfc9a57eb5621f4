import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/kube/proxy.ts';

const proxyHost = (server, env, cluster = {}) => proxyFor({ url: new URL(server), cluster, env })?.host;

test.each([
  ['https://api.corp.test', '', true],
  ['https://api.corp.test', '*', false],
  ['https://api.corp.test', 'corp.test', false],
  ['https://corp.test', 'corp.test', false],
  ['https://api.corp.test', '.corp.test', false],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://notcorp.test', 'corp.test', true],
  ['https://api.corp.test', 'other.test, API.corp.test', false],
  ['https://api.corp.test', 'corp.test:443', false],
  ['https://api.corp.test:6443', 'corp.test:443', true],
  ['https://192.0.2.7:6443', '192.0.2.0/24', false],
  ['https://192.0.2.7:6443', '192.0.2.128/25', true],
  ['https://192.0.2.7:6443', '192.0.2.7:6443', false],
  ['https://192.0.2.7:6443', '2.7', true],
  ['https://192.0.2.7:6443', '192.0.2.0/99,nonsense/8', true],
  ['https://[2001:db8::1]:6443', '2001:db8::/32', false],
  ['https://[2001:db8::1]:6443', '[2001:db8::1]:6443', false],
  ['https://[2001:db8::1]:6443', '2001:db8::2', true],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost:6443', '', false],
  ['https://[::1]:6443', '', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (server, NO_PROXY, proxied) => {
  expect(proxyHost(server, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY })).toBe(proxied ? 'proxy.test:3128' : undefined);
});

test("the server's scheme picks the variable, in either case", () => {
  const env = { https_proxy: 'http://secure.test', HTTP_PROXY: 'http://plain.test' };
  expect([proxyHost('https://api.test', env), proxyHost('http://api.test', env)]).toEqual([
    'secure.test',
    'plain.test',
  ]);
});

test("the kubeconfig's proxy is not subject to NO_PROXY", () => {
  expect(proxyHost('https://localhost', { NO_PROXY: '*' }, { proxyUrl: 'socks5://jump.test' })).toBe('jump.test');
});

test('a proxy of an unknown kind is refused without showing its password', () => {
  expect(() => proxyHost('https://api.test', { HTTPS_PROXY: 'ftp://me:hunter2@proxy.test' })).toThrow(
    /^HTTPS_PROXY is not an http, https or socks5 URL\.$/,
  );
});
