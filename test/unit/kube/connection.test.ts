import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { resolveConnection } from '../../../src/kube/connection.ts';
import { PODS, STATEFULSETS, VOLUMES } from '../../../src/kube/kinds.ts';
import { collectionPath, objectPath } from '../../../src/kube/paths.ts';

const home = mkdtempSync(path.join(os.tmpdir(), 'sts-connection-'));
const file = path.join(home, 'config');
afterAll(() => rmSync(home, { recursive: true }));

const GOOD = `
current-context: eu-1
clusters: [{ name: eu, cluster: { server: "https://me:hunter2@eu.test/k8s/" } }]
users: [{ name: me, user: { token: hunter2 } }]
contexts: [{ name: eu-1, context: { cluster: eu, user: me } }]
`;

function resolve(text, options = {}) {
  writeFileSync(file, text);
  return resolveConnection({ env: { HOME: home, KUBECONFIG: file }, ...options });
}

function refusal(text, options = {}) {
  try {
    resolve(text, options);
  } catch (problem) {
    return `${problem.message} ${problem.details.fix ?? ''}`;
  }
  return 'no refusal';
}

test.each([
  ['', {}, /No cluster is configured: there is no kubeconfig with a context at .*Set KUBECONFIG/],
  ['', { env: { HOME: home } }, /no kubeconfig with a context at .*\.kube.config/],
  [GOOD.replace('current-context: eu-1', ''), {}, /no current context.*The contexts are: eu-1/],
  [GOOD.replace('cluster: eu,', 'cluster: gone,'), {}, /the context "eu-1" names no server/],
  [GOOD, { context: 'eu1' }, /no context called "eu1"\. Did you mean eu-1\?/],
  [GOOD, { user: 'you' }, /no user called "you"/],
  [GOOD, { kubeconfig: path.join(home, 'absent') }, /absent does not exist/],
  [GOOD, { kubeconfig: home }, /can't be read: EISDIR/],
  [GOOD, { server: 'ftp://me:hunter2@eu.test' }, /is not a URL/],
  [GOOD, { asGroups: ['team'] }, /Add --as USER/],
  [GOOD, { certificateAuthority: 'ca.crt', insecureSkipTlsVerify: true }, /both set/],
  [GOOD.replace('token: hunter2 }', 'token: hunter2 ]'), {}, /not valid YAML at line 4/],
  ['just words', {}, /not a kubeconfig/],
  ['kind: StatefulSet', {}, /not a kubeconfig/],
  ['users: 3', {}, /"users" is not a list/],
])('a bad configuration is named, and no credential with it (%#)', (text, options, expected) => {
  expect(refusal(text, options)).toMatch(expected);
  expect(refusal(text, options)).not.toContain('hunter2');
});

test('the flags for another shell pin the context and hold no credential', () => {
  const { flags, server } = resolve(GOOD, { token: 'hunter2', server: 'https://me:hunter2@other.test', as: 'ops' });
  expect(server).toBe('https://other.test');
  expect(flags).toEqual(['--context', 'eu-1', '--kubeconfig', file, '--server', 'https://other.test', '--as', 'ops']);
});

test("a server's path is kept", () => {
  expect(resolve(GOOD).server).toBe('https://eu.test/k8s');
});

test('a name stays one segment of the path', () => {
  expect(objectPath(PODS, 'a b', 'c?d#e')).toBe('/api/v1/namespaces/a%20b/pods/c%3Fd%23e');
  expect(objectPath(VOLUMES, 'ignored', 'pv')).toBe('/api/v1/persistentvolumes/pv');
  expect(collectionPath(STATEFULSETS, undefined)).toBe('/apis/apps/v1/statefulsets');
});

test.each(['', '.', '..', 'db/status', 'db%2Fstatus'])('%j is neither a name nor a namespace', (name) => {
  expect(() => objectPath(PODS, 'prod', name)).toThrow("can't be the name of a Pod");
  expect(() => collectionPath(PODS, name)).toThrow("can't be the name of a namespace");
});
