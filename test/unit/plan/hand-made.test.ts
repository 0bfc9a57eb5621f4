import { expect, test } from 'vitest';
import { formatSize, toQuantity } from '../../../src/model/quantity.ts';
import { assignVolume } from '../../../src/model/static-volumes.ts';
import { claimEdits } from '../../../src/planning/plan/owners/compare.ts';
import { affinityTo, within } from '../placement/cluster.ts';
import { healthy, judge } from './snapshot.ts';

const MIGRATE = { storageClass: 'fast' };
const onNode = (node) => affinityTo(within('kubernetes.io/hostname', node));

/** The class fast has these volumes and no provisioner. Each is `SIZE`, or `SIZE NODE` for a local one. */
function withFree(snapshot, volumes) {
  snapshot.classes[1].provisioner = 'kubernetes.io/no-provisioner';
  const made = volumes.map((text, index) => {
    const [storage, node] = text.split(' ');
    const spec = { storageClassName: 'fast', accessModes: ['ReadWriteOnce'], capacity: { storage } };
    return {
      metadata: { name: `free-${index}` },
      spec: { ...spec, nodeAffinity: node && onNode(node) },
      status: { phase: 'Available' },
    };
  });
  return { ...snapshot, volumes: [...snapshot.volumes, ...made] };
}

test.each([
  [[], ['no-node', 'free-volumes']],
  [
    ['10Gi', '10Gi'],
    ['no-room', 'free-volumes'],
  ],
  [
    ['10Gi', '10Gi', '9Gi'],
    ['no-room', 'free-volumes'],
  ],
  [['10Gi', '20Gi', '10Gi'], []],
  [['10Gi a1', '10Gi a2', '10Gi'], []],
  [['10Gi a1', '10Gi a1', '10Gi a3'], ['stacking']],
  [
    ['10Gi a1', '10Gi a2', '10Gi gone'],
    ['no-room', 'free-volumes'],
  ],
])('three claims of 10Gi, with the free volumes %j: %j', (volumes, errors) =>
  expect(judge(withFree(healthy(), volumes), MIGRATE).errors).toEqual(errors),
);

test('a claim with one choice gets it from a claim that has two', () => {
  const taken = new Map();
  expect([['a', 'b'], ['a'], ['b']].map((choices) => assignVolume({ choices }, taken))).toEqual([true, true, false]);
});

test.each([
  ['a person', {}, {}, 'copy 2Ti', true],
  ['a person', { size: { to: '20Gi' } }, {}, 'copy 20Gi', false],
  ['a person', { size: { to: '10Gi' } }, {}, 'copy 10Gi', false],
  ['a person', { size: { to: '2Ti' } }, {}, 'copy 2Ti', false],
  ['a provisioner', { size: { to: '20Gi' } }, {}, 'copy 2Ti', true],
  ['a provisioner', { size: { to: '20Gi' } }, { allowShrink: true }, 'copy 20Gi', false],
])('a claim of 10Gi on 2Ti made by %s, migrated with %j %j', (maker, wish, given, action, isPointedOut) => {
  const snapshot = healthy(['10Gi/2Ti']);
  if (maker === 'a provisioner') snapshot.volumes[0].metadata.annotations = { 'pv.kubernetes.io/provisioned-by': 'x' };
  const { actions, findings } = judge(snapshot, { ...MIGRATE, ...wish }, given);
  expect([actions, findings.some(({ id }) => id === 'volume-oversized')]).toEqual([[action], isPointedOut]);
});

test('two lost disks are not rebuilt, since neither replica has all its peers', () => {
  const snapshot = healthy();
  for (const ordinal of [0, 1]) {
    snapshot.volumes[ordinal].spec.nodeAffinity = onNode('gone');
    Object.assign(snapshot.pods[ordinal], {
      status: {},
      spec: { ...snapshot.pods[ordinal].spec, nodeName: undefined },
    });
  }
  const { errors } = judge(snapshot, { command: 'migrate', strategy: 'rebuild', ordinals: [0] });
  expect(errors).toContain('rebuild-peers');
});

test("an operator's resource loses the whole selector, not only its labels", () => {
  const resource = { claim: { spec: { selector: { matchLabels: { for: 'db' } } } } };
  expect(claimEdits(resource, ['claim'], { spec: {} }, {})).toEqual([{ path: ['claim', 'spec', 'selector'] }]);
});

test.each([
  ['214748364800m', '0.2Gi'],
  ['214748365', '0.2Gi'],
  ['1073741824', '1Gi'],
  ['1536Mi', '1536Mi'],
  ['1.5Gi', '1.5Gi'],
  ['102912Mi', '100.5Gi'],
  ['1266679809', '~1.18Gi'],
  ['0', '0'],
])('%s is shown as %s', (size, shown) => expect(formatSize(size)).toBe(shown));

test('a size with no short spelling is written in full', () => expect(toQuantity(1266679809n)).toBe('1266679809'));

test("a serving replica's disk is not taken for lost because its node's labels have changed", () => {
  const snapshot = healthy();
  snapshot.volumes[1].spec.nodeAffinity = onNode('former-name');
  const { actions, errors } = judge(snapshot, { command: 'migrate', strategy: 'rebuild', storageClass: 'standard' });
  expect([actions, errors]).toEqual([['keep', 'keep', 'keep'], []]);
});
