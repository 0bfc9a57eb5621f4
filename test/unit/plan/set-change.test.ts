import { expect, test } from 'vitest';
import { goalOfManifest } from '../../../src/model/manifest-goal.ts';
import { isEmpty } from '../../../src/model/plan.ts';
import { successorOf } from '../../../src/planning/plan/successor.ts';
import { healthy, judge } from './snapshot.ts';

const podOf = (set) => set.spec.template.spec;
const mountsOf = (set) => podOf(set).containers[0].volumeMounts;
const templateOf = (set) => set.spec.volumeClaimTemplates[0];

function cluster(prepare = (_) => {}) {
  const snapshot = healthy();
  snapshot.set.spec.serviceName = 'db';
  podOf(snapshot.set).containers = [{ name: 'db', volumeMounts: [{ name: 'data', mountPath: '/data' }] }];
  prepare(snapshot);
  for (const { spec } of snapshot.pods)
    Object.assign(spec, { subdomain: 'db', containers: podOf(snapshot.set).containers });
  return snapshot;
}

function apply(snapshot, edit, renames?) {
  const manifest = structuredClone(snapshot.set);
  edit(manifest);
  const judged = judge(snapshot, goalOfManifest(manifest, [], { renames }));
  const restarts = judged.plan.replicas.filter(({ restart }) => restart).map(({ ordinal }) => ordinal);
  return { ...judged, restarts, next: successorOf(snapshot.set, judged.plan.template) };
}

const add = (name, spec?) => (set) => {
  set.spec.volumeClaimTemplates.push({ metadata: { name }, spec: { ...templateOf(set).spec, ...spec } });
  mountsOf(set).unshift({ name, mountPath: `/${name}` });
};
const rename = (set) => (templateOf(set).metadata.name = mountsOf(set)[0].name = 'store');
const both = (one, other) => (set) => [one(set), other(set)];
const setSpec = (spec) => (set) => Object.assign(templateOf(set).spec, spec);
const newService = (set) => (set.spec.serviceName = 'peers');
const peerInArgs = ({ set }) => (podOf(set).containers[0].args = ['--join=db-0.db.prod.svc:2380']);
const mountedAt = (mountPath) => (set) => Object.assign(mountsOf(set)[0], { mountPath });
const walInSubPath = ({ set }) => mountsOf(set).push({ name: 'data', mountPath: '/wal', subPath: 'wal' });
const dropLastMount = (set) => mountsOf(set).pop();
const awaitingRestart = ({ claims: [{ status }] }) =>
  Object.assign(status, { capacity: { storage: '5Gi' }, allocatedResourceStatuses: { storage: 'NodeResizePending' } });
const RENAMED = { data: 'store' };

test('defaults, nulls and the spelling of a size are no difference', () => {
  const { plan } = apply(cluster(), (set) => {
    Object.assign(templateOf(set).metadata, { labels: {}, annotations: null, creationTimestamp: null });
    Object.assign(templateOf(set).spec, { volumeMode: 'Filesystem', resources: { requests: { storage: '10240Mi' } } });
    podOf(set).containers[0].image = 'newer';
  });
  expect(isEmpty(plan)).toBe(true);
});

test('PVCs that have outgrown an unchanged template are left alone', () => {
  const snapshot = cluster(({ set }) => (templateOf(set).spec.resources.requests.storage = '5Gi'));
  const { plan, errors } = apply(snapshot, () => {});
  expect([isEmpty(plan), errors]).toEqual([true, []]);
});

test.each([
  ['a label', (set) => (templateOf(set).metadata.labels = { backup: '' }), [], []],
  ['the policy', (set) => (set.spec.podManagementPolicy = 'Parallel'), [], []],
  ['a new template', add('wal'), [0, 1, 2], []],
  ['serviceName', newService, [2, 1, 0], []],
  ['serviceName, which the pods use', newService, [], [], peerInArgs],
  ['that and a new template', both(newService, add('wal')), [0, 1, 2], ['service-name'], peerInArgs],
  [
    'serviceName, to no Service',
    newService,
    [2, 1, 0],
    ['service-name'],
    (all) => all.services.push({ metadata: { name: 'db' } }),
  ],
  ['a template of no class', add('wal', { storageClassName: 'gone' }), [0, 1, 2], ['added-volume']],
  ['the volumeMode', setSpec({ volumeMode: 'Block' }), [], ['volume-mode']],
  ['a smaller size', setSpec({ resources: { requests: { storage: '5Gi' } } }), [], ['shrink']],
  ['a template inside another', both(add('wal'), mountedAt('/data/wal')), [0, 1, 2], ['starts-empty']],
  ['a template beside another', both(add('wal'), mountedAt('/data-wal')), [0, 1, 2], []],
  ['a template for a subPath', both(add('wal'), dropLastMount), [0, 1, 2], ['starts-empty'], walInSubPath],
  ['a name, untold', rename, [0, 1, 2], ['starts-empty']],
  [
    'a template for an emptyDir',
    (set) =>
      Object.assign(set.spec, { volumeClaimTemplates: [] }) && (podOf(set).volumes = [{ name: 'data', emptyDir: {} }]),
    [2, 1, 0],
    ['starts-empty'],
  ],
  [
    'a label under an operator',
    (set) => (templateOf(set).metadata.labels = { a: 'b' }),
    [],
    ['operator-owned'],
    ({ set }) => (set.metadata.ownerReferences = [{ kind: 'Postgres', name: 'db', controller: true }]),
  ],
])('changing %s', (_, edit, restarts, errors, prepare?) => {
  const result = apply(cluster(prepare), edit);
  expect([result.restarts, result.errors, !!result.plan.template]).toEqual([restarts, errors, true]);
});

test.each([
  [
    'needs a copy too',
    both(rename, setSpec({ storageClassName: 'fast' })),
    undefined,
    /migrate db --volume data --to-class fast/,
  ],
  ['keeps its old name too', add('store'), undefined, /must drop the old name/],
  [
    'meets a PVC that has other data',
    rename,
    ({ claims }) => claims.push({ ...claims[0], metadata: { ...claims[0].metadata, name: 'store-db-1' } }),
    /Check what store-db-1 holds/,
  ],
  ['has an unfinished expansion', rename, awaitingRestart, /resize db --volume data --size 10Gi --allow-restart/],
  ['has a Pending PVC', rename, ({ claims }) => (claims[0].status.phase = 'Pending'), /until it is Bound/],
])('a rename that %s is refused', (_, edit, prepare, fix) => {
  const { findings } = apply(cluster(prepare), edit, RENAMED);
  expect(findings.find(({ id }) => id === 'rename')).toMatchObject({
    severity: 'error',
    fix: expect.stringMatching(fix),
  });
});

test('the pod template gets only the mounts that the templates need, and a renamed volume keeps its path', () => {
  const snapshot = cluster(({ set }) => {
    mountsOf(set).push({ name: 'tmp', mountPath: '/wal' });
    podOf(set).volumes = [{ name: 'tmp', emptyDir: {} }];
  });
  const edit = (set) => {
    add('wal')(set);
    templateOf(set).metadata.name = 'store';
    podOf(set).volumes = [{ name: 'config', configMap: { name: 'later' } }];
    podOf(set).containers[0].volumeMounts = [
      { name: 'wal', mountPath: '/wal' },
      { name: 'store', mountPath: '/elsewhere' },
      { name: 'config', mountPath: '/config' },
    ];
  };
  const { next, errors } = apply(snapshot, edit, RENAMED);
  expect([errors, mountsOf(next), podOf(next).volumes]).toEqual([
    [],
    [
      { name: 'wal', mountPath: '/wal' },
      { name: 'store', mountPath: '/data' },
    ],
    undefined,
  ]);
});
