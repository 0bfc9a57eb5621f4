import { expect, test } from 'vitest';
import { formatPath } from '../../../src/model/json.ts';
import { checkSource } from '../../../src/planning/plan/owners/check-source.ts';
import { candidatesFor } from '../../../src/planning/plan/owners/helm/candidates.ts';
import { upgradeCommand } from '../../../src/planning/plan/owners/helm/command.ts';
import { address, changeTo, intentOf, PIN, releaseOf } from './given.ts';

const size = '1Gi';
const disk = (more = {}) => ({ persistence: { size, ...more } });
const two = { writer: disk(), readReplicas: disk() };
const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: size } } };

function first(field, values, set = {}, more = {}) {
  const { name = 'shop-db', template = 'data', storageClass } = set;
  const release = releaseOf(values, { [name]: set }, more);
  const [path] = candidatesFor(release, release.rendered[0], { template, from: { size, storageClass } }, field);
  return path && formatPath(path);
}

const ownFile = new Map([
  ['templates/statefulset.yaml', 'volumeClaimTemplates: {{ .Values.readReplicas.persistence.size }}'],
]);

test.each([
  [
    'the component label',
    two,
    { labels: { 'app.kubernetes.io/component': 'read' } },
    {},
    'readReplicas.persistence.size',
  ],
  ["the StatefulSet's name", two, { name: 'shop-replicas' }, {}, 'readReplicas.persistence.size'],
  ["the name of the chart's file", two, { file: 'templates/read/set.yaml' }, {}, 'readReplicas.persistence.size'],
  ['what that file refers to', two, { name: 'shop-writer' }, { files: ownFile }, 'readReplicas.persistence.size'],
  ['what the user set', two, {}, { userValues: { writer: disk() } }, 'writer.persistence.size'],
  [
    "the template's name",
    { dataStorage: { size }, auditStorage: { size } },
    { template: 'audit' },
    {},
    'auditStorage.size',
  ],
  ['what is switched on', { a: disk({ enabled: false }), b: disk() }, {}, {}, 'b.persistence.size'],
  [
    'its subchart',
    { ...disk(), cache: disk() },
    { file: 'charts/cache/templates/set.yaml' },
    {},
    'cache.persistence.size',
  ],
  ['having no subchart', { db: disk(), other: disk() }, {}, { subcharts: ['db'] }, 'other.persistence.size'],
  [
    'the old value, however spelt',
    { a: disk({ size: '2Gi' }), b: disk({ size: '1024Mi' }) },
    {},
    {},
    'b.persistence.size',
  ],
  ['nothing, if no size holds it', { resources: { memory: size } }, {}, {}, undefined],
])('the size is found by %s', (_, values, set, more, expected) => {
  expect(first('size', values, set, more)).toBe(expected);
});

const old = { storageClass: 'old' };

test.each([
  ['is empty beside the size', disk({ storageClassName: '' }), {}, 'persistence.storageClassName'],
  ['is commented out', disk(), {}, 'persistence.storageClass'],
  ["is missing from a claim's spec", { claim }, {}, 'claim.storageClassName'],
  ['is a global default', { global: { defaultStorageClass: 'old' }, ...disk() }, old, 'persistence.storageClass'],
  ['is a global override', { global: old, ...disk({ storageClass: '' }) }, old, 'global.storageClass'],
  ['is set elsewhere', { storage: { class: 'old' }, ...disk({ storageClass: 'x' }) }, old, 'storage.class'],
])('the class %s', (_, values, set, expected) => {
  expect(first('storageClass', values, set)).toBe(expected);
});

test("the command is Helm's own for the same cluster, and keys and values stay text", () => {
  const command = (path, value, connectionFlags = ['--context', 'eu 1', '--user', 'me']) =>
    upgradeCommand({ ...address, connectionFlags }, releaseOf({}, {}), [{ path, value }]);
  expect(command(['a.b', 'c;d'], '123')).toBe(
    "helm upgrade shop REPO/store --version 1.2.3 --reuse-values --set-string 'a\\.b.c;d=123' -n prod --kube-context 'eu 1'",
  );
  expect(command(['volumes', 0, 'size'], '2Gi')).toBeUndefined();
  expect(command(['size'], '2Gi', ['--cluster', 'other'])).toBeUndefined();
});

const nextFor = (release, intent = {}) =>
  checkSource(intentOf(intent), { source: { tool: 'helm', name: 'shop', namespace: 'prod' }, release }).next;

test('the advice starts from what the release has, which may be behind the StatefulSet or ahead of it', () => {
  const having = (stated) => releaseOf(disk({ size: stated }), { db: { size: stated } });
  expect(nextFor(having('512Mi'))[0].command).toContain('--set persistence.size=2Gi');
  expect(nextFor(having('2Gi'))).toEqual([]);
  expect(nextFor(having('1Gi'), { pin: PIN })).toMatchObject([
    { why: expect.stringContaining('pool In'), command: undefined },
  ]);
});

test('runners-up are named, and so is a StatefulSet that takes the same value', () => {
  const global = { storageClass: 'standard' };
  const release = releaseOf({ global, db: disk(), cache: disk() }, { db: {}, cache: {} });
  const [{ why }] = nextFor(release, { changes: changeTo({ storageClass: 'fast' }) });
  expect(why).toContain('is probably global.storageClass (less likely: db.persistence.storageClass).');
  expect(why).toContain('That value seems to apply to "data" of cache too');
});
