import { describe, expect, test } from 'vitest';
import { CORDONED_BY, MANAGED_BY, OPERATION_LABEL } from '../../../src/model/marks.ts';
import { explainPending } from '../../../src/planning/plan/placement/explain.ts';
import { applyPin } from '../../../src/planning/plan/placement/pin.ts';
import { nextNodesOf } from '../../../src/planning/plan/placement/steer.ts';
import { isLocal, canMount } from '../../../src/planning/plan/placement/volumes.ts';
import { BETA_ZONE, ZONE, zoneOf } from '../../../src/planning/plan/placement/zones.ts';
import { affinityTo, asking, clusterOf, node, pod, volume, within } from './cluster.ts';

describe('nextNodesOf', () => {
  const steer = (more, allowed = ['a2'], disk = 'zone-a') => {
    const snapshot = clusterOf({
      replicas: ['a1'],
      spec: asking({ cpu: '3' }),
      ...more,
      nodes: [node('a1'), node('a2'), node('b1'), ...(more.nodes ?? [])],
    });
    const { unwanted, open, blocked } = nextNodesOf(snapshot, snapshot.set, 0, allowed, [volume('data-db-0', disk)]);
    return { unwanted: unwanted.map(({ name }) => name), open: open.map(({ name }) => name), blocked };
  };
  const cordoned = (holders) => ({
    spec: { unschedulable: true },
    annotations: holders && { [CORDONED_BY]: JSON.stringify(holders) },
  });
  const big = (metadata) => {
    const made = pod('big', 'a3', asking({ cpu: '3' }));
    return { nodes: [node('a3')], pods: [{ ...made, metadata: { ...made.metadata, ...metadata } }] };
  };

  test.each([
    ['the old node, whose room the old pod frees, and no other zone', {}, ['a1']],
    ['not a node that is full', big(), ['a1']],
    ['a node that only a terminating pod fills', big({ deletionTimestamp: 'now' }), ['a1', 'a3']],
    ['a node that only our mover fills', big({ labels: { ...MANAGED_BY, [OPERATION_LABEL]: 'x' } }), ['a1', 'a3']],
    ['not a node that someone has cordoned', { nodes: [node('a3', cordoned())] }, ['a1']],
    ['not a node that evacuate has cordoned', { nodes: [node('a3', cordoned(['evacuate']))] }, ['a1']],
    ['a node whose cordon another run will lift', { nodes: [node('a3', cordoned(['prod/other']))] }, ['a1', 'a3']],
    [
      'nothing for a pod that a nodeSelector steers',
      { spec: { nodeSelector: { 'kubernetes.io/hostname': 'a2' } } },
      [],
    ],
  ])('steers away from %s', (_, more, unwanted) => {
    expect(steer(more)).toEqual({ unwanted, open: ['a2'] });
  });

  test("finds no rival where the volume's affinity does the steering", () => {
    expect(steer({}, ['b1'], 'zone-b').unwanted).toEqual([]);
  });

  test('closes an allowed node that another replica has taken meanwhile', () => {
    expect(steer({ spec: {}, nodes: [node('a3')], replicas: ['a1', 'a2'] }, ['a2', 'a3'])).toEqual({
      unwanted: ['a1', 'a2'],
      open: ['a3'],
    });
  });

  test('says why when the plan no longer holds', () => {
    expect(steer(big(), ['a3']).blocked).toBe('No planned node can take db-0 any more. a3: less than 3 of cpu free.');
    expect(steer({}, ['a9']).blocked).toContain('a9: gone');
  });
});

describe('explainPending', () => {
  const explain = (nodes, spec) => {
    const snapshot = clusterOf({ nodes, replicas: ['pending zone-a'], spec });
    return explainPending(snapshot, snapshot.pods[0]);
  };
  const cordoned = node('a1', { spec: { unschedulable: true } });

  test("sees that a volume's zone has no eligible node", () => {
    expect(explain([cordoned, node('b1'), node('b2')])).toEqual({
      message: "No node can take db-0. b1, b2: can't mount a PV in zone-a; a1: cordoned.",
      volumeBound: true,
    });
  });

  describe('beside many pools that are set aside for other pods', () => {
    const labels = { pool: 'db' };
    const own = [node('a1', { labels, spec: { unschedulable: true } }), node('b1', { labels })];
    const others = [...'cdefghijkl'].flatMap((value) =>
      [1, 2].map((n) => node(value + n, { spec: { taints: [{ key: 'pool', value, effect: 'NoSchedule' }] } })),
    );
    const OWN_REASONS = "No node can take db-0. a1: cordoned; b1: can't mount a PV in zone-a; ";

    test("gives the reasons of the pod's own nodes first, and cuts those of the pools", () => {
      const { message } = explain([...others, ...own]);
      expect(message).toContain(`${OWN_REASONS}c1, c2: tainted pool=c:NoSchedule; `);
      expect(message).toMatch(/; i1, i2, [^;]*: other reasons\.$/);
    });

    test("gives one reason for all the nodes that the pod doesn't select", () => {
      const { message } = explain([...others, ...own], { nodeSelector: labels });
      expect(message.replace(OWN_REASONS, '')).toMatch(/^c1, [^;]* more: outside the pod's nodeSelector pool=db\.$/);
    });
  });

  test("doesn't promise that a copy helps a pod that fits nowhere", () => {
    expect(explain([cordoned, node('b1')], asking({ cpu: '9' })).volumeBound).toBe(false);
  });

  test('has nothing to say when a node should take the pod', () => {
    expect(explain([node('a1')])).toBeUndefined();
  });

  test('names a scheduling gate and a missing claim', () => {
    expect(explain([node('a1')], { schedulingGates: [{ name: 'quota' }] }).message).toContain('gate quota');
    expect(explain([node('a1')], { volumes: [{ persistentVolumeClaim: { claimName: 'lost' } }] }).message).toContain(
      'PVC lost',
    );
  });
});

describe('applyPin', () => {
  const pin = { requirements: [within('pool', 'new')], tolerations: [{ key: 'db', operator: 'Equal', value: 'yes' }] };
  const requiring = (...terms) => ({
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })),
    },
  });

  test('replaces what was said of the same key in every term, and keeps the rest', () => {
    const preferred = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }] };
    const terms = requiring(
      [within('pool', 'old'), within('arch', 'arm')],
      [within('pool', 'older')],
      [within('pool', 'oldest')],
    );
    const spec = {
      nodeSelector: { pool: 'old', disk: 'ssd' },
      affinity: { podAffinity: {}, nodeAffinity: { ...preferred, ...terms } },
      tolerations: [{ key: 'spot' }],
    };
    const before = structuredClone(spec);
    expect(applyPin(spec, pin)).toEqual({
      nodeSelector: { disk: 'ssd' },
      affinity: {
        podAffinity: {},
        nodeAffinity: {
          ...preferred,
          ...requiring([within('arch', 'arm'), within('pool', 'new')], [within('pool', 'new')]),
        },
      },
      tolerations: [{ key: 'spot' }, ...pin.tolerations],
    });
    expect(spec).toEqual(before);
  });

  test('twice is the same as once', () => {
    const once = applyPin({ nodeSelector: { pool: 'old' }, tolerations: [{ key: 'db', value: 'yes' }] }, pin);
    expect(once).toStrictEqual({
      affinity: { nodeAffinity: requiring(pin.requirements) },
      tolerations: [{ key: 'db', value: 'yes' }],
    });
    expect(applyPin(once, pin)).toStrictEqual(once);
  });
});

describe('zones', () => {
  const labelled = (labels) => ({ metadata: { name: 'n', labels } });
  const CSI = 'topology.gke.io/zone';

  test.each([
    [{ [ZONE]: 'a', [BETA_ZONE]: 'b' }, 'a'],
    [{ [BETA_ZONE]: 'b', [CSI]: 'c' }, 'b'],
    [{ [CSI]: 'c' }, 'c'],
    [{ [ZONE]: '0' }, '0'],
    [{ [CSI]: '' }, undefined],
  ])('a node with %j is in %s', (labels, zone) => {
    expect(zoneOf(labelled(labels))).toBe(zone);
  });

  const migrated = { 'pv.kubernetes.io/migrated-to': 'pd.csi.storage.gke.io' };
  test.each([
    ['a beta label falls back to the GA one', { labels: { [BETA_ZONE]: 'a' } }, undefined, { [ZONE]: 'a' }, true],
    [
      'a GA label never falls back to the beta one',
      { labels: { [ZONE]: 'a' } },
      undefined,
      { [BETA_ZONE]: 'a' },
      false,
    ],
    ['a list names each of its zones', { labels: { [ZONE]: 'a__b' } }, undefined, { [ZONE]: 'b' }, true],
    ['a node without zone labels passes', { labels: { [ZONE]: 'a' } }, undefined, {}, true],
    ['0 is a zone like any other', { labels: { [ZONE]: '0' } }, undefined, { [ZONE]: '1' }, false],
    ["affinity needs the driver's own key", {}, within(CSI, 'a'), { [ZONE]: 'a' }, false],
    ['affinity on a beta key has no fallback', {}, within(BETA_ZONE, 'a'), { [ZONE]: 'a' }, false],
    ['unless an in-tree volume was migrated', { annotations: migrated }, within(BETA_ZONE, 'a'), { [CSI]: 'a' }, true],
  ])('%s', (_, metadata, requirement, labels, expected) => {
    expect(
      canMount(labelled(labels), { metadata, spec: { nodeAffinity: requirement && affinityTo(requirement) } }),
    ).toBe(expected);
  });

  test.each([
    ['kubernetes.io/hostname', true],
    ['topology.topolvm.io/node', true],
    ['openebs.io/nodeid', true],
    [ZONE, false],
  ])('a volume that is tied by %s is local: %s', (key, expected) => {
    expect(isLocal({ spec: { nodeAffinity: affinityTo(within(key, 'x')) } })).toBe(expected);
  });
});
