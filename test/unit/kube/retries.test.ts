// What a gateway or a network in front of the API server can do. The API server's own ways are in e2e/client.test.ts.
import http from 'node:http';
import net from 'node:net';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, listen } from '../../../scripts/sandbox/loopback.ts';
import { PODS } from '../../../src/kube/kinds.ts';
import { openCluster } from '../../../src/kube/open.ts';
import { backOffSeconds, shouldRetry } from '../../../src/kube/retry.ts';

const POD = { metadata: { name: 'db-0' } };
const ok = (response) => response.end(JSON.stringify(POD));
const status = (code, headers?) => (response) => response.writeHead(code, headers).end('from the gateway');
const drop = (response) => response.destroy();
const cutShort = (response) => response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy());
const hang = () => {};
const stall = (response) => response.write('{');

function clusterAt(port, options = {}) {
  const cluster = openCluster({ server: `http://127.0.0.1:${port}`, env: { KUBECONFIG: '/dev/null' }, ...options });
  onTestFinished(() => cluster.close());
  return cluster;
}

/** Answers each request in the next way. The last way repeats. */
async function behind(ways, options = {}) {
  const requests = [];
  const server = http.createServer((request, response) => (ways[requests.push(request) - 1] ?? ways.at(-1))(response));
  onTestFinished(() => server.close().closeAllConnections());
  return { cluster: clusterAt(await listen(server), options), requests };
}

test.each([
  ['429', status(429, { 'retry-after': '1' })],
  ['500', status(500)],
  ['503', status(503)],
  ['401', status(401)],
  ['a 404 that is not from Kubernetes', status(404)],
  ['a dropped connection', drop],
  ['a body cut short', cutShort],
  ['no answer', hang],
  ['a body that stalls', stall],
])('once the server has answered, %s is retried', { timeout: 60_000 }, async (_name, fault) => {
  const { cluster, requests } = await behind([ok, fault, ok], { requestTimeoutSeconds: 2 });
  await cluster.get(PODS, { name: 'db-0' });
  expect(await cluster.get(PODS, { name: 'db-0' })).toEqual(POD);
  expect(requests).toHaveLength(3);
});

test.each([
  [status(401), /did not accept your credentials/],
  [status(404), /not a Kubernetes API server \(HTTP 404\)/],
  [status(302, { location: '/login' }), /not a Kubernetes API server \(HTTP 302\)/],
  [status(200), /not a Kubernetes API server \(HTTP 200\)/],
  [hang, /can't be reached: no answer within 2s/],
])('on first contact we give up at once (%#)', { timeout: 60_000 }, async (fault, message) => {
  const { cluster, requests } = await behind([fault], { requestTimeoutSeconds: 2 });
  await expect(cluster.get(PODS, { name: 'db-0' })).rejects.toThrow(message);
  expect(requests).toHaveLength(1);
});

test('a server that is not there is named', async () => {
  const port = await freePort();
  await expect(clusterAt(port).list(PODS)).rejects.toThrow(
    `127.0.0.1:${port} can't be reached: the connection was refused`,
  );
});

test.each(['a handshake', 'a proxy'])('%s that never answers times out', async (what) => {
  const silent = net.createServer((socket) => socket.on('error', () => {}).resume());
  onTestFinished(() => void silent.close());
  const address = `127.0.0.1:${await listen(silent)}`;
  const env = { KUBECONFIG: '/dev/null', HTTPS_PROXY: address };
  const server = what === 'a proxy' ? 'https://api.invalid' : `https://${address}`;
  await expect(clusterAt(0, { server, env, requestTimeoutSeconds: 0.2 }).list(PODS)).rejects.toThrow(
    'no answer within',
  );
});

test('a request can ask not to be retried', async () => {
  const { cluster, requests } = await behind([status(503), ok]);
  await expect(cluster.request('GET', '/version', { retry: 'never' })).rejects.toMatchObject({ code: 503 });
  expect(requests).toHaveLength(1);
});

test('the guard is asked before every attempt, so a retry stops once the lock is lost', async () => {
  const { cluster, requests } = await behind([status(503), ok]);
  const guarded = cluster.guarded(async () => {
    if (requests.length > 0) throw new Error('lost the lock');
  });
  await expect(guarded.patch(PODS, { name: 'db-0' }, {})).rejects.toThrow('lost the lock');
  expect(requests).toHaveLength(1);
});

test('closing ends a request that hangs', async () => {
  const { cluster } = await behind([() => cluster.close()]);
  await expect(cluster.list(PODS)).rejects.toThrow('was closed');
});

test('answers are compressed, over one connection, and no token travels in the clear', async () => {
  const zipped = (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(POD)));
  const { cluster, requests } = await behind([zipped], { token: 'hunter2' });
  for (const name of ['a', 'b', 'c']) expect(await cluster.get(PODS, { name })).toEqual(POD);
  expect(new Set(requests.map(({ socket }) => socket)).size).toBe(1);
  expect(requests[0].headers['accept-encoding']).toBe('gzip');
  expect(requests[0].headers.authorization).toBeUndefined();
});

test('patience ends, and Retry-After is honoured', () => {
  const history = { hasAnswered: true, attempts: 50, secondsSinceOutage: 0 };
  expect(shouldRetry('unreachable', { ...history, secondsTrying: 120 })).toBe(true);
  expect(shouldRetry('unreachable', { ...history, secondsTrying: 200 })).toBe(false);
  expect(shouldRetry('forbidden', { ...history, secondsTrying: 0 })).toBe(true);
  expect(shouldRetry('forbidden', { ...history, secondsTrying: 0, secondsSinceOutage: Infinity })).toBe(false);
  expect(backOffSeconds(1, 7)).toBe(7);
  expect(backOffSeconds(2000)).toBeLessThan(3);
});
