import { expect, test } from 'vitest';
import { transferOf } from '../../../src/model/rename.ts';
import { nodeFindings, transferFindings } from '../../../src/planning/plan/rename/checks.ts';
import { consequencesOf } from '../../../src/planning/plan/rename/consequences.ts';
import { planRename } from '../../../src/planning/plan/rename/planner.ts';
import { podsFor } from '../../../src/planning/preflight/rehearsal/rename.ts';
import { claimFor, ledgerDeployment, ledgerStatefulSet } from '../../support/ledger-app.ts';
import { node, volume } from '../placement/cluster.ts';

const inProd = (object) => ({ ...object, metadata: { ...object.metadata, namespace: 'prod' } });
const set = (options) => inProd(ledgerStatefulSet({ replicas: 1, ...options }));
const deployment = (options) => inProd(ledgerDeployment(options).deployment);
const nameOf = ({ kind, metadata }) => (kind === 'Deployment' ? `deployment/${metadata.name}` : metadata.name);

/** `next` is a workload, or the name of one that doesn't exist. */
function sidesOf(old, next, claimNames, { others = [], services = [], namespace = 'prod' } = {}) {
  const claims = claimNames.map((name) => ({
    ...inProd(claimFor(name, { claim: { volumeName: `pv-${name}` } })),
    status: { phase: 'Bound' },
  }));
  const all = [old, ...others, ...(next.metadata ? [next] : [])];
  const side = (name, workload) => ({
    ...{ namespace: 'prod', name, workload, claims, services, cronJobs: [], budgets: [], quotas: [] },
    pods: old.kind === 'StatefulSet' ? podsFor(old, old.spec.replicas) : [],
    neighbours: all.filter((each) => each !== workload),
  });
  const target = next.metadata ? side(nameOf(next), next) : side(next);
  const elsewhere = { namespace, claims: [], services: [], neighbours: [], pods: [] };
  const volumes = claimNames.map((name) => volume(name, 'zone-a'));
  return {
    source: side(nameOf(old), old),
    target: namespace === 'prod' ? target : { ...target, ...elsewhere },
    topology: { nodes: [node('a1'), node('b1')], csiNodes: [], namespaces: [], classes: [], pods: [], claims, volumes },
    connectionFlags: [],
  };
}

function plan(sides, volumeNames = {}) {
  const { rename, findings } = planRename(sides, volumeNames, 'id');
  const all = [...findings, ...(rename ? transferFindings(sides, transferOf(rename, false), []) : [])];
  return {
    rename,
    moves: rename?.moves.map(({ from, to }) => `${from.metadata.name} ${to.metadata.name}`),
    refusals: all.filter(({ severity }) => severity === 'error').map(({ id }) => id),
  };
}

test('replicas are paired by position, and volumes by --volume, by name or as the last two', () => {
  const old = set({ volumes: { data: {}, wal: {}, logs: {} } });
  const next = set({ name: 'pg', volumes: { a: {}, b: {}, logs: {} }, spec: { ordinals: { start: 1 } } });
  const sides = sidesOf(old, next, ['data-db-0', 'wal-db-0', 'logs-db-0', 'logs-db-1']);

  expect(plan(sides).refusals).toEqual(['rename-impossible']);
  expect(plan(sides, { data: 'c' }).refusals).toEqual(['rename-impossible']);
  expect(plan(sides, { data: 'b' })).toMatchObject({
    moves: ['data-db-0 b-pg-1', 'logs-db-0 logs-pg-1', 'logs-db-1 logs-pg-2', 'wal-db-0 a-pg-1'],
    refusals: [],
  });
});

test.each([
  ['has a further replica', { replicas: 2 }, 'starts-empty'],
  ['has a further volume', { volumes: { data: {}, wal: {} } }, 'starts-empty'],
  ['mounts another subPath', { subPath: 'pgdata' }, 'starts-empty'],
  ['wants a block device', { claim: { volumeMode: 'Block' } }, 'volume-mode'],
  [
    'belongs to an operator',
    { edit: ({ metadata }) => (metadata.ownerReferences = [{ controller: true }]) },
    'operator-owned',
  ],
])('a new workload that %s is refused', (_, options, id) => {
  expect(plan(sidesOf(set(), set({ name: 'pg', ...options }), ['data-db-0'])).refusals).toEqual([id]);
});

test("a Deployment becomes a StatefulSet that its Helm release doesn't own, unless its pods share the PVC", () => {
  const old = deployment({ labels: { 'app.kubernetes.io/managed-by': 'Helm' } });
  old.metadata.annotations = { 'meta.helm.sh/release-name': 'web', team: 'shop' };
  const { rename, moves, refusals } = plan(sidesOf(old, 'web', ['data-web']));

  expect([moves, refusals]).toEqual([['data-web data-web-0'], []]);
  const { metadata, spec } = rename.to.manifest;
  expect([metadata.labels, metadata.annotations]).toEqual([
    { app: 'web' },
    { team: 'shop', 'sts-storage/created-by-rename': 'id' },
  ]);
  expect(spec.template.spec.volumes.map(({ name }) => name)).toEqual(['scratch']);
  expect(spec.volumeClaimTemplates).toMatchObject([claimFor('data')]);
  expect(plan(sidesOf(deployment({ replicas: 2 }), 'web', ['data-web'])).refusals).toContain('rename-impossible');
});

test("a PVC that others mount keeps its name, and can't leave its namespace", () => {
  const volumes = { data: {}, media: { claimName: 'media' } };
  const others = [deployment({ name: 'cdn', volumes: { media: volumes.media } })];
  const sides = (namespace) =>
    sidesOf(deployment({ volumes }), 'deployment/shop', ['data-web', 'media'], { others, namespace });

  expect(plan(sides('prod'))).toMatchObject({ moves: ['data-web data-shop'], refusals: [] });
  expect(plan(sides('other')).refusals).toEqual(['claim-shared']);
});

test("the plan warns of a PVC that keeps its name and stays in the old workload's Helm release", () => {
  const volumes = { data: {}, media: { claimName: 'media' } };
  const others = [deployment({ name: 'cdn', volumes: { media: volumes.media } })];
  const sides = sidesOf(deployment({ volumes }), 'deployment/shop', ['data-web', 'media'], { others });
  for (const { metadata } of [sides.source.workload, ...sides.source.claims])
    metadata.annotations = { 'meta.helm.sh/release-name': 'web' };

  expect(planRename(sides, {}, 'id').findings).toContainEqual(
    expect.objectContaining({ id: 'source-outdated', message: expect.stringContaining('mount media,') }),
  );
});

test('two PVCs never get the same name', () => {
  const volumes = { one: { claimName: 'data' }, two: { claimName: 'web-data' } };
  const sides = sidesOf(deployment({ volumes }), 'deployment/shop', ['data', 'web-data']);
  expect(plan(sides).refusals).toEqual(['rename-impossible']);
});

test('a rollback creates a PVC without its owners, and never goes back to a PV that has been replaced', () => {
  const sides = sidesOf(set(), 'pg', ['data-db-0']);
  sides.source.claims[0].metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'gone', uid: '1' }];
  const { rename } = plan(sides);
  expect(rename.moves[0].from.metadata.ownerReferences).toBeUndefined();

  // The new name has been deleted, with its PVC.
  const later = { ...sides, source: sides.target, target: sides.source };
  const idsNow = () => transferFindings(later, transferOf(rename, true), []).map(({ id }) => id);
  expect(idsNow()).toEqual([]);
  sides.topology.volumes[0].metadata.annotations = { 'sts-storage/successor': 'newer/1' };
  expect(idsNow()).toEqual(['rename-impossible']);
});

test('a replica that got its data after the plan was made is not left behind', () => {
  const { rename } = plan(sidesOf(set(), 'pg', ['data-db-0']));
  const later = transferFindings(sidesOf(set(), 'pg', ['data-db-0', 'data-db-1']), transferOf(rename, false), []);
  expect(later).toMatchObject([{ id: 'rename-impossible', message: expect.stringContaining('data-db-1') }]);
});

test("the new pods need a node in their PVs' zone", () => {
  const findingsIn = (zone) => {
    const next = set({ name: 'pg', pod: { nodeSelector: { 'topology.kubernetes.io/zone': zone } } });
    const sides = sidesOf(set(), next, ['data-db-0']);
    sides.topology.csiNodes = ['a1', 'b1'].map((name) => ({
      metadata: { name },
      spec: { drivers: [{ name: 'disk.test' }] },
    }));
    const rename = { ...plan(sides).rename, ready: 1 };
    return nodeFindings(sides, transferOf(rename, false), rename, podsFor(next, 1)).map(({ id }) => id);
  };
  expect([findingsIn('zone-a'), findingsIn('zone-b')]).toEqual([[], ['next-node']]);
});

test('the plan says what a move to another namespace leaves behind', () => {
  const services = [{ metadata: { name: 'db' }, spec: { selector: { app: 'db' } } }];
  const sides = sidesOf(set({ container: { image: 'rabbitmq:4' } }), 'db', ['data-db-0'], {
    services,
    namespace: 'other',
  });
  const { rename } = plan(sides);
  const { manifest } = rename.to;
  const findings = consequencesOf(sides, transferOf(rename, false), manifest, podsFor(manifest, 1), true);

  expect(findings.map(({ id, severity }) => `${id} ${severity}`)).toEqual([
    'rename-outage warning',
    'member-names warning',
    'not-moved warning',
    'service-name error',
    'crosses-namespaces warning',
  ]);
});
