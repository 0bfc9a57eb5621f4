// Runs real kubectl and the program with the same configuration, and compares what the API server's audit log saw.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import os from 'node:os';
import path from 'node:path';
import tls from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { afterAll, expect, inject, test } from 'vitest';
import { freePort, listen } from '../../scripts/sandbox/loopback.ts';
import { startSandbox } from '../../scripts/sandbox/start.ts';
import { ensureTool } from '../../scripts/sandbox/tools.ts';
import { until } from '../../scripts/sandbox/until.ts';
import { shellWord } from '../../src/model/command-line.ts';
import { kubeconfigCases, type Setup } from '../support/kubeconfig-cases.ts';
import { startRelay } from '../support/relays.ts';

const { program, buildError } = inject('stage');
if (buildError) throw new Error(`The program did not build: ${buildError}`);

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-kubeconfig-'));
const [policy, audit] = ['policy.json', 'audit.log'].map((name) => path.join(folder, name));
const UNEXPIRED = Buffer.from(JSON.stringify({ exp: 2 ** 32 })).toString('base64url');
const token = (user) => (user === 'olga' ? `e30.${UNEXPIRED}.c2lnbmVk` : `secret-of-${user}`);
const rules = [{ level: 'Metadata', resources: [{ group: 'apps', resources: ['statefulsets'] }] }];
fs.writeFileSync(
  policy,
  JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'], rules }),
);

const sandbox = await startSandbox({
  nodes: 'none',
  flags: { 'kube-apiserver': [`--audit-policy-file=${policy}`, `--audit-log-path=${audit}`] },
});
const users = ['ann', 'bob', 'olga', 'root'].map(
  (user) => `${token(user)},${user},${user},${user === 'root' ? 'system:masters' : 'staff'}\n`,
);
fs.appendFileSync(path.join(sandbox.dir, 'tokens.csv'), users.join(''));
await sandbox.restartApiServer();

const { server, ca } = sandbox.admin;
const { port } = new URL(server);
const { cert, key } = await sandbox.clientCertificate('/CN=carol');
const relays = await Promise.all([
  ...(['tcp', 'connect', 'socks5'] as const).map((kind) => startRelay(kind, Number(port))),
  startRelay('connect', Number(port), { cert, key }),
]);
const [relay, proxy, socks, tlsProxy] = relays.map(({ address }) => address);
// One document serves as both the provider's discovery and its answer to a renewal.
const provider = https.createServer({ cert, key }, (_request, response) => {
  const document = { token_endpoint: issuer, access_token: 'unused', id_token: token('olga') };
  response.setHeader('content-type', 'application/json').end(JSON.stringify(document));
});
const issuer = `https://127.0.0.1:${await listen(provider)}`;
const plainPort = await freePort();
const kubectlProxy = spawn(path.join(sandbox.bin, 'kubectl'), ['proxy', `--port=${plainPort}`], {
  env: { KUBECONFIG: sandbox.kubeconfig, HOME: folder },
});
await once(kubectlProxy.stdout, 'data');
const plain = `http://127.0.0.1:${plainPort}`;
const socket = tls.connect({ host: '127.0.0.1', port: Number(port), ca });
await once(socket, 'secureConnect');
const served = socket.getPeerX509Certificate().toString();
socket.destroy();
const bwrap = await ensureTool('bwrap');

afterAll(async () => {
  relays.forEach(({ stop }) => stop());
  provider.close();
  kubectlProxy.kill();
  await sandbox.stop();
  fs.rmSync(folder, { recursive: true });
});

function layOut({ files = {} }: Setup) {
  const home = fs.mkdtempSync(path.join(folder, 'home-'));
  fs.mkdirSync(path.join(home, 'cwd'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    const bytes = typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content);
    fs.writeFileSync(path.join(home, name), bytes, { mode: 0o700 });
  }
  return home;
}

function run(words: string[], home: string, { list = ['config'], env, flags = [], inPod, typed }: Setup) {
  let command = [...words, ...flags];
  if (inPod) {
    const account = ['--ro-bind', path.join(home, 'account'), '/run/secrets/kubernetes.io/serviceaccount'];
    command = [bwrap, '--dev-bind', '/', '/', '--tmpfs', '/run', ...account, ...command];
  }
  if (typed) command = ['script', '-qec', command.map(shellWord).join(' '), '/dev/null'];
  const KUBECONFIG = list.map((name) => name && path.join(home, name)).join(path.delimiter);
  // Where it finds no server, kubectl falls back on this one, or else on a port that is not ours.
  const KUBERNETES_MASTER = inPod ? undefined : `http://${relay}`;
  const options = {
    cwd: path.join(home, 'cwd'),
    env: { PATH: `${sandbox.bin}:${process.env.PATH}`, HOME: home, KUBECONFIG, KUBERNETES_MASTER, ...env },
  };
  return new Promise<string>((resolve) => {
    const child = execFile(command[0], command.slice(1), options, (_error, stdout, stderr) => resolve(stdout + stderr));
    if (typed) child.stdin.write(typed);
    else child.stdin.end();
  });
}

const auditedSince = (offset: number) =>
  fs
    .readFileSync(audit)
    .subarray(offset)
    .toString()
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Who asked for a StatefulSet, where and by which route, if anyone got that far. */
async function observe(words: string[], setup: Setup) {
  const offset = fs.statSync(audit).size;
  relays.forEach(({ seen }) => seen.splice(0));
  const output = await run(words, layOut(setup), setup);

  // The log is written after each answer, so wait for a later request to show in it.
  await sandbox.api.find('/apis/apps/v1/namespaces/default/statefulsets/marker');
  await until('the audit log', () => auditedSince(offset).some(({ userAgent }) => userAgent === 'sandbox'));
  const event = auditedSince(offset).find(({ userAgent, user }) => userAgent.startsWith('kubectl') && user.username);
  const via = [...new Set(relays.flatMap(({ seen }) => seen))].join() || undefined;
  const reached = event && {
    user: event.user.username,
    namespace: event.objectRef.namespace,
    as: event.impersonatedUser,
    via,
  };
  return { output, reached };
}

// The audit log and the relays don't say which test a request came from.
const ONE_AT_A_TIME = { concurrent: false };
const routes = { relay, proxy, socks, tlsProxy, plain };
const cases = kubeconfigCases({ server, port, ca, served, token, cert, key, issuer, ...routes });
const inFull = (expected) =>
  expected instanceof RegExp
    ? undefined
    : { user: 'ann', namespace: 'default', as: undefined, via: undefined, ...expected };

test.each(cases)('%s', ONE_AT_A_TIME, async (_name, setup, expected) => {
  const theirs = await observe([path.join(sandbox.bin, 'kubectl'), 'get', 'statefulsets.apps', 'db'], setup);
  const ours = await observe([...program, 'status', 'db', '-v', '9'], setup);

  expect(theirs.reached, theirs.output).toEqual(inFull(expected));
  expect(ours.reached, ours.output).toEqual(theirs.reached);
  if (expected instanceof RegExp) expect(ours.output).toMatch(expected);
  if (setup.typed) expect(ours.output).toContain('Password: ');
  // A terminal echoes what is typed.
  else expect(ours.output).not.toMatch(/secret-of-|PRIVATE KEY|p(%40|@)ss|\n\s+at /);
});

// When a release of client-node closes a gap, this fails, and our code for that gap can go. It has no flags.
const alone = [process.execPath, path.join(import.meta.dirname, '../support/client-node-alone.ts')];
const gaps = fs.readFileSync(path.join(import.meta.dirname, '../../docs/development/client-node.md'), 'utf8');
test.each(cases.filter(([, { flags }]) => !flags))(
  'client-node alone differs from kubectl only if the manual lists it: %s',
  ONE_AT_A_TIME,
  async (name, setup, expected) => {
    const { reached, output } = await observe(alone, setup);
    const differs = !isDeepStrictEqual(reached, inFull(expected));
    expect(differs, `${JSON.stringify(reached)} ${/^\w*Error.*/m.exec(output)}`).toBe(gaps.includes(`"${name}"`));
  },
);

test('with no configuration at all, it says so', ONE_AT_A_TIME, async () => {
  const { output } = await observe([...program, 'status', 'db', '-v', '9'], { list: [] });
  expect(output).toMatch(/No cluster is configured/);
  expect(output).not.toMatch(/GET|localhost/);
});

// The sandbox's kubectl is older than this policy, so these follow kubectl's source.
const preference = (credentialPluginPolicy, ...names) => ({
  apiVersion: 'kubectl.config.k8s.io/v1beta1',
  kind: 'Preference',
  credentialPluginPolicy,
  credentialPluginAllowlist: names.length > 0 ? names.map((name) => ({ name })) : undefined,
});
const DENY = preference('DenyAll');
const ALPHA = { apiVersion: 'kubectl.config.k8s.io/v1alpha1', kind: 'Preference' };
const usual = (kuberc, more = {}) => ({ files: { '.kube/kuberc': kuberc }, ...more });
const RUNS = undefined;

test.each([
  ['DenyAll', usual(DENY), /plugin sh is not allowed by \S+kuberc: policy set to 'DenyAll'/],
  ['an allowlist without it', usual(preference('Allowlist', 'aws')), /not allowed by.*allowlist/],
  ['an allowlist with it', usual(preference('Allowlist', 'aws', 'sh')), RUNS],
  ['an allowlist with its namesake', usual(preference('Allowlist', '/elsewhere/sh')), /not allowed by/],
  ['an empty allowlist', usual(preference('Allowlist')), /was not run.*allowlist is unspecified/],
  ['a misspelt policy', usual(preference('denyall')), /was not run.*unknown plugin policy/],
  ['a policy with no apiVersion', usual({ credentialPluginPolicy: 'DenyAll' }), /was not run.*v1beta1/],
  ['broken YAML', usual('a: ['), /was not run.*not valid YAML/],
  ['v1alpha1', usual(ALPHA), RUNS],
  ['a second document', usual(`apiVersion: kubectl.config.k8s.io/v9\n---\n${JSON.stringify(DENY)}`), /not allowed by/],
  ['KUBERC', { files: { 'cwd/rc': DENY }, env: { KUBERC: 'rc' } }, /not allowed by rc/],
  ['KUBERC that is missing', { env: { KUBERC: 'gone' } }, /was not run.*ENOENT/],
  ['--kuberc', { files: { 'cwd/rc': DENY }, env: { KUBERC: 'gone' }, flags: ['--kuberc=rc'] }, /not allowed by rc/],
  ['KUBERC=off', usual(DENY, { env: { KUBERC: 'off' } }), RUNS],
  ['KUBECTL_KUBERC=false', usual(DENY, { env: { KUBECTL_KUBERC: 'false' } }), RUNS],
])('a credential plugin under a kuberc: %s', ONE_AT_A_TIME, async (_name, setup: Setup, refusal) => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const answer = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: token('bob') } });
  const exec = { apiVersion, command: 'sh', args: ['-c', 'echo plugin-ran >&2; printf %s "$0"', answer] };
  const config = {
    'current-context': 'x',
    clusters: [{ name: 'c', cluster: { server, 'certificate-authority-data': btoa(ca) } }],
    users: [{ name: 'u', user: { exec } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  };
  const { output, reached } = await observe([...program, 'status', 'db'], {
    ...setup,
    files: { config, ...setup.files },
  });

  expect([output.includes('plugin-ran'), reached?.user], output).toEqual(refusal ? [false, undefined] : [true, 'bob']);
  if (refusal) expect(output.replace(/\s+/g, ' ')).toMatch(refusal);
});
