import { expect, test } from 'vitest';
import { usageIn } from '../../../src/kube/usage.ts';

const pvcRef = { namespace: 'prod', name: 'data-db-0' };

test.each([
  ['blocks reserved for root are not free', { usedBytes: 95, availableBytes: 0, capacityBytes: 100 }, { percent: 100 }],
  [
    'a part of a percent counts, as in df',
    { usedBytes: 841, availableBytes: 159, capacityBytes: 1000 },
    { percent: 85 },
  ],
  [
    'inodes',
    { usedBytes: 0, availableBytes: 9, capacityBytes: 9, inodes: 50, inodesUsed: 49 },
    { percent: 0, inodesPercent: 98 },
  ],
  [
    'btrfs has no inode count',
    { usedBytes: 1, capacityBytes: 2, inodes: 0, inodesUsed: 0 },
    { percent: 50, inodesPercent: undefined },
  ],
])('%s', (_, figures, expected) => {
  expect(usageIn({ pods: [{}, { volume: [{ pvcRef, ...figures }] }] })).toMatchObject([['prod/data-db-0', expected]]);
});

test('block volumes, and volumes with no claim, have no usage', () => {
  const volume = [
    { pvcRef, capacityBytes: 100, usedBytes: 0, availableBytes: 0 },
    { capacityBytes: 100, usedBytes: 5 },
  ];
  expect(usageIn({ pods: [{ volume }] })).toEqual([]);
});
