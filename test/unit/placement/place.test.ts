import { describe, expect, test } from 'vitest';
import { CORDONED_BY } from '../../../src/model/marks.ts';
import { HOSTNAME, ZONE } from '../../../src/planning/plan/placement/zones.ts';
import { apartBy, asking, clusterOf, DRIVER, node, place, pod, pool, volume, within } from './cluster.ts';

const toNew = { toSelector: 'pool=new' };
const lab = [...pool('old', 'a1', 'b2'), ...pool('new', 'a2', 'b1')];
const zoneBOnly = {
  metadata: { name: 'b-only' },
  provisioner: DRIVER,
  allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ['zone-b'] }] }],
};

describe('where replicas go', () => {
  test.each([
    ['only those outside the destination move', lab, ['a1', 'b1'], toNew, {}, ['a2', '-']],
    ['nothing moves when all are there', lab, ['a2', 'b1'], toNew, {}, ['-', '-']],
    ['each stays in the zone of its disk', lab, ['a1', 'b2'], toNew, { allowCopy: true }, ['a2', 'b1']],
    ['only the chosen ordinals move', lab, ['a1', 'b2'], toNew, { goal: { ordinals: [1] } }, ['-', 'b1']],
    ['from a node', lab, ['a1', 'b2'], { fromNodes: ['b2'] }, {}, ['-', 'b1']],
    ['from a selector', lab, ['a1', 'b2'], { fromSelector: 'pool in (old)' }, {}, ['a2', 'b1']],
    [
      'all flags hold together',
      lab,
      ['a1'],
      { toZone: 'zone-b', fromSelector: 'pool=old' },
      { allowCopy: true },
      ['b1+copy'],
    ],
    ['a regional disk follows to its other zone', lab, ['a1 zone-a+zone-b'], { toNodes: ['b1'] }, {}, ['b1']],
    ['a regional disk gives way to a zonal one', lab, ['a1', 'b2 zone-a+zone-b'], toNew, {}, ['a2', 'b1']],
    ['a local volume is copied', lab, ['a1 local:a1'], toNew, { allowCopy: true }, ['a2+copy']],
    [
      'a Pending replica is rescued by a copy',
      pool('new', 'a2'),
      ['pending zone-c'],
      toNew,
      { allowCopy: true },
      ['a2+copy'],
    ],
    [
      'a copy leaves the slot that a later replica needs',
      [node('c1'), ...lab],
      ['a1', 'c1'],
      toNew,
      { allowCopy: true },
      ['a2', 'b1+copy'],
    ],
    ['replicas that share a node may move together', lab, ['a1', 'a1'], { toNodes: ['a2'] }, {}, ['a2', 'a2']],
    ['a copy keeps replicas apart', [node('a3'), ...lab], ['a1', 'a3'], toNew, { allowCopy: true }, ['a2', 'b1+copy']],
    [
      'unless stacking is accepted',
      [node('a3'), ...lab],
      ['a1', 'a3'],
      toNew,
      { allowCopy: true, accept: ['stacking'] },
      ['a2', 'a2'],
    ],
  ])('%s', (_, nodes, replicas, where, options, to) => {
    const placed = place(clusterOf({ nodes, replicas }), where, options);
    expect(placed.to.toSorted()).toEqual(to.toSorted());
    expect(placed.to.map((each) => each === '-')).toEqual(to.map((each) => each === '-'));
    expect(placed.errors.filter((id) => !options.accept?.includes(id))).toEqual([]);
  });

  test('a replica must fit at its own turn, not only at the end', () => {
    const snapshot = clusterOf({
      nodes: [node('a1'), node('a2'), node('a3')],
      replicas: ['a1', 'a2'],
      spec: apartBy(HOSTNAME),
    });
    const back = {
      goal: { command: 'rollback' },
      destinations: new Map([
        [0, 'a2'],
        [1, 'a3'],
      ]),
    };
    expect(place(snapshot, undefined, { ...back, order: [1, 0] }).to).toEqual(['a2', 'a3']);
    expect(place(snapshot, undefined, { ...back, order: [0, 1] }).said('no-node')).toContain('a2: pod anti-affinity');
  });

  test('a rollback returns to the kept volume and its node', () => {
    const rebound = new Map([['data-db-0', volume('kept', 'zone-a')]]);
    const placed = place(clusterOf({ nodes: lab, replicas: ['b1'] }), undefined, {
      destinations: new Map([[0, 'a1']]),
      rebound,
    });
    expect(placed.moves.get(0)).toEqual({ node: 'a1', zone: 'zone-a', allowed: ['a1'], copies: [] });
  });

  test.each([
    ['stays where its new class allows', 'standard', lab, ['-', '-']],
    ['leaves a zone that its new class rules out', 'b-only', lab, ['b2', '-']],
    [
      'leaves a cordoned node, which it could not come back to',
      'standard',
      [node('a1', { spec: { unschedulable: true } }), ...lab.slice(1)],
      ['a2', '-'],
    ],
  ])('with new volumes and no destination, a replica %s', (_, className, nodes, to) => {
    const fresh = new Map([
      ['data-db-0', className],
      ['data-db-1', className],
    ]);
    expect(place(clusterOf({ nodes, replicas: ['a1', 'b1'], classes: [zoneBOnly] }), undefined, { fresh }).to).toEqual(
      to,
    );
  });

  test('a replica that restarts anyway is kept within the destination', () => {
    const placed = place(clusterOf({ nodes: lab, replicas: ['a2'] }), toNew, {
      fresh: new Map([['data-db-0', 'standard']]),
    });
    expect(placed.moves.get(0).allowed).toEqual(['a2']);
  });

  test("another run's passing cordon doesn't count, and evacuate's does", () => {
    const errorsWith = (holder) => {
      const target = node('a2', {
        spec: { unschedulable: true },
        annotations: { [CORDONED_BY]: JSON.stringify([holder]) },
      });
      return place(clusterOf({ nodes: [node('a1'), target], replicas: ['a1'] }), { toNodes: ['a2'] }).errors;
    };
    expect([errorsWith('prod/other'), errorsWith('evacuate')]).toEqual([[], ['no-node']]);
  });

  test('an injected sidecar counts, although the template lacks it', () => {
    const snapshot = clusterOf({
      nodes: [node('a1'), node('a2', { allocatable: { cpu: '1' } })],
      replicas: ['a1'],
      spec: asking({ cpu: '1' }),
    });
    expect(place(snapshot, { toNodes: ['a2'] }).to).toEqual(['a2']);
    const [live] = snapshot.pods;
    live.spec.containers = [...live.spec.containers, { name: 'mesh', resources: { requests: { cpu: '100m' } } }];
    expect(place(snapshot, { toNodes: ['a2'] }).said('no-node')).toContain('less than 1100m of cpu free');
  });

  test('100 replicas fill exactly 100 nodes with the fewest copies', () => {
    const names = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);
    const old = [...names('ao', 30), ...names('bo', 45), ...names('co', 25)];
    const nodes = [...pool('old', ...old), ...pool('new', ...names('an', 40), ...names('bn', 60))];
    const { to, errors } = place(clusterOf({ nodes, replicas: old }), toNew, { allowCopy: true });
    expect([errors, new Set(to).size, to.filter((each) => each.endsWith('+copy')).length]).toEqual([[], 100, 25]);
  });
});

describe('the nodes that a replica is allowed', () => {
  const nodes = [...pool('old', 'a1', 'a2'), ...pool('new', 'a3', 'a4', 'a5', 'a6', 'b1')];
  const allowedOf = ({ moves }) => [...moves].map(([ordinal, { allowed }]) => `${ordinal}: ${allowed}`);

  test('are all that would do, but not those of replicas that stay', () => {
    expect(allowedOf(place(clusterOf({ nodes, replicas: ['a1', 'a2', 'a6'] }), toNew))).toEqual([
      '1: a3,a4,a5',
      '0: a3,a4,a5',
    ]);
  });

  test("leave out the pick of a replica that couldn't trade", () => {
    const placed = place(clusterOf({ nodes, replicas: ['a1', 'a2 any'] }), { toNodes: ['a3', 'a4', 'a5'] });
    expect(allowedOf(placed)).toEqual(['1: a3,a5', '0: a4,a5']);
  });
});

describe('--spread', () => {
  const three = [node('a1'), node('a2'), node('a3')];
  const zones = [...three, node('b1'), node('b2'), node('c1'), node('c2')];
  const anywhere = (...hosts) => hosts.map((host) => `${host} any`);

  test('unstacks three replicas with two moves, and suggests anti-affinity', () => {
    const placed = place(clusterOf({ nodes: three, replicas: ['a1', 'a1', 'a1'] }), { spread: 'node' });
    expect(placed.to).toEqual(['-', 'a3', 'a2']);
    expect(JSON.parse(placed.said('anti-affinity').split('\n').at(-1))).toEqual(apartBy(HOSTNAME));
  });

  test('has nothing to say of replicas that a rule keeps apart', () => {
    const placed = place(clusterOf({ nodes: three, replicas: ['a1', 'a2'], spec: apartBy(HOSTNAME) }), {
      spread: 'node',
    });
    expect([placed.to, placed.findings]).toEqual([['-', '-'], []]);
  });

  test('evens out more replicas than zones, and suggests a spread constraint', () => {
    const placed = place(clusterOf({ nodes: zones, replicas: anywhere('a1', 'a2', 'a3', 'b1', 'b2') }), {
      spread: 'zone',
    });
    expect([placed.to, placed.errors]).toEqual([['-', '-', 'c1', '-', '-'], []]);
    expect(placed.said('anti-affinity')).toContain('topologySpreadConstraints');
  });

  test('stops short, and says so, where the volumes stand in the way', () => {
    const snapshot = clusterOf({ nodes: [node('a1'), node('a2'), node('b1')], replicas: ['a1', 'a1', 'a1'] });
    const placed = place(snapshot, { spread: 'node' });
    expect([placed.to, placed.errors]).toEqual([['-', '-', 'a2'], ['partial-spread']]);
    expect(placed.said('partial-spread')).toMatch(
      /db-0, db-1 would still share a1.*can't be mounted in b1.*\n.*--allow-copy/,
    );
    expect(place(snapshot, { spread: 'node' }, { allowCopy: true }).to).toEqual(['-', 'b1+copy', 'a2']);
  });

  test('spreads pods that tolerate cordons', () => {
    const snapshot = clusterOf({
      nodes: three,
      replicas: ['a1', 'a1'],
      spec: { tolerations: [{ operator: 'Exists' }] },
    });
    expect(place(snapshot, { spread: 'node' }).errors).toEqual([]);
  });

  test('moves the fewest of 100 replicas', () => {
    const nodes = ['a', 'b', 'c', 'd'].flatMap((zone) =>
      Array.from({ length: 60 }, (_, index) => node(`${zone}${index}`)),
    );
    const hosts = [...nodes.slice(0, 60), ...nodes.slice(60, 90), ...nodes.slice(120, 130)].map(
      ({ metadata }) => metadata.name,
    );
    expect(place(clusterOf({ nodes, replicas: anywhere(...hosts) }), { spread: 'zone' }).moves.size).toBe(35 + 5);
  });
});

describe('refusals', () => {
  const limit = (name, count) => ({
    metadata: { name },
    spec: { drivers: [{ name: DRIVER, allocatable: { count } }] },
  });
  const port = { containers: [{ name: 'main', ports: [{ hostPort: 5432 }] }] };
  const spread = {
    topologySpreadConstraints: [
      {
        topologyKey: HOSTNAME,
        maxSkew: 1,
        whenUnsatisfiable: 'DoNotSchedule',
        labelSelector: { matchLabels: { app: 'db' } },
      },
    ],
  };

  test.each([
    [
      'less than 2 of cpu free',
      { allocatable: { cpu: '3' } },
      { spec: asking({ cpu: '2' }), pods: [pod('web', 'a2', asking({ cpu: '1001m' }))] },
    ],
    ['less than 9Gi of memory free', {}, { spec: asking({ memory: '9Gi' }) }],
    ['too many pods', { allocatable: { pods: '1' } }, { pods: [pod('web', 'a2')] }],
    [`volume attach limit reached for ${DRIVER}`, {}, { csiNodes: [limit('a2', 0)] }],
    [`no CSI driver ${DRIVER}`, {}, { csiNodes: [limit('a1', 9)] }],
    ['host port 5432/TCP in use', {}, { spec: port, pods: [pod('web', 'a2', port)] }],
    ['tainted gpu=yes:NoSchedule', { spec: { taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] } }, {}],
    ['cordoned', { spec: { unschedulable: true } }, { spec: { tolerations: [{ operator: 'Exists' }] } }],
    ['NotReady', { ready: 'Unknown' }, {}],
    ["outside the pod's nodeSelector pool=old", {}, { spec: { nodeSelector: { pool: 'old' } } }],
    [`pod anti-affinity on ${HOSTNAME}`, {}, { spec: apartBy(HOSTNAME), replicas: ['a1', 'a2'] }],
    [`spread constraint on ${HOSTNAME} (maxSkew 1)`, {}, { spec: spread, replicas: ['a1', 'a2'] }],
  ])('a target says: %s', (reason, target, more) => {
    const placed = place(clusterOf({ nodes: [node('a1'), node('a2', target)], replicas: ['a1'], ...more }), {
      toNodes: ['a2'],
    });
    expect([placed.errors, placed.moves.size]).toEqual([['no-node'], 0]);
    expect(placed.said('no-node')).toContain(`\na2: ${reason}\n`);
  });

  test('reasons are grouped, for many nodes and many replicas', () => {
    const full = Array.from({ length: 50 }, (_, index) => node(`af${index}`, { allocatable: { pods: '0' } }));
    const placed = place(
      clusterOf({ nodes: [node('a1'), node('a2', { ready: 'False' }), ...full], replicas: ['a1', 'a1'] }),
      { fromNodes: ['a1'] },
    );
    expect(placed.findings.map(({ message }) => message.split('\n'))).toEqual([
      [
        "Can't place db-0, db-1: no node of the destination can run it.",
        'af0, af1, af2, af3, af4, af5, af6, af7 and 42 more: too many pods',
        'a2: NotReady',
      ],
    ]);
  });

  test.each([
    ['volume-zone', lab, ['a1'], { toNodes: ['b1'] }, /in zone-a.*\(b1\) is in zone-b\.\n.*--allow-copy/],
    ['local-volume', lab, ['a1 local:a1'], toNew, /local to a1.*\n.*--allow-copy/],
    [
      'no-destination',
      pool('old', 'a1', 'a2', 'b1'),
      ['a1', 'a2', 'b1'],
      toNew,
      /needs 2 nodes in zone-a and 1 node in zone-b/,
    ],
    ['no-destination', lab, ['a1'], { toSelector: 'pool=nev' }, /Did you mean pool=new\?/],
  ])('%s', (id, nodes, replicas, where, text) => {
    const placed = place(clusterOf({ nodes, replicas }), where);
    expect(placed.errors).toEqual([id]);
    expect(placed.said(id)).toMatch(text);
  });

  test('a copy goes only where its class can provision', () => {
    const snapshot = clusterOf({ nodes: lab, replicas: ['b1'], classes: [zoneBOnly] });
    snapshot.claims[0].spec.storageClassName = 'b-only';
    expect(place(snapshot, { toNodes: ['a1'] }, { allowCopy: true }).said('no-node')).toContain(
      'a1: outside the allowedTopologies of StorageClass b-only',
    );
  });

  test('each fits alone, but not all together', () => {
    const placed = place(clusterOf({ nodes: lab, replicas: ['a1', 'a1'], spec: asking({ cpu: '3' }) }), toNew);
    expect(placed.said('no-room')).toMatch(
      /fits alone.*db-0:\na2: less than 3 of cpu free.*Add 1 node in zone-a.*--allow-copy/s,
    );
  });

  test('a ReadWriteOnce claim that replicas share keeps them together', () => {
    const snapshot = clusterOf({
      nodes: lab,
      replicas: ['a1', 'a1'],
      spec: { volumes: [{ name: 'shared', persistentVolumeClaim: { claimName: 'shared' } }] },
      volumes: [volume('shared', 'zone-a')],
    });
    snapshot.claims.push({
      metadata: { name: 'shared', namespace: 'prod' },
      spec: { volumeName: 'pv-shared', accessModes: ['ReadWriteOnce'] },
    });
    expect(place(snapshot, toNew).said('shared-volume')).toContain('db-0 uses the ReadWriteOnce PVC shared on a1');
  });

  test.each([
    ['stacking', { nodes: [node('a3'), ...lab], replicas: ['a1', 'a3'] }, /db-0, db-1 would share a2.*\n.*--replica/],
    ['version-skew', { nodes: [node('a1'), node('a2', { kubelet: 'v1.35.0' })] }, /a2: kubelet v1.35.0 is newer/],
    [
      'version-skew',
      { nodes: [node('a1'), node('a2', { kubelet: 'v1.30.9-eks-1' })] },
      /more than 3 minor versions behind/,
    ],
  ])('%s comes with the moves, since it can be accepted', (id, more, text) => {
    const placed = place(clusterOf({ nodes: lab, replicas: ['a1'], ...more }), { toNodes: ['a2'] });
    expect([placed.errors, placed.to[0]]).toEqual([[id], 'a2']);
    expect(placed.said(id)).toMatch(text);
  });

  test('a kubelet outside the skew policy is passed over when another will do', () => {
    const nodes = [node('a1'), node('a2', { kubelet: 'v1.35.0' }), node('a3', { kubelet: 'v1.31.0' })];
    const placed = place(clusterOf({ nodes, replicas: ['a1'] }), { fromNodes: ['a1'] });
    expect([placed.errors, placed.moves.get(0).allowed]).toEqual([[], ['a3']]);
  });

  test.each([
    [{ toNodes: ['a22'] }, {}, /no node "a22". Did you mean a2\?/],
    [{ fromNodes: ['zzz'] }, {}, /The nodes are: a1, a2, b1, b2/],
    [{ toZone: 'zone_b' }, {}, /Did you mean zone-b/],
    [{ toNodes: ['a1'], fromNodes: ['a1'] }, {}, /both/],
    [{ spread: 'node' }, { pin: { tolerations: [] } }, /needs a destination to write/],
    [{ fromSelector: 'pool=old,spot' }, { pin: { tolerations: [] } }, /opposite/],
  ])('wrong usage: %j', (where, goal, text) => {
    expect(() => place(clusterOf({ nodes: lab, replicas: ['a1'] }), where, { goal })).toThrow(
      expect.objectContaining({ kind: 'usage', message: expect.stringMatching(text) }),
    );
  });
});

describe('warnings', () => {
  test('drift names the nodes, the taint and --pin', () => {
    expect(place(clusterOf({ nodes: lab, replicas: ['a1'] }), toNew).said('drift')).toMatch(
      /db-0 off a1 .*\nAdd --pin.*\nkubectl taint nodes a1 retired=true:NoSchedule/,
    );
  });

  test.each([
    ['a pin', lab, toNew, { goal: { pin: { tolerations: [] } } }],
    ['a cordon', [node('a1', { spec: { unschedulable: true } }), ...lab.slice(1)], toNew, {}],
    ["the copy's zone", lab, { toZone: 'zone-b' }, { allowCopy: true }],
  ])('no drift where %s prevents it', (_, nodes, where, options) => {
    const placed = place(clusterOf({ nodes, replicas: ['a1'] }), where, options);
    expect([placed.moves.size, placed.findings]).toEqual([1, []]);
  });

  test('claims without a pod are named if stranded, or copied', () => {
    const snapshot = clusterOf({ nodes: lab, replicas: ['a2', 'absent zone-a', 'absent zone-c'] });
    expect(place(snapshot, toNew).said('stranded-claims')).toContain('can mount these PVCs: data-db-2 (in zone-c).');
    expect(place(snapshot, toNew, { allowCopy: true }).to).toEqual(['-', '-', 'b1+copy']);
  });

  test.each([
    ['one-zone', { replicas: ['a1', 'b2'] }, { toNodes: ['a1', 'a2'] }],
    ['no-source', {}, { fromSelector: 'pool=gone' }],
    ['unjudged-scheduling', { spec: { schedulerName: 'other' } }, toNew],
  ])('%s', (id, more, where) => {
    const { findings } = place(clusterOf({ nodes: lab, replicas: ['a1'], ...more }), where, { allowCopy: true });
    expect(findings).toContainEqual(expect.objectContaining({ id, severity: 'warning' }));
  });
});

describe('--pin', () => {
  const tainted = [
    node('a1', { labels: { pool: 'old' } }),
    node('a2', { labels: { pool: 'new' }, spec: { taints: [{ key: 'db', effect: 'NoSchedule' }] } }),
  ];
  const goal = { pin: { tolerations: [{ key: 'db', operator: 'Exists' }] } };

  test('opens a pool that the old selector and a taint had closed', () => {
    const placed = place(
      clusterOf({ nodes: tainted, replicas: ['a1'], spec: { nodeSelector: { pool: 'old' } } }),
      toNew,
      { goal },
    );
    expect([placed.to, placed.pin]).toEqual([['a2'], { requirements: [within('pool', 'new')], ...goal.pin }]);
  });

  test('writes every flag', () => {
    const where = { toNodes: ['a2'], toZone: 'zone-a', fromNodes: ['a1'], fromSelector: 'pool=old' };
    expect(place(clusterOf({ nodes: tainted, replicas: ['a1'] }), where, { goal }).pin.requirements).toEqual([
      within(HOSTNAME, 'a2'),
      within(ZONE, 'zone-a'),
      { key: HOSTNAME, operator: 'NotIn', values: ['a1'] },
      { key: 'pool', operator: 'NotIn', values: ['old'] },
    ]);
  });

  test('has nothing to do the second time', () => {
    const required = { nodeSelectorTerms: [{ matchExpressions: [within('pool', 'new')] }] };
    const spec = {
      ...goal.pin,
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
    };
    const placed = place(clusterOf({ nodes: tainted, replicas: ['a2'], spec }), toNew, { goal });
    expect([placed.to, placed.pin]).toEqual([['-'], undefined]);
  });
});
