import { expect, test } from 'vitest';
import { healthy, judge } from './snapshot.ts';

test.each([
  [['9Gi'], { to: '10Gi' }, {}, ['expand 10Gi'], []],
  [['1024Mi'], { to: '1Gi' }, {}, ['keep'], []],
  [['1Gi'], { to: '1G' }, {}, ['keep'], ['shrink']],
  [['1Gi'], { to: '1G' }, { allowShrink: true }, ['copy 1G'], []],
  [['15675Mi/16Gi'], { to: '15675Mi' }, {}, ['keep'], []],
  [['15675Mi/16Gi'], { by: '1Gi' }, {}, ['expand 17Gi'], []],
  [['10Gi', '30Gi'], { to: '20Gi' }, {}, ['expand 20Gi', 'keep'], []],
  [['10Gi', '30Gi'], { byPercent: 20 }, {}, ['expand 36Gi', 'expand 36Gi'], []],
  [['20Gi/10Gi'], { to: '20Gi' }, {}, ['expand 20Gi'], []],
  [['20Gi/10Gi'], { by: '10Gi' }, {}, ['expand 20Gi'], []],
  [['20Gi/10Gi'], { to: '30Gi' }, {}, ['expand 30Gi'], ['resize-in-progress']],
])('%j resized %j with %j', (sizes, size, given, actions, errors) =>
  expect(judge(healthy(sizes), { size }, given)).toMatchObject({ actions, errors }),
);

test('a copy is as large as the disk that it replaces, whatever the claim asked for', () => {
  const snapshot = healthy(['1Gi/100Gi', '10Gi']);
  snapshot.volumes[0].metadata.annotations = { 'pv.kubernetes.io/provisioned-by': 'disk.test' };
  expect(judge(snapshot, { storageClass: 'fast', size: { to: '20Gi' } }).actions).toEqual(['copy 100Gi', 'copy 20Gi']);
});

test('the template changes in the run that makes all replicas match', () => {
  const wish = { size: { to: '20Gi' }, ordinals: [0] };
  expect(judge(healthy(['10Gi', '10Gi']), wish).plan.template).toBeUndefined();
  expect(judge(healthy(['10Gi', '20Gi']), wish).plan.template.claims[0].to.size).toBe('20Gi');
  expect(judge(healthy(), { size: { to: '20Gi' }, claimsOnly: true }).plan.template).toBeUndefined();
  expect(judge(healthy(), { storageClass: 'fast', strategy: 'rebuild' }).plan.template.when).toBe('first');
});

test('those that are down go first, then the highest or as told, and the leader last', () => {
  const order = (snapshot, given) =>
    judge(snapshot, { storageClass: 'fast' }, given).plan.replicas.map(({ ordinal }) => ordinal);
  const snapshot = healthy();
  snapshot.pods[2].metadata.labels = { app: 'db', role: 'leader' };
  expect(order(snapshot, {})).toEqual([2, 1, 0]);
  expect(order(snapshot, { order: [1, 0] })).toEqual([1, 0, 2]);
  expect(order(snapshot, { leaderSelector: 'role=leader' })).toEqual([1, 0, 2]);
  snapshot.pods[0].status.conditions = [];
  expect(order(snapshot, { order: [1, 2] })).toEqual([0, 1, 2]);
});
