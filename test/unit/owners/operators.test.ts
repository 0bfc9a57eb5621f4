import { describe, expect, test } from 'vitest';
import { switchOf } from '../../../src/planning/inventory/pausable.ts';
import { withChanges } from '../../../src/planning/plan/owners/change.ts';
import { checkOperator } from '../../../src/planning/plan/owners/check-operator.ts';
import { checkPause } from '../../../src/planning/plan/owners/check-pause.ts';
import { operatorWriterOf } from '../../../src/planning/plan/owners/check-writer.ts';
import { operatorNeedOf } from '../../../src/planning/plan/owners/need.ts';
import { pausePatch, SCALE_TO_ZERO, unpausePatch } from '../../../src/planning/plan/owners/pause-mark.ts';
import {
  describeEdits,
  isPausedBySwitch,
  patchCommand,
  compareResource,
} from '../../../src/planning/plan/owners/resource.ts';
import { reasonToStayPaused } from '../../../src/planning/plan/owners/unpause.ts';
import {
  address,
  changeTo,
  claimSpec,
  embedding,
  intentOf,
  ownerOf,
  PIN,
  prometheus,
  setWith,
  unknown,
  verdicts,
  yaook,
} from './given.ts';

const claims = (name) => [{ metadata: { name }, spec: claimSpec('1Gi', 'standard') }];
const rabbit = (spec, metadata?) => ownerOf('rabbitmq.com/v1beta1', 'RabbitmqCluster', spec, metadata);
const elastic = (metadata?) => {
  const nodeSets = ['hot', 'warm'].map((name) => ({ name, volumeClaimTemplates: claims('data') }));
  return ownerOf('elasticsearch.k8s.elastic.co/v1', 'Elasticsearch', { nodeSets }, metadata);
};
const victoria = (spec, kind = 'VMCluster') => ownerOf('operator.victoriametrics.com/v1beta1', kind, spec);
const maria = (spec) => ownerOf('k8s.mariadb.com/v1alpha1', 'MariaDB', spec);
const mongo = ownerOf('psmdb.percona.com/v1', 'PerconaServerMongoDB', { replsets: [{ name: 'rs0' }, { name: 'rs1' }] });
const pxc = ownerOf('pxc.percona.com/v1', 'PerconaXtraDBCluster', {});
const redis = (kind, metadata?) => ownerOf('redis.redis.opstreelabs.in/v1beta2', kind, {}, metadata);
const clickHouse = (spec) => ownerOf('clickhouse.altinity.com/v1', 'ClickHouseInstallation', spec);
const cassandra = ownerOf('cassandra.datastax.com/v1beta1', 'CassandraDatacenter', {});
const scylla = ownerOf('scylla.scylladb.com/v1alpha1', 'ScyllaDBDatacenter', {});
const PERCONA = 'volumeSpec.persistentVolumeClaim.resources.requests.storage';
const REQUEST = 'spec.resources.requests.storage';

test.each([
  [yaook('1Gi'), 'db', 'data', 'spec.storageSize'],
  [prometheus('1Gi'), 'prometheus-main', 'prometheus-main-db', `spec.storage.volumeClaimTemplate.${REQUEST}`],
  [rabbit({}), 'main-server', 'persistence', 'spec.persistence.storage'],
  [
    rabbit({ override: { statefulSet: { spec: { volumeClaimTemplates: claims('persistence') } } } }),
    'main-server',
    'persistence',
    `spec.override.statefulSet.spec.volumeClaimTemplates[0].${REQUEST}`,
  ],
  [elastic(), 'main-es-warm', 'data', `spec.nodeSets[1].volumeClaimTemplates[0].${REQUEST}`],
  [victoria({}), 'vmstorage-main', 'vmstorage-db', `spec.vmstorage.storage.volumeClaimTemplate.${REQUEST}`],
  [
    victoria({ useLegacyNaming: true }),
    'main-vmselect',
    'cache',
    `spec.vmselect.storage.volumeClaimTemplate.${REQUEST}`,
  ],
  [victoria({}, 'VLCluster'), 'vlstorage-main', 'db', `spec.vlstorage.storage.volumeClaimTemplate.${REQUEST}`],
  [
    victoria({ useLegacyNaming: true }, 'VTCluster'),
    'main-vtstorage',
    'db',
    `spec.storage.storage.volumeClaimTemplate.${REQUEST}`,
  ],
  [victoria({}, 'VMAgent'), 'vmagent-main', 'queue', `spec.statefulStorage.volumeClaimTemplate.${REQUEST}`],
  [
    victoria({ claimTemplates: claims('extra') }, 'VLAgent'),
    'vlagent-main',
    'extra',
    `spec.claimTemplates[0].${REQUEST}`,
  ],
  [maria({}), 'main', 'storage', 'spec.storage.size'],
  [mongo, 'main-rs1', 'mongod-data', `spec.replsets[1].${PERCONA}`],
  [mongo, 'main-rs0-nv', 'mongod-data', `spec.replsets[0].nonvoting.${PERCONA}`],
  [mongo, 'main-cfg', 'mongod-data', `spec.sharding.configsvrReplSet.${PERCONA}`],
  [pxc, 'main-proxysql', 'proxydata', `spec.proxysql.${PERCONA}`],
  [redis('RedisCluster'), 'main-leader', 'node-conf', `spec.storage.nodeConfVolumeClaimTemplate.${REQUEST}`],
  [
    clickHouse({
      templates: { volumeClaimTemplates: ['log', 'data'].map((name) => ({ name, spec: claimSpec('1Gi') })) },
    }),
    'chi-main-0-0',
    'data',
    `spec.templates.volumeClaimTemplates[1].${REQUEST}`,
  ],
  [cassandra, 'main-sts', 'server-data', 'spec.storageConfig.cassandraDataVolumeClaimSpec.resources.requests.storage'],
])('finds where the resource states the size %#', (owner, name, template, path) => {
  const { edits } = compareResource(
    owner,
    setWith({ name, template, size: '2Gi' }),
    changeTo({ size: '2Gi' }, template),
  );
  expect(describeEdits(edits).split(' and ')).toContain(`set ${path} to 2Gi`);
});

const BETA = 'volume.beta.kubernetes.io/storage-class';
const plain = claimSpec('1Gi');
const limited = (storage) => ({ resources: { ...plain.resources, limits: { storage } } });

// What the resource has, what the template has, and the advice.
test.each([
  [{ spec: plain }, { spec: { ...plain, accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem' }, status: {} }, ''],
  [{ metadata: { labels: {} }, spec: claimSpec(2 ** 30) }, { spec: plain }, ''],
  [{ spec: limited('1Gi') }, { spec: limited('2Gi') }, 'set spec.resources.limits.storage to 2Gi'],
  [{ spec: limited('1Gi') }, { spec: plain }, 'remove spec.resources.limits.storage'],
  [{ spec: plain }, { spec: claimSpec('1Gi', 'fast') }, 'set spec.storageClassName to fast'],
  [{ spec: plain }, { spec: claimSpec('1Gi', '') }, 'set spec.storageClassName to ""'],
  [{ spec: plain }, { metadata: { labels: { team: 'a' } }, spec: plain }, 'set metadata.labels.team to a'],
  [
    { spec: plain },
    { spec: { ...plain, accessModes: ['ReadWriteMany'] } },
    'set spec.accessModes to ["ReadWriteMany"]',
  ],
  [{ metadata: { name: 'other' }, spec: plain }, { spec: plain }, 'set metadata.name to data'],
  [
    { spec: claimSpec('1Gi', 'fast') },
    { metadata: { annotations: { [BETA]: 'fast' } }, spec: plain },
    `set metadata.annotations.${BETA} to fast and remove spec.storageClassName`,
  ],
])('whole templates are compared, both ways %#', (stated, template, advice) => {
  const set = setWith();
  set.spec.volumeClaimTemplates = [{ ...template, metadata: { name: 'data', ...template.metadata } }];
  const { edits = [] } = compareResource(embedding(stated), set, []);
  expect(describeEdits(edits).replaceAll('spec.storage.volumeClaimTemplate.', '')).toBe(advice);
});

test("an operator's own labels on a template are no difference, and a missing map in a list is added whole", () => {
  const set = setWith({ name: 'main-es-hot' });
  Object.assign(set.spec.volumeClaimTemplates[0].metadata, { labels: { its: 'own' }, annotations: { [BETA]: 'fast' } });
  expect(compareResource(elastic(), set, []).edits).toEqual([
    { path: ['spec', 'nodeSets', 0, 'volumeClaimTemplates', 0, 'metadata', 'annotations'], value: { [BETA]: 'fast' } },
  ]);
});

test.each([
  [yaook('1Gi', { annotations: { 'state.yaook.cloud/pause': '' } }), true],
  [yaook('1Gi'), false],
  [ownerOf('monitoring.coreos.com/v1', 'ThanosRuler', { paused: true }), true],
  [rabbit({}, { labels: { 'rabbitmq.com/pauseReconciliation': 'true' } }), true],
  [rabbit({}, { labels: { 'rabbitmq.com/pauseReconciliation': 'false' } }), false],
  [elastic({ annotations: { 'eck.k8s.elastic.co/managed': 'false' } }), true],
  [elastic({ annotations: { 'eck.k8s.elastic.co/pause-orchestration': 'true' } }), true],
  [elastic({ annotations: { 'eck.k8s.elastic.co/pause-orchestration': 'false' } }), false],
  [victoria({ paused: true }), true],
  [maria({ suspend: true }), true],
  [clickHouse({ suspend: 'true' }), true],
  [redis('RedisCluster', { annotations: { 'rediscluster.opstreelabs.in/skip-reconcile': 'true' } }), true],
  [redis('RedisCluster', { annotations: { 'redis.opstreelabs.in/skip-reconcile': 'true' } }), false],
  [ownerOf('pxc.percona.com/v1', 'PerconaXtraDBCluster', { pause: true }), false],
  [ownerOf('example.test/v1', 'Prometheus', { paused: true }), false],
])('reads the pause switch %#', (owner, expected) => {
  expect(isPausedBySwitch(owner)).toBe(expected);
});

test('a place inside a list is patched without replacing the list', () => {
  expect(patchCommand(address, elastic().ref, [{ path: ['spec', 'nodeSets', 1, 'size'], value: '2Gi' }])).toContain(
    `--type json -p '[{"op":"add","path":"/spec/nodeSets/1/size","value":"2Gi"}]'`,
  );
});

const toFast = { set: setWith({ name: 'main-es-hot' }), changes: changeTo({ storageClass: 'fast' }) };

test.each([
  ['wants the old size', yaook('1Gi'), {}, 'none', ['error owner-active']],
  ['wants a third size', yaook('3Gi'), {}, 'none', ['error owner-active']],
  ['wants the new size', yaook('2048Mi'), {}, 'none', ['info owner-active']],
  ['deletes pods, whatever it wants', prometheus('2Gi'), {}, 'none', ['error owner-active']],
  [
    'grows the claims that we would replace',
    rabbit({ persistence: { storage: '2Gi' } }),
    { replacesVolumes: true },
    'none',
    ['error owner-active'],
  ],
  ['is unknown', unknown(), {}, 'none', ['error owner-updated']],
  ['is unreadable', { ...yaook('2Gi'), resource: undefined, unreadable: 'no' }, {}, 'none', ['error owner-updated']],
  ['will be paused, and differs', prometheus('1Gi'), {}, 'ours', ['warning owner-paused']],
  ['will be paused, and agrees', yaook('2Gi'), {}, 'ours', []],
  ['was paused by the user', prometheus('1Gi'), {}, 'theirs', []],
  ["can't take another class", elastic(), toFast, 'ours', ['error owner-immutable', 'warning owner-paused']],
  ["can't take another size", scylla, {}, 'ours', ['error owner-immutable', 'warning owner-paused']],
  [
    'runs through the restarts, and would grow smaller PVCs',
    redis('RedisReplication'),
    { changes: changeTo({ size: '1Mi' }), shrinksClaims: true, need: {} },
    'ours',
    ['error owner-active', 'warning owner-paused'],
  ],
  ['would undo a pin', yaook('1Gi'), { changes: [], pin: PIN }, 'none', ['error owner-active']],
  ['sees only claims grow or pods move', prometheus('1Gi'), { changes: [] }, 'none', []],
  ['sees volumes replaced', yaook('1Gi'), { changes: [], replacesVolumes: true }, 'none', ['warning owner-watching']],
])('an operator that %s', (_, owner, intent, pause, expected) => {
  expect(verdicts(checkOperator(intentOf(intent), owner, pause))).toEqual(expected);
});

const gated = { spec: { readinessGates: [{ conditionType: 'gate' }] } };

test.each([
  ['is unknown, with a gate in the template', unknown(), gated, [], 'start'],
  ['is unknown, with a finalizer on a pod', unknown(), {}, [{ metadata: { finalizers: ['db.test/member'] } }], 'start'],
  [
    'is unknown, with only our own finalizer',
    unknown(),
    {},
    [{ metadata: { finalizers: ['sts-storage/hold'] } }],
    undefined,
  ],
  ["is known, whoever's gate its pods have", prometheus('1Gi'), gated, [], undefined],
  ['is ECK', elastic(), {}, [], 'start'],
  ["is MariaDB's", maria({}), {}, [], 'failover'],
])('what pods need from an operator that %s', (_, { operator }, template, pods, expected) => {
  expect(operatorNeedOf(operator, { spec: { template } }, pods)?.neededFor).toBe(expected);
});

const need = { neededFor: 'start', why: 'so' };

test.each([
  ['is not needed', {}, { pause: 'ours' }, ['info owner-paused']],
  ['is needed', { need, restarts: true }, { pause: 'ours' }, ['warning owner-needed']],
  ['is needed, and left running', { need, restarts: true }, { pause: 'none' }, []],
  ['is needed, with a pin', { need, restarts: true, pin: PIN }, { pause: 'ours' }, ['error owner-needed']],
  [
    'is needed, and paused by the user',
    { need, restarts: true },
    { pause: 'none', pausedByOthers: 'it' },
    ['error owner-needed'],
  ],
  ['is paused by the user, with no restart', { need }, { pause: 'none', pausedByOthers: 'it' }, []],
])('the pause of an operator that %s', (_, intent, facts, expected) => {
  expect(verdicts({ findings: checkPause(intentOf(intent), facts) })).toEqual(expected);
});

test('a resource that is made from another is to be changed there', () => {
  const ownerReferences = [
    { apiVersion: 'yaook.cloud/v1', kind: 'KeystoneDeployment', name: 'keystone', controller: true },
  ];
  const [{ fix }] = checkOperator(intentOf(), yaook('1Gi', { ownerReferences }), 'none').findings;
  expect(fix).toContain('generated from KeystoneDeployment keystone');
  expect(fix).not.toContain('kubectl patch');
});

const grown = withChanges(setWith(), changeTo({ size: '2Gi' }));

test.each([
  ['agrees', { owner: prometheus('2Gi') }, undefined],
  ['differs', { owner: prometheus('1Gi') }, /storage to 2Gi/],
  ['differs, whatever the user says', { owner: prometheus('1Gi'), isConfirmed: true }, /storage to 2Gi/],
  ['was edited during a run that left the template', { owner: prometheus('3Gi'), changes: [] }, /storage to 2Gi/],
  ['differs from another shard', { owner: prometheus('2Gi'), siblings: [setWith({ name: 'shard-1' })] }, /shard-1/],
  ['is unknown', { owner: unknown() }, /spec\.disk\.size to 2Gi/],
  ['is unknown, but vouched for', { owner: unknown(), isConfirmed: true }, undefined],
  ['is unknown, and the template is untouched', { owner: unknown(), changes: [] }, undefined],
  ['is unknown, and the run was rolled back', { owner: unknown(), changes: [], isRollback: true }, /undo that too/],
  ['may lack the pin', { owner: yaook('2Gi'), pin: PIN }, /pool In \(new\)/],
  ["isn't named by the StatefulSet", {}, /size 2Gi/],
])('unpausing when the resource %s', (_, ending, expected) => {
  const reason = reasonToStayPaused(intentOf({ set: grown, siblings: [], isConfirmed: false, ...ending }));
  expect(reason?.why).toEqual(expected && expect.stringMatching(expected));
});

describe('the pause mark', () => {
  const deployment = (replicas, mark?) => ({
    metadata: { annotations: { 'sts-storage/paused': mark && JSON.stringify(mark) } },
    spec: { replicas },
  });

  test('records what to put back, and who holds it', () => {
    expect(pausePatch(deployment(2), SCALE_TO_ZERO, 'a')).toEqual(deployment(0, { by: ['a'], was: 2 }));
    const held = deployment(0, { by: ['a'], was: 2 });
    expect(pausePatch(held, SCALE_TO_ZERO, 'a')).toBeUndefined();
    expect(pausePatch(held, SCALE_TO_ZERO, 'b')).toEqual(deployment(0, { by: ['a', 'b'], was: 2 }));
  });

  test("leaves the user's own pause alone", () => {
    expect(pausePatch(deployment(0), SCALE_TO_ZERO, 'a')).toBeUndefined();
    expect(unpausePatch(deployment(0), SCALE_TO_ZERO, 'a')).toBeUndefined();
  });

  test("that an earlier release left on ECK's resource lifts only the switch that it set", () => {
    const [mark, managed] = ['sts-storage/paused', 'eck.k8s.elastic.co/managed'];
    const annotations = { [mark]: '{"by":["a"],"was":null}', [managed]: 'false' };
    const { object, pauseSwitch } = switchOf({ ...elastic({ annotations }), kind: {} });
    expect(unpausePatch(object, pauseSwitch, 'a').metadata.annotations).toEqual({ [mark]: null, [managed]: null });
  });

  test('is undone by its last holder only, and never over a later edit', () => {
    const release = (replicas, by) => unpausePatch(deployment(replicas, { by, was: 2 }), SCALE_TO_ZERO, 'a');
    expect(release(0, ['a', 'b'])).toEqual({ metadata: deployment(0, { by: ['b'], was: 2 }).metadata });
    expect(release(0, ['a'])).toEqual(deployment(2, null));
    expect(release(5, ['a'])).toEqual({ metadata: deployment(5, null).metadata });
  });
});

const TEMPLATES = { 'f:spec': { 'f:volumeClaimTemplates': {} } };

test.each([
  ...['postgres-operator', 'manager', 'redis-controller', 'kopf'].map((name) => [name, TEMPLATES, true]),
  ...[
    'helm',
    'kubectl-client-side-apply',
    'argocd-controller',
    'helm-controller',
    'kustomize-controller',
    'Terraform',
  ].map((name) => [name, TEMPLATES, false]),
  ['scaling-operator', { 'f:spec': { 'f:replicas': {} } }, false],
])('the field manager %s of %j is taken for an operator: %s', (manager, fieldsV1, expected) => {
  expect(operatorWriterOf(setWith({ managedFields: [{ manager, fieldsV1 }] })) === manager).toBe(expected);
});
