import { expect, test } from 'vitest';
import { primariesOn } from '../../../src/planning/plan/placement/cordons.ts';
import { nextNodesOf } from '../../../src/planning/plan/placement/steer.ts';
import { chooseSteering } from '../../../src/planning/plan/placement/steering-method.ts';
import { clusterOf, node, pod, volume } from './cluster.ts';

const range = (count, labels = {}) => Array.from({ length: count }, (_, index) => node(`a${index + 3}`, { labels }));

/** db-0 is on a1, and is to start on `to`. */
function steer(others, options = {}, { to = 'a2', spec = {} } = {}) {
  const snapshot = clusterOf({ nodes: [node('a1'), node('a2'), ...others], replicas: ['a1'], spec });
  const next = nextNodesOf(snapshot, snapshot.set, 0, [to], [volume('data-db-0', 'zone-a')]);
  const { cordon, pods, isUncertain } = chooseSteering(next, { mayBind: true, ...options });
  return [
    ...cordon.map((name) => `cordon ${name}`),
    ...pods.map(({ effect, node: host, atRelease }) => `${effect} ${host.metadata.name}${atRelease ? ' late' : ''}`),
    ...(isUncertain ? ['uncertain'] : []),
  ];
}

test('one pod repels from a whole pool', () => {
  expect(steer(range(50, { pool: 'spot' }))).toEqual(['repel a3', 'repel a1', 'attract a2']);
});

test('only the nodes that the plan names are cordoned, and not for a pod that tolerates it', () => {
  expect(steer(range(1), { mayCordon: ['a1'] })).toEqual(['cordon a1', 'repel a3', 'attract a2']);
  const spec = { tolerations: [{ operator: 'Exists' }] };
  expect(steer([], { mayCordon: ['a1'] }, { spec })).toEqual(['repel a1', 'attract a2']);
});

test("nothing keeps a replica from its old PV's node before the release", () => {
  expect(steer(range(1), { oldNode: node('a1') })).toEqual(['repel a1 late', 'repel a3', 'attract a2']);
});

test('nodes with no label in common are ruled out by one pod, unless the scheduler is needed', () => {
  expect(steer(range(998))).toEqual(['block a2 late']);
  expect(steer(range(998), { mayBind: false }).slice(-2)).toEqual(['attract a2', 'uncertain']);
  expect(steer(range(20), {}, { spec: { schedulerName: 'other' } })).toContain('uncertain');
});

test('a replica that stays puts a pod on its own node only, and is bound where the scheduler scores a sample', () => {
  expect(steer(range(50), { isOptional: true }, { to: 'a1' })).toEqual(['attract a1']);
  expect(steer(range(200), { isOptional: true }, { to: 'a1' })).toEqual(['block a1 late']);
});

test.each([
  [{ 'spilo-role': 'master' }, 'a1', /Zalando/],
  [{ 'cnpg.io/cluster': 'pg', 'cnpg.io/instanceRole': 'primary' }, 'a1', /CloudNativePG/],
  [{ 'cnpg.io/cluster': 'pg', role: 'primary' }, 'a1', /CloudNativePG/],
  [{ 'spilo-role': 'master' }, 'a2', /^$/],
  [{ 'spilo-role': 'replica' }, 'a1', /^$/],
  [{ role: 'primary' }, 'a1', /^$/],
])('a cordon of a1, with a pod labelled %j on %s, warns %s', (labels, host, expected) => {
  const made = pod('pg-1', host);
  const findings = primariesOn(['a1'], [{ ...made, metadata: { ...made.metadata, labels } }]);
  expect(findings.map(({ message }) => message).join()).toMatch(expected);
});
