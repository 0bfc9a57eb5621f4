import { expect, test } from 'vitest';
import { pod } from '../placement/cluster.ts';
import { healthy, judge } from '../plan/snapshot.ts';

const GROW = { size: { to: '20Gi' } };
const MIGRATE = { storageClass: 'fast' };
const REBUILD = { ...MIGRATE, strategy: 'rebuild' };
const budget = (spec) => ({ metadata: { name: 'db' }, spec: { selector: { matchLabels: { app: 'db' } }, ...spec } });
const quota = (hard, used) => ({ metadata: { name: 'cap' }, spec: { hard }, status: { used } });
const FAST_BYTES = 'fast.storageclass.storage.k8s.io/requests.storage';

function midRollout({ set, pods }) {
  set.status = { updateRevision: 'new' };
  pods.forEach(
    (each, index) => (each.metadata.labels = { app: 'db', 'controller-revision-hash': index ? 'new' : 'old' }),
  );
}

// The check that refuses, or none; what is asked; what is wrong with the cluster; the settings.
test.each([
  [undefined, GROW, () => {}],
  [undefined, MIGRATE, () => {}],
  ['class-cannot-expand', GROW, ({ classes }) => (classes[0].allowVolumeExpansion = false)],
  ['class-cannot-expand', GROW, ({ claims }) => delete claims[0].spec.storageClassName],
  ['class-missing', GROW, ({ classes }) => classes.shift(), { allowCopy: true }],
  ['immediate-binding', REBUILD, ({ classes }) => (classes[1].volumeBindingMode = 'Immediate'), { gate: 'true' }],
  [
    'attributes-class',
    { command: 'migrate', attributesClass: 'gold' },
    (all) => (all.attributesClasses = [{ metadata: { name: 'gold' }, driverName: 'other' }]),
  ],
  ['access-mode', MIGRATE, ({ claims }) => (claims[0].spec.accessModes = ['ReadOnlyMany'])],
  [
    undefined,
    { ...MIGRATE, accessMode: 'ReadWriteOnce' },
    ({ claims }) => (claims[0].spec.accessModes = ['ReadOnlyMany']),
  ],
  [
    'named-claim',
    { ...GROW, volumes: [{ name: 'files', size: { to: '20Gi' } }] },
    ({ set }) => (set.spec.template.spec.volumes = [{ name: 'files', persistentVolumeClaim: { claimName: 'lost' } }]),
  ],
  ['claim-terminating', MIGRATE, ({ claims }) => (claims[0].metadata.deletionTimestamp = 'now')],
  [
    'claim-shared',
    MIGRATE,
    ({ pods }) => pods.push(pod('backup', 'a1', { volumes: [{ persistentVolumeClaim: { claimName: 'data-db-0' } }] })),
  ],
  [
    'claim-finalizer',
    MIGRATE,
    ({ claims }) => (claims[0].metadata.finalizers = ['snapshot.storage.kubernetes.io/pvc-as-source-protection']),
  ],
  ['quota', MIGRATE, ({ quotas }) => quotas.push(quota({ [FAST_BYTES]: '29Gi' }))],
  [undefined, MIGRATE, ({ quotas }) => quotas.push(quota({ [FAST_BYTES]: '30Gi' }))],
  [
    'quota',
    MIGRATE,
    ({ quotas }) => quotas.push(quota({ persistentvolumeclaims: '5' }, { persistentvolumeclaims: '3' })),
  ],
  [
    undefined,
    GROW,
    ({ quotas }) => quotas.push(quota({ persistentvolumeclaims: '3' }, { persistentvolumeclaims: '3' })),
  ],
  [
    'limit-range',
    GROW,
    ({ limitRanges }) =>
      limitRanges.push({
        metadata: {},
        spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '15Gi' } }] },
      }),
  ],
  ['rollout', GROW, midRollout],
  [undefined, { ...GROW, claimsOnly: true }, midRollout],
  ['unready-replica', { ...MIGRATE, ordinals: [1] }, ({ pods }) => (pods[0].status.conditions = [])],
  [undefined, MIGRATE, ({ pods }) => (pods[0].status.conditions = [])],
  ['foreign-pod', MIGRATE, ({ pods }) => (pods[0].metadata.ownerReferences[0].uid = 'other')],
  ['budget', MIGRATE, ({ budgets }) => budgets.push(budget({ maxUnavailable: '0%' }))],
  ['budget', MIGRATE, ({ budgets }) => budgets.push(budget({ minAvailable: '67%' }))],
  [undefined, MIGRATE, ({ budgets }) => budgets.push(budget({ minAvailable: '66%' }))],
  [undefined, MIGRATE, ({ budgets }) => budgets.push(budget({ maxUnavailable: 0 })), { accept: ['budget'] }],
  [undefined, GROW, ({ budgets }) => budgets.push(budget({ maxUnavailable: 0 }))],
  [
    'fixed-node',
    { command: 'relocate', ordinals: [0], where: { toNodes: ['a2'] } },
    ({ set }) => (set.spec.template.spec.nodeName = 'a1'),
    { accept: ['stacking'] },
  ],
  ['leader', MIGRATE, () => {}, { leaderSelector: 'app=db' }],
  ['rebuild-peers', REBUILD, ({ pods }) => (pods[0].status.conditions = []), { gate: 'true' }],
  ['ready-means-synced', REBUILD, () => {}],
])('%s: %j, row %#', (id, wish, spoil, given) => {
  const snapshot = healthy();
  spoil(snapshot);
  expect(judge(snapshot, wish, given).errors).toEqual(id ? [id] : []);
});

test.each([
  ['claim-not-bound', ({ claims }) => ((claims[0].status = { phase: 'Pending' }), delete claims[0].spec.volumeName)],
  ['nothing-to-prepare', () => {}, { prepare: true }],
])('a resize is warned of %s, and goes on', (id, spoil, given) => {
  const snapshot = healthy();
  spoil(snapshot);
  const { findings, errors } = judge(snapshot, GROW, given);
  expect([findings.map((finding) => finding.id), errors]).toEqual([[id], []]);
});

test("a replica whose node isn't Ready is never swapped", () => {
  const snapshot = healthy();
  snapshot.nodes[0].status.conditions[0].status = 'Unknown';
  expect(judge(snapshot, MIGRATE).errors).toContain('node-not-ready');
});

test.each([
  ['Bottlerocket OS 1.40', undefined, false],
  ['Red Hat Enterprise Linux CoreOS 9.6', { type: 'container_t' }, false],
  ['Bottlerocket OS 1.40', { level: 's0:c1,c2' }, true],
  ['Ubuntu 24.04', undefined, true],
])('on %s with the SELinux options %j, a copy is warm: %s', (osImage, seLinuxOptions, warm) => {
  const snapshot = healthy(['10Gi']);
  snapshot.nodes[0].status.nodeInfo.osImage = osImage;
  snapshot.pods[0].spec.securityContext = { seLinuxOptions };
  expect(judge(snapshot, MIGRATE).plan.replicas[0].volumes).toMatchObject([{ action: 'copy', warm }]);
});
