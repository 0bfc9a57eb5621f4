import { expect, test } from 'vitest';
import { replacementClaim } from '../../../src/model/claim-manifest.ts';
import { mountRefusalIn } from '../../../src/model/driver-errors.ts';
import { selectedNodeOf } from '../../../src/model/drivers.ts';
import { healthy, judge } from '../plan/snapshot.ts';

const MIGRATE = { storageClass: 'fast' };
const BY_SNAPSHOT = { ...MIGRATE, strategy: 'snapshot' };
const snapshotClass = (name, driver, more = {}) => ({ metadata: { name }, driver, deletionPolicy: 'Delete', ...more });

function onDriver(driver, { from = {}, to = {} } = {}) {
  const cluster = healthy(['10Gi']);
  Object.assign(cluster.volumes[0].spec, { csi: { driver, volumeHandle: 'disk', fsType: 'ext4' } });
  cluster.nodes[0].status.volumesInUse = [`kubernetes.io/csi/${driver}^disk`];
  for (const each of cluster.csiNodes) each.spec.drivers = [{ name: driver }];
  [from, to].forEach((parameters, index) => Object.assign(cluster.classes[index], { provisioner: driver, parameters }));
  return { ...cluster, snapshotClasses: [snapshotClass('usual', driver)] };
}

const told = ({ findings }) =>
  findings
    .filter(({ id }) => !/single-replica|backup|needless/.test(id))
    .map(({ severity, id }) => `${severity} ${id}`);

test.each([
  ['local.csi.openebs.io', {}, 'one-mount'],
  ['zfs.csi.openebs.io', { shared: 'no' }, 'one-mount'],
  ['zfs.csi.openebs.io', { shared: 'yes' }, undefined],
  ['ebs.csi.aws.com', {}, undefined],
])('a copy from %s with %j is cold for: %s', (driver, from, why) => {
  const [volume] = judge(onDriver(driver, { from }), MIGRATE).plan.replicas[0].volumes;
  expect([volume.warm, volume.why]).toEqual([!why, why]);
});

test.each([
  ['topolvm.io', {}, MIGRATE, {}, ['warning mount-changes-root']],
  ['topolvm.io', {}, MIGRATE, { cold: true }, ['warning cold-copy']],
  ['efs.csi.aws.com', { provisioningMode: 'efs-ap' }, MIGRATE, {}, ['warning owners-lost']],
  ['any.test', { 'csi.storage.k8s.io/node-stage-secret-name': '${pvc.name}-key' }, MIGRATE, {}, ['error staging-name']],
  ['any.test', { tagSpecification_1: 'claim={{ .PVCName }}' }, MIGRATE, {}, ['info staging-name']],
  ['any.test', { pathPattern: '${.PVC.namespace}/${.PVC.name}' }, MIGRATE, {}, ['info staging-name']],
  ['any.test', { pathPattern: '${.PVC.namespace}' }, MIGRATE, {}, []],
  ['any.test', {}, BY_SNAPSHOT, {}, []],
  ['any.test', { 'csi.storage.k8s.io/fstype': 'xfs' }, BY_SNAPSHOT, {}, ['error snapshot-driver']],
  ['zfs.csi.openebs.io', {}, BY_SNAPSHOT, {}, ['error snapshot-driver']],
  ['ebs.csi.aws.com', {}, BY_SNAPSHOT, {}, ['info snapshot-provider']],
])('on %s, to a class with %j, %j with %j is told %j', (driver, to, wish, given, expected) => {
  expect(told(judge(onDriver(driver, { to }), wish, given)).filter((each) => !each.includes('long-outage'))).toEqual(
    expected,
  );
});

test.each([
  [['error snapshot-class'], (all) => (all.snapshotClasses = [])],
  [['error snapshot-class'], (all) => all.snapshotClasses.push(snapshotClass('second', 'any.test'))],
  [['error snapshot-api'], (all) => delete all.snapshotClasses],
  [['error snapshot-unflushed'], ({ nodes }) => (nodes[0].status.volumesInUse = [])],
  [['warning snapshot-retained'], ({ snapshotClasses }) => (snapshotClasses[0].deletionPolicy = 'Retain')],
  [['warning snapshot-growth'], ({ classes }) => classes.forEach((each) => (each.allowVolumeExpansion = false))],
])('a move by snapshot to a larger size is told %j, row %#', (expected, spoil) => {
  const cluster = onDriver('any.test');
  spoil(cluster);
  expect(told(judge(cluster, { ...BY_SNAPSHOT, size: { to: '20Gi' } }))).toEqual(expected);
});

test("a new claim names its volume's node only for a driver that looks for it", () => {
  const [claim] = healthy().claims;
  const on = (driver) => {
    const matchExpressions = [{ key: 'topology.topolvm.io/node', operator: 'In', values: ['a2'] }];
    const spec = { csi: { driver }, nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } };
    return replacementClaim(claim, { node: selectedNodeOf({ spec }) }).metadata.annotations;
  };
  expect([on('topolvm.io'), on('any.test')]).toEqual([{ 'volume.kubernetes.io/selected-node': 'a2' }, {}]);
});

test.each([
  ['MountVolume.SetUp failed for volume "old" : rpc error: code = Internal desc = device already mounted', 'sure'],
  ['MountVolume.SetUp failed for volume "old" : rpc error: code = Internal desc = no', 'likely'],
  ['MountVolume.SetUp failed for volume "old" : rpc error: code = DeadlineExceeded', undefined],
  ['MountVolume.SetUp failed for volume "new" : device already mounted', undefined],
])('%s is a refusal of a second mount: %s', (warning, verdict) => {
  expect(mountRefusalIn(warning, 'old')).toBe(verdict);
});

const EBS = 'ebs.csi.aws.com';
const callsCopyNeedless = ({ findings }) => findings.some(({ id }) => id === 'copy-may-be-needless');

test.each([
  [{ type: 'gp2' }, { type: 'gp3', iops: '6000' }, true],
  [{ fsType: 'ext4', encrypted: 'false' }, { type: 'gp3' }, true],
  [{ encrypted: 'true', kmsKeyId: 'a' }, { encrypted: 'true', kmsKeyId: 'a', type: 'io2' }, true],
  [{}, { encrypted: 'true' }, false],
  [{ encrypted: 'true' }, {}, false],
  [{ encrypted: 'true', kmsKeyId: 'a' }, { encrypted: 'true', kmsKeyId: 'b' }, false],
  [{}, { 'disk-encryption-kms-key': 'a' }, false],
  [{}, { diskEncryptionSetID: 'a' }, false],
  [{}, { 'csi.storage.k8s.io/fstype': 'xfs' }, false],
  [{}, { 'replication-type': 'regional-pd' }, false],
])('a copy from a StorageClass with %j to one with %j may be needless: %s', (from, to, expected) => {
  expect(callsCopyNeedless(judge(onDriver(EBS, { from, to }), MIGRATE))).toBe(expected);
});

test.each([
  ['grows the volume', { size: { to: '20Gi' } }, true],
  ['shrinks the volume', { size: { to: '5Gi' } }, false],
  ['changes the access mode', { accessMode: 'ReadWriteOncePod' }, false],
])('a copy that also %s (%j) may be needless: %s', (_, more, expected) => {
  const judged = judge(onDriver(EBS), { ...MIGRATE, ...more }, { allowShrink: true });
  expect(judged.plan.replicas[0].volumes).toMatchObject([{ action: 'copy' }]);
  expect(callsCopyNeedless(judged)).toBe(expected);
});

test('a copy to another zone is not called needless', () => {
  const cluster = onDriver(EBS);
  const other = structuredClone(cluster.nodes[0]);
  other.metadata = { name: 'far', labels: { ...other.metadata.labels, 'topology.kubernetes.io/zone': 'far' } };
  cluster.nodes.push(other);
  cluster.csiNodes.push({ metadata: { name: 'far' }, spec: { drivers: [{ name: EBS }] } });
  const judged = judge(cluster, { ...MIGRATE, where: { toZone: 'far' } }, { allowCopy: true });
  expect(judged.plan.replicas[0]).toMatchObject({ to: { zone: 'far' }, volumes: [{ action: 'copy' }] });
  expect(callsCopyNeedless(judged)).toBe(false);
});
