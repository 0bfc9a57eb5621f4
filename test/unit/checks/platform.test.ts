import { expect, test } from 'vitest';
import { quirksOf } from '../../../src/model/drivers.ts';
import { healthy, judge } from '../plan/snapshot.ts';

const [MIGRATE, GROW] = [{ storageClass: 'fast' }, { size: { to: '20Gi' } }];
const strategy = (type) => (cluster) => (cluster.set.spec.updateStrategy = { type });
const windowsPods = (cluster) => (cluster.set.spec.template.spec.os = { name: 'windows' });

test.each([
  ['Recreate', strategy('Recreate'), MIGRATE, ['update-strategy']],
  ['Recreate', strategy('Recreate'), GROW, ['update-strategy']],
  ['Recreate', strategy('Recreate'), { ...GROW, claimsOnly: true }, []],
  ['OnDelete', strategy('OnDelete'), MIGRATE, []],
  ['Windows pods', windowsPods, MIGRATE, ['windows-node']],
  ['Windows pods', windowsPods, GROW, []],
])('a StatefulSet with %s, row %#', (_, change, goal, errors) => {
  const cluster = healthy();
  change(cluster);
  expect(judge(cluster, goal).errors).toEqual(errors);
});

test("EKS Auto Mode's driver is known to be EBS", () => {
  expect(quirksOf('ebs.csi.eks.amazonaws.com')).toMatchObject({
    filesystemOnOneNode: true,
    snapshots: expect.stringContaining('EBS'),
  });
});
