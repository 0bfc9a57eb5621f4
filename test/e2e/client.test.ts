// The API client against a control plane of its own, because it restarts the API server.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { PassThrough } from 'node:stream';
import { CoreV1Api, KubeConfig, Log } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, onTestFinished, test as anyTest } from 'vitest';
import { kubeconfigFor, pathOf } from '../../scripts/sandbox/api.ts';
import { startSandbox } from '../../scripts/sandbox/start.ts';
import { ensureTool, execute } from '../../scripts/sandbox/tools.ts';
import { until } from '../../scripts/sandbox/until.ts';
import { POD_DISRUPTION_BUDGETS, CONFIGMAPS, PODS, SECRETS } from '../../src/kube/kinds.ts';
import { openCluster } from '../../src/kube/open.ts';
import { startRelay } from '../support/relays.ts';

// One at a time: compacting and restarting touch the whole server.
const test = (name, body) => anyTest(name, { concurrent: false }, body);

let sandbox;
let serial = 0;
beforeAll(async () => {
  // Without its cache, the server's history is etcd's, which a test can compact.
  sandbox = await startSandbox({ nodes: 'none', flags: { 'kube-apiserver': ['--watch-cache=false'] } });
});
afterAll(() => sandbox?.stop());

/** A client in a new namespace, reaching the server through a relay that a test can break. */
async function connected({ user = { token: sandbox.admin.token }, ...options }: Record<string, object | number> = {}) {
  const namespace = `client-${++serial}`;
  await sandbox.api.create(pathOf('namespaces'), { metadata: { name: namespace } });
  const relay = await startRelay('tcp', Number(new URL(sandbox.admin.server).port));
  const kubeconfig = path.join(sandbox.dir, `${namespace}.kubeconfig`);
  const config = JSON.parse(kubeconfigFor({ ...sandbox.admin, server: `https://${relay.address}` }, namespace));
  const logIn = (as) =>
    writeFileSync(kubeconfig, JSON.stringify({ ...config, users: [{ name: 'sandbox', user: as }] }));
  logIn(user);
  const lines = [];
  const cluster = openCluster({ kubeconfig, report: (line) => lines.push(line), ...options });
  onTestFinished(() => {
    cluster.close();
    relay.stop();
  });
  const add = (name) => sandbox.api.create(pathOf('configmaps', namespace), { metadata: { name } });
  const clientNode = new KubeConfig();
  clientNode.loadFromFile(kubeconfig);
  const kubectl = (...args) =>
    execute(path.join(sandbox.bin, 'kubectl'), args, { env: { KUBECONFIG: kubeconfig, HOME: sandbox.dir } });
  return { cluster, namespace, relay, lines, add, logIn, clientNode, kubectl };
}

function watched(cluster) {
  const seen = [];
  const note = (object) => seen.push(object?.metadata.name ?? 'gap');
  cluster.watch(CONFIGMAPS, { namespace: cluster.namespace }, note, new AbortController().signal);
  return { seen, sees: (name) => until(`the watch to see ${name}`, () => seen.includes(name)) };
}

/** Forgets all history, as etcd does every few minutes. */
async function compact() {
  const { metadata } = await sandbox.api.create(pathOf('configmaps', 'default'), { metadata: { generateName: 'c' } });
  const { stdout } = await execute(await ensureTool('busybox'), ['ps', '-o', 'args']);
  const etcd = stdout.split(`--data-dir=${sandbox.launch.etcdDir} --listen-client-urls=`)[1]?.split(' ')[0];
  const reply = await fetch(`${etcd}/v3/kv/compaction`, {
    method: 'POST',
    body: JSON.stringify({ revision: metadata.resourceVersion, physical: true }),
  });
  expect(reply.status).toBe(200);
}

test('writes are raw, carry our field manager and honour preconditions and dry runs', async () => {
  const { cluster } = await connected();
  const ref = { name: 'a' };
  await cluster.create(CONFIGMAPS, { metadata: ref }, { dryRun: true });
  expect(await cluster.get(CONFIGMAPS, ref)).toBeUndefined();

  const created = await cluster.create(CONFIGMAPS, { metadata: ref, data: { one: 'é' } });
  expect(created).toMatchObject({
    kind: 'ConfigMap',
    data: { one: 'é' },
    metadata: { managedFields: [{ manager: 'sts-storage' }] },
  });
  await cluster.patch(CONFIGMAPS, ref, { data: { two: '2' } });
  await cluster.patch(CONFIGMAPS, ref, [{ op: 'remove', path: '/data/one' }], { type: 'json' });
  await expect(cluster.replace(CONFIGMAPS, created)).rejects.toMatchObject({ code: 409, reason: 'Conflict' });
  await expect(cluster.remove(CONFIGMAPS, ref, { uid: 'another' })).rejects.toMatchObject({ code: 409 });
  await cluster.remove(CONFIGMAPS, ref, { dryRun: true });
  expect((await cluster.get(CONFIGMAPS, ref)).data).toEqual({ two: '2' });

  await cluster.remove(CONFIGMAPS, ref, { uid: created.metadata.uid });
  await cluster.remove(CONFIGMAPS, ref);
  expect(await cluster.get(CONFIGMAPS, ref)).toBeUndefined();
});

test('a guard stops writes, and neither reads, dry runs nor reviews', async () => {
  const { cluster, add } = await connected();
  const object = await add('a');
  const guarded = cluster.guarded(() => Promise.reject(new Error('no lock')));
  const writes = (options) => [
    guarded.create(CONFIGMAPS, { metadata: { name: 'b' } }, options),
    guarded.replace(CONFIGMAPS, object, options),
    guarded.patch(CONFIGMAPS, { name: 'a' }, {}, options),
    guarded.remove(CONFIGMAPS, { name: 'a' }, options),
  ];
  const outcomes = await Promise.allSettled([...writes({}), guarded.evict({ name: 'db-0' })]);
  expect(outcomes.map(({ reason }) => reason?.message)).toEqual(Array(5).fill('no lock'));
  await Promise.all(writes({ dryRun: true }));
  await guarded.request('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', { body: {} });
  expect(await guarded.list(CONFIGMAPS, { namespace: cluster.namespace })).toEqual([object]);
});

test("a budget's refusal is thrown after one attempt", async () => {
  const { cluster, namespace, lines } = await connected({ verbosity: 1 });
  await until('the service account', () => sandbox.api.find(pathOf('serviceaccounts', namespace, 'default')));
  const spec = { nodeName: 'a1', containers: [{ name: 'db', image: 'db' }] };
  await cluster.create(PODS, { metadata: { name: 'db-0', labels: { app: 'db' } }, spec });
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  await cluster.patch(PODS, { name: 'db-0' }, { status }, { subresource: 'status' });
  for (const [name, code] of [
    ['one', 429],
    ['two', 500],
  ]) {
    await cluster.create(POD_DISRUPTION_BUDGETS, {
      metadata: { name },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'db' } } },
    });
    await expect(cluster.evict({ name: 'db-0' })).rejects.toMatchObject({ code });
  }
  expect(lines.filter((line) => line.includes('/eviction'))).toHaveLength(2);
});

test('a long list is paged, and starts again if its first page expires', async () => {
  const { cluster, namespace, relay, lines, add } = await connected({ verbosity: 1 });
  const names = Array.from({ length: 520 }, (_, index) => `m${1000 + index}`);
  for (let from = 0; from < names.length; from += 20) await Promise.all(names.slice(from, from + 20).map(add));

  let compaction;
  const items = await cluster.list(CONFIGMAPS, { namespace }, ({ kind, metadata: { name } }) => {
    if (!compaction) {
      relay.block();
      compaction = compact().finally(relay.unblock);
    }
    return { kind, metadata: { name } };
  });
  await compaction;
  expect(items).toEqual(names.map((name) => ({ kind: 'ConfigMap', metadata: { name } })));
  expect(lines.flatMap((line) => / (\d{3}) \w+ in /.exec(line)?.[1] ?? [])).toEqual(['200', '410', '200', '200']);
});

test('a watch misses nothing across a dropped connection, and reports a gap when history is gone', async () => {
  const { cluster, relay, add } = await connected();
  await add('before');
  const { seen, sees } = watched(cluster);
  await sees('gap');
  await add('live');
  await sees('live');

  relay.block();
  await add('while-dropped');
  relay.unblock();
  await sees('while-dropped');
  expect(seen.splice(0)).toEqual(['gap', 'live', 'while-dropped']);

  relay.block();
  await add('forgotten');
  await compact();
  relay.unblock();
  await sees('gap');
  await add('after');
  await sees('after');
  expect(seen).toEqual(['gap', 'after']);
});

test('a connection that goes silent is given up for a new one', async () => {
  const { cluster, relay, add } = await connected({ requestTimeoutSeconds: 3 });
  const object = await add('a');
  await cluster.get(CONFIGMAPS, { name: 'a' });
  relay.freezeAll();
  expect(await cluster.get(CONFIGMAPS, { name: 'a' })).toEqual(object);
  expect(relay.seen.length).toBeGreaterThan(1);
});

test('requests share a connection', async () => {
  const { cluster, namespace, relay, add, clientNode, kubectl } = await connected();
  const names = ['a', 'b', 'c'];
  await Promise.all(names.map(add));
  const connectionsSince = () => relay.seen.splice(0).length;

  // The first time, it also discovers the API.
  await kubectl('get', 'configmaps', ...names);
  connectionsSince();
  await kubectl('get', 'configmaps', ...names);
  expect(connectionsSince()).toBe(1);
  for (const name of names) await cluster.get(CONFIGMAPS, { name });
  expect(connectionsSince()).toBe(1);
  const typed = clientNode.makeApiClient(CoreV1Api);
  for (const name of names) await typed.readNamespacedConfigMap({ namespace, name });
  expect(connectionsSince()).toBe(names.length);
});

test("a log that can't be had comes with the server's reason", async () => {
  const { cluster, namespace, clientNode, kubectl } = await connected();
  const reason = 'pods "gone" not found';
  await expect(kubectl('logs', 'gone')).rejects.toThrow(reason);
  await expect(cluster.logs({ name: 'gone' })).rejects.toThrow(reason);
  const refusal = await new Log(clientNode).log(namespace, 'gone', 'db', new PassThrough()).catch((error) => error);
  expect([refusal.code, refusal.message.includes('not found')]).toEqual([404, false]);
});

test('a warning is shown once, and the log holds no credential', async () => {
  const { cluster, lines } = await connected({ verbosity: 10 });
  for (const name of ['a', 'b'])
    await cluster.create(SECRETS, { metadata: { name }, stringData: { key: 'hunter2' }, colour: 1 });
  expect(lines.filter((line) => line.startsWith('Warning'))).toEqual(['Warning: unknown field "colour"']);
  expect(lines.join('\n')).toMatch(/POST https:.*\/secrets.* 201 Created in \d+ ms\n[^]*authorization: <hidden>/);
  expect(lines.join('\n')).not.toMatch(new RegExp(`${sandbox.admin.token}|hunter2|${btoa('hunter2')}`));
});

/** A credential plugin that prints the next of these statuses each time that it runs. */
function pluginGiving(...statuses) {
  const runs = path.join(sandbox.dir, `runs-${++serial}`);
  const apiVersion = 'client.authentication.k8s.io/v1';
  const args = ['-c', 'echo >> "$0"; shift $(($(wc -l < "$0") - 1)); printf %s "$1"', runs];
  args.push(...statuses.map((status) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status })));
  return { user: { exec: { apiVersion, command: 'sh', args } }, runs: () => readFileSync(runs, 'utf8').length };
}

const whoAmI = async (cluster) =>
  (await cluster.request('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', { body: {} })).status.userInfo
    .username;

test('a plugin runs once for many requests, and again when its certificate expires', async () => {
  const [first, second] = await Promise.all(['/CN=first', '/CN=second'].map((name) => sandbox.clientCertificate(name)));
  const { user, runs } = pluginGiving(
    { clientCertificateData: first.cert, clientKeyData: first.key, expirationTimestamp: '2000-01-01T00:00:00Z' },
    { clientCertificateData: second.cert, clientKeyData: second.key },
  );
  const { cluster } = await connected({ user });
  expect(await Promise.all([1, 2, 3].map(() => whoAmI(cluster)))).toEqual(['first', 'first', 'first']);
  expect([await whoAmI(cluster), await whoAmI(cluster), runs()]).toEqual(['second', 'second', 2]);
});

test('a token that is turned down mid-run is replaced by its plugin', async () => {
  const { token } = sandbox.admin;
  const { user, runs } = pluginGiving(
    { token, expirationTimestamp: '2000-01-01T00:00:00Z' },
    { token: 'revoked' },
    { token },
  );
  const { cluster } = await connected({ user });
  expect([await whoAmI(cluster), await whoAmI(cluster), runs()]).toEqual(['admin', 'admin', 3]);
});

test('logging in again elsewhere reaches a run that has been turned away', async () => {
  const { token } = sandbox.admin;
  const { user } = pluginGiving({ token, expirationTimestamp: '2000-01-01T00:00:00Z' });
  const { cluster, lines, logIn } = await connected({ user, verbosity: 1 });
  await whoAmI(cluster);
  logIn({ token: 'expired' });
  const answer = whoAmI(cluster);
  await until('a 401', () => lines.some((line) => line.includes(' 401 ')));
  logIn({ token });
  expect(await answer).toBe('admin');
});

test('reads, writes and watches of an ordinary user ride out a restart of the API server', async () => {
  const { cert, key } = await sandbox.clientCertificate('/CN=alice');
  const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  const { cluster, namespace, lines } = await connected({ user, verbosity: 1 });
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }];
  await sandbox.api.create(pathOf('roles', namespace), { metadata: { name: 'maps' }, rules });
  const binding = { roleRef: { kind: 'Role', name: 'maps' }, subjects: [{ kind: 'User', name: 'alice' }] };
  await sandbox.api.create(pathOf('rolebindings', namespace), { metadata: { name: 'maps' }, ...binding });
  await until('the role', () => cluster.create(CONFIGMAPS, { metadata: { name: 'a' } }).catch(() => undefined));
  const { seen, sees } = watched(cluster);
  await sees('gap');

  let restarted = false;
  const restart = sandbox.restartApiServer().then(() => (restarted = true));
  await until('the restart', async () => {
    await cluster.patch(CONFIGMAPS, { name: 'a' }, { data: { serial: String(++serial) } });
    return restarted;
  });
  await restart;
  expect((await cluster.get(CONFIGMAPS, { name: 'a' })).data.serial).toBe(String(serial));
  expect(lines.join('\n')).toMatch(/PATCH .* the connection was dropped/);
  await until('the watch to go on', async () => {
    await cluster.create(CONFIGMAPS, { metadata: { generateName: 'after-' } });
    return seen.some((name) => name.startsWith('after-'));
  });
});
