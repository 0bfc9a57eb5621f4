import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { profilesFor } from '../../../src/apps/catalog.ts';
import { appOf } from '../../../src/model/app-names.ts';
import { areIndependent } from '../../../src/model/members.ts';
import { knownApplicationIn } from '../../../src/planning/plan/checks/gates.ts';
import { areSeparateDatabases, siblingsOf } from '../../../src/planning/plan/group.ts';
import { healthy, judge } from '../plan/snapshot.ts';

function set(name, { image = 'registry/db:1', service = name, owner, labels = {}, volumes = 1, replicas = 1 } = {}) {
  const ownerReferences = owner && [
    { apiVersion: 'x.io/v1', kind: 'Cluster', name: owner, uid: owner, controller: true },
  ];
  return {
    metadata: { name, namespace: 'ns', labels, ownerReferences },
    spec: {
      replicas,
      serviceName: service,
      template: { metadata: { labels }, spec: { containers: [{ name: 'main', image }] } },
      volumeClaimTemplates: Array(volumes).fill({ metadata: { name: 'data' } }),
    },
  };
}

const WIDE_BUDGET = { metadata: { name: 'all' }, spec: { selector: {} } };
const RELEASE = { 'app.kubernetes.io/instance': 'x', 'app.kubernetes.io/name': 'db' };
const RING = { labels: { ring: 'db' } };

test.each([
  ['nothing', [], {}, {}],
  ['a Service, during an upgrade', ['service'], { service: 'db' }, { service: 'db', image: 'mirror/db:2' }],
  ['an owner', ['owner'], { owner: 'x' }, { owner: 'x' }],
  ['an owner, with another program', [], { owner: 'x' }, { owner: 'x', image: 'backup' }],
  ['an owner, with no volume', [], { owner: 'x' }, { owner: 'x', volumes: 0 }],
  ['an owner, scaled to zero', [], { owner: 'x' }, { owner: 'x', replicas: 0 }],
  ['a PodDisruptionBudget', ['budget'], {}, {}, { budgets: [WIDE_BUDGET] }],
  ['a PodDisruptionBudget, with another program', [], {}, { image: 'cache' }, { budgets: [WIDE_BUDGET] }],
  ['a release', ['release'], { labels: RELEASE }, { labels: RELEASE }],
  ['-l', ['selection'], RING, RING, {}, { selectedBy: 'ring=db' }],
  ['--group, with another program', ['flag'], RING, { ...RING, image: 'arbiter' }, {}, { group: 'ring=db' }],
  ['a Service, with --group none', [], { service: 'db' }, { service: 'db' }, {}, { group: 'none' }],
  ['an unfinished operation', ['operation'], {}, {}, { openPlans: [{ name: 'b', group: ['a'] }] }],
])('two StatefulSets that share %s are linked by %j', (_, links, a, b, found = {}, settings = {}) => {
  const sets = [set('a', a), set('b', b)];
  const siblings = siblingsOf(sets[0], { sets, pods: [], budgets: [], openPlans: [], ...found }, settings);
  expect(siblings.map(({ link }) => link.by)).toEqual(links);
});

test('every StatefulSet of a chain finds the whole group', () => {
  const sets = [set('a', { service: 'db' }), set('b', { service: 'db', owner: 'x' }), set('c', { owner: 'x' })];
  for (const own of sets) expect(siblingsOf(own, { sets, pods: [], budgets: [], openPlans: [] }, {})).toHaveLength(2);
});

test.each([
  [true, { cluster: '1' }, { cluster: '2' }],
  [false, { cluster: '1' }, { cluster: '2', isHealthy: false }],
  [false, { cluster: '1', isLeader: true }, { cluster: '1', isLeader: true }],
  [true, { isLeader: true }, { isLeader: true }],
  [false, { isLeader: true }, {}],
  [true, {}, { role: 'standalone' }],
])('separate databases: %s for %j and %j', (expected, ours, theirs) => {
  expect(areSeparateDatabases([{ isHealthy: true, ...ours }], [{ isHealthy: true, ...theirs }])).toBe(expected);
});

test.each([
  [true, { isLeader: true, cluster: '1' }, { isLeader: true, cluster: '2' }],
  [true, { name: 'a', isLeader: true, role: 'standalone' }, { name: 'b', isLeader: true, role: 'standalone' }],
  [false, { isLeader: true, cluster: '1' }, { isLeader: true, cluster: '1' }],
  [false, { isLeader: true }, { isLeader: true }],
  [false, { isLeader: true, cluster: '1' }, { cluster: '2' }],
])('independent servers: %s for %j and %j', (expected, ...members) => {
  expect(areIndependent(members.map((member) => ({ isHealthy: true, ...member })))).toBe(expected);
});

test.each([
  ['example/app', {}, ['readiness-only info']],
  ['example/app', { gate: 'true' }, []],
  ['bitnami/kafka:4', {}, ['ready-not-enough error']],
  ['bitnami/kafka:4', { accept: ['ready-not-enough'] }, ['ready-not-enough warning']],
  ['bitnami/kafka:4', { gate: 'true' }, ['ready-not-enough info']],
  ['bitnami/kafka:4', { app: 'none' }, ['app-suggested warning']],
  ['danielqsj/kafka-exporter', {}, ['readiness-only info']],
])('a migration of %s with %j finds %j', (image, given, expected) => {
  const snapshot = { ...healthy(), application: { members: [] } };
  snapshot.set.spec.template.spec.containers[0].image = image;
  const { findings } = judge(snapshot, { storageClass: 'fast' }, given);
  const found = findings.filter(({ id }) => /^(read(y|iness)-|app-)/.test(id));
  expect(found.map(({ id, severity }) => `${id} ${severity}`)).toEqual(expected);
});

const RANGES = 'id\\tlocality\\tranges_underreplicated\\n1\\ta=b,c=d\\t0\\n2\\t\\t';

test.each([
  ['apache/kafka', '', '\\tTopic: t\\tIsr: 1'],
  ['cockroachdb/cockroach:v25', `${RANGES}0\\n`, `${RANGES}3\\n`],
  ['clickhouse/clickhouse-server', '0\\n', '10\\n'],
  ['hashicorp/consul', 'Healthy:   true\\n', 'Healthy:   false\\n   Healthy: true\\n'],
])('the gate for %s can be pasted, and passes only on a good answer', (image, good, bad) => {
  const { fix } = knownApplicationIn({ containers: [{ name: 'main', image }] }, { connectionFlags: [] });
  const gate = execFileSync('sh', ['-c', `set -- ${fix.split('\n')[1]}; printf %s "$2"`], { encoding: 'utf8' });
  const passes = (kubectl) => spawnSync('sh', ['-c', `kubectl() { ${kubectl}; }; ${gate}`]).status === 0;
  expect([`printf '${good}'`, `printf '${bad}'`, 'false'].map(passes)).toEqual([true, false, false]);
});

test("a sidecar that has no PVC doesn't choose the profile", () => {
  const containers = [
    { name: 'app', image: 'example/app', volumeMounts: [{ name: 'data' }] },
    { name: 'cache', image: 'redis', volumeMounts: [{ name: 'tmp' }] },
  ];
  expect(profilesFor({ containers, volumes: [{ name: 'tmp', emptyDir: {} }] })).toEqual([]);
});

test.each([
  [{}, {}, 'none'],
  [{}, { app: 'auto' }, 'auto'],
  [{ app: 'etcd' }, {}, 'etcd'],
  [{ app: 'etcd' }, { app: 'none' }, 'none'],
])('an operation with the plan %j and the settings %j continues with %s', (plan, settings, app) => {
  expect(appOf(plan, settings)).toBe(app);
});
