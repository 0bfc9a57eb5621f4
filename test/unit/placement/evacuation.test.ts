import { describe, expect, test } from 'vitest';
import { namesOf } from '../../../src/model/cluster-state.ts';
import { KEPT_CLAIM, KEPT_LABEL, OWNER } from '../../../src/model/marks.ts';
import { deploymentAsWorkload } from '../../../src/model/workload.ts';
import {
  needsEvacuationTest,
  displacedFindings,
  drainReport,
  evacuatedNodes,
  topologyAfter,
} from '../../../src/planning/plan/placement/evacuation.ts';
import { reserveRoom } from '../../../src/planning/plan/placement/reserve.ts';
import { address, affinityTo, asking, clusterOf, place, pod, pool, volume, within } from './cluster.ts';

const nodes = [...pool('old', 'a1', 'b2'), ...pool('new', 'a2'), ...pool('system', 'c1')];
const fromOld = { fromSelector: 'pool=old' };

test.each([
  [fromOld, ['a1', 'b2']],
  [{ fromNodes: ['a1'], toSelector: 'pool=new' }, ['a1']],
  [{ toSelector: 'pool=new' }, ['a1', 'b2', 'c1']],
])('%j empties %j', (where, names) => {
  expect(namesOf(evacuatedNodes(where, nodes))).toEqual(names);
});

test.each([
  ['a1', true],
  ['a2', false],
  ['pending zone-b', true],
  ['absent local:a1', true],
  ['absent zone-a', false],
])('emptying the old pool concerns the replica %j: %s', (replica, expected) => {
  const snapshot = clusterOf({ nodes, replicas: [replica] });
  expect(needsEvacuationTest(snapshot, fromOld)(snapshot.set)).toBe(expected);
});

test.each([
  ['ReadWriteMany', 'any', false],
  ['ReadWriteMany', 'local:a1', true],
  ['ReadWriteOnce', 'any', true],
])('a Deployment with two pods on a %s PV (%s) is stopped to be moved: %s', (mode, place, expected) => {
  const spec = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'files' } }] };
  const metadata = {
    namespace: 'prod',
    labels: { 'pod-template-hash': 'x' },
    ownerReferences: [{ kind: 'ReplicaSet', name: 'web-x', controller: true }],
  };
  const pods = ['a2', 'a1'].map((nodeName, n) => ({
    metadata: { ...metadata, name: `web-x-${n}` },
    spec: { ...spec, nodeName },
  }));
  const snapshot = clusterOf({ nodes, replicas: [], pods, volumes: [volume('files', place)] });
  snapshot.claims.push({
    metadata: { name: 'files', namespace: 'prod' },
    spec: { accessModes: [mode], volumeName: 'pv-files' },
  });
  const web = deploymentAsWorkload({
    metadata: { name: 'web', namespace: 'prod' },
    spec: { replicas: 2, template: { spec } },
  });
  expect(needsEvacuationTest(snapshot, fromOld)(web)).toBe(expected);
});

test('a replica on a node that is neither emptied nor in the destination is left alone', () => {
  const where = { ...fromOld, toSelector: 'pool=new' };
  expect(place(clusterOf({ nodes, replicas: ['a1', 'c1'] }), where, { goal: { command: 'evacuate' } }).to).toEqual([
    'a2',
    '-',
  ]);
});

test.each([
  ['3', ['a2', 'a4']],
  ['2', ['a2', 'a3', 'a4']],
])("beside a later StatefulSet's %s CPUs on a3, a replica is allowed %j", (cpu, allowed) => {
  const pods = [pod('queue-0', 'a3', asking({ cpu }))];
  const after = clusterOf({ nodes: pool('new', 'a2', 'a3', 'a4'), replicas: ['a2'], spec: asking({ cpu: '2' }), pods });
  const to = { node: 'a2', allowed: ['a2', 'a3', 'a4'] };
  const queue = {
    set: { metadata: { name: 'queue', namespace: 'prod' } },
    replicas: [{ ordinal: 0, to: { node: 'a3', allowed: ['a3'] } }],
  };
  expect(reserveRoom(after, [{ set: after.set, replicas: [{ ordinal: 0, to }] }, queue]).get(to)).toEqual(allowed);
});

describe('the pods that a drain displaces', () => {
  const threeCpus = asking({ cpu: '3' });

  test('must fit beside the replicas that have moved', () => {
    const snapshot = clusterOf({
      nodes: nodes.slice(0, 3),
      replicas: ['a1'],
      spec: threeCpus,
      pods: [pod('web', 'b2', threeCpus)],
    });
    const after = topologyAfter(snapshot, snapshot.set, place(snapshot, fromOld).moves);
    expect(displacedFindings(after, fromOld, address)).toEqual([
      {
        id: 'displaced-pods',
        severity: 'error',
        message: 'A drain would leave these pods with nowhere to go: prod/web.\nprod/web: a2: less than 3 of cpu free',
        fix: expect.stringContaining('Add 1 node in any zone'),
      },
    ]);
    expect(snapshot.pods[0].spec.nodeName).toBe('a1');
  });

  test("include replicas whose volumes can't follow, unless they may be copied", () => {
    const snapshot = clusterOf({ nodes, replicas: ['b2'] });
    expect(displacedFindings(snapshot, fromOld, address)[0].fix).toContain('1 node in zone-b');
    expect(displacedFindings(snapshot, fromOld, address, ['statefulset'])).toEqual([]);
  });

  test('may go to any node that remains, and DaemonSets go nowhere', () => {
    const pods = [
      pod('web-1', 'a1', threeCpus),
      pod('web-2', 'b2', threeCpus),
      pod('agent', 'a1', threeCpus, 'DaemonSet'),
    ];
    expect(
      displacedFindings(clusterOf({ nodes, replicas: [], pods }), { ...fromOld, toSelector: 'pool=new' }, address),
    ).toEqual([]);
  });

  const selecting = (...values) => ({
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: affinityTo(within('pool', ...values)).required },
    },
  });
  test.each([
    ['its own node', { nodeSelector: { 'kubernetes.io/hostname': 'a1' } }, /^Change their nodeSelector/],
    ['the old pool', selecting('old'), /^Change their nodeSelector/],
    ['the old pool, or one with no node yet', selecting('old', 'spare'), /^Add 1 node/],
  ])('get a new node only if it can help: a pod that selects %s', (_, spec, fix) => {
    const snapshot = clusterOf({ nodes, replicas: [], pods: [pod('web', 'a1', spec)] });
    expect(displacedFindings(snapshot, fromOld, address)).toMatchObject([{ fix: expect.stringMatching(fix) }]);
  });

  test("aren't held back by the local PV of an ephemeral volume", () => {
    const pods = [pod('web', 'a1', { volumes: [{ name: 'tmp', ephemeral: {} }] })];
    const snapshot = clusterOf({ nodes, replicas: [], pods, volumes: [volume('web-tmp', 'local:a1')] });
    const spec = { storageClassName: 'standard', volumeName: 'pv-web-tmp' };
    snapshot.claims.push({ metadata: { name: 'web-tmp', namespace: 'prod' }, spec });
    expect(displacedFindings(snapshot, fromOld, address)).toEqual([]);
  });

  test('say how many nodes a pool that scales from zero needs, and where', () => {
    const pods = [pod('web-1', 'a1', asking({ cpu: '1' })), pod('web-2', 'b2', threeCpus)];
    const snapshot = clusterOf({
      nodes: pool('old', 'a1', 'a2', 'b2'),
      replicas: ['a1', 'a2', 'b2'],
      spec: asking({ cpu: '2' }),
      pods,
    });
    expect(displacedFindings(snapshot, fromOld, address)[0].fix).toContain(
      'Add 1 node in any zone, 2 nodes in zone-a and 1 node in zone-b',
    );
  });
});

describe('the report on emptied nodes', () => {
  const report = (more) =>
    drainReport(clusterOf({ nodes, replicas: [], ...more }), { nodes: ['a1', 'b2'], ...fromOld }, address).map(
      ({ message, fix }) => `${message}\n${fix}`,
    );

  test('gives the command for nodes that can be drained', () => {
    expect(report({ pods: [pod('web', 'a1'), pod('agent', 'a1', {}, 'DaemonSet')] })).toEqual([
      'a1, b2 can be drained, then removed. A drain would move 1 pod: prod/web.\nTo drain:\nkubectl drain a1 b2 --ignore-daemonsets',
    ]);
  });

  test.each([
    ['a replica', { replicas: ['a1'] }, /Don't drain a1 yet.*prod\/db-0/],
    [
      'a pod that fits nowhere else',
      { pods: [pod('web', 'a1', asking({ cpu: '5' }))] },
      /Don't drain a1 yet.*prod\/web/,
    ],
    ['a pod without a controller', { pods: [pod('debug', 'a1', {}, 'none')] }, /Don't drain a1 yet.*prod\/debug/],
  ])('holds back a node with %s', (_, more, text) => {
    expect(report(more)).toEqual([expect.stringMatching(text), expect.stringMatching(/^b2 can be drained/)]);
  });

  test("doesn't call a node with local volumes safe to remove", () => {
    const kept = volume('old', 'local:a1');
    Object.assign(kept.metadata, {
      labels: { [KEPT_LABEL]: 'shop' },
      annotations: { [KEPT_CLAIM]: 'data-pg-0', [OWNER]: 'shop/pg' },
    });
    expect(report({ replicas: ['absent local:a1', 'absent zone-b'], volumes: [kept] })).toEqual([
      expect.stringMatching(
        /Don't remove a1 yet.*pv-data-db-0 \(no pod uses.*pv-old \(the old PV of data-pg-0\).*cleanup pg -n shop$/s,
      ),
      expect.stringContaining('a1, b2 can be drained. After that, only b2 can be removed.'),
    ]);
  });
});
