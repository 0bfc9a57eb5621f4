import { expect, test } from 'vitest';
import { isMadeForItsClaim, overlapping } from '../../../src/model/storage.ts';

const on = (...values) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values }] }] } },
});
const nfs = (path, server = 'filer') => ({ nfs: { server, path } });
const csi = (volumeHandle, volumeAttributes?, driver = 'disk') => ({ csi: { driver, volumeHandle, volumeAttributes } });

test.each([
  [csi('1'), csi('1'), true],
  [csi('1'), csi('10'), false],
  [csi('1'), csi('1', {}, 'other'), false],
  [nfs('/a'), nfs('/a/b/..//', 'FILER'), true],
  [nfs('/'), nfs('/a/b'), true],
  [nfs('/a/db-1'), nfs('/a/db-10'), false],
  [nfs('/a'), nfs('/a', 'other'), false],
  [csi('1', { server: 'filer', share: '/a', subdir: 'b' }), nfs('/a/b/c'), true],
  [
    csi('1', { server: 'filer', share: '/a', subdir: 'b' }),
    csi('2', { server: 'filer', share: '/a', subDir: 'c' }),
    false,
  ],
  [{ local: { path: '/a' }, ...on('n1') }, { hostPath: { path: '/a/b' }, ...on('n1', 'n2') }, true],
  [{ local: { path: '/a' }, ...on('n1') }, { local: { path: '/a' }, ...on('n2') }, false],
  [{ local: { path: '/a' }, ...on('n1') }, { hostPath: { path: '/a' } }, true],
  [csi('1', { source: '//filer/a', subdir: 'db' }), csi('2', { source: '//filer/a/db' }), true],
  [{ hostPath: { path: '/a' } }, nfs('/a'), false],
  [{ awsElasticBlockStore: { volumeID: 'vol-1' } }, { awsElasticBlockStore: { volumeID: 'vol-1' } }, true],
  [{ iscsi: { iqn: 'x', lun: 0 } }, { iscsi: { iqn: 'x', lun: 1 } }, false],
])('%j and %j overlap: %s', (one, other, expected) => {
  const volumes = [one, other].map((spec, index) => ({ metadata: { name: `pv-${index}` }, spec }));
  expect(volumes.map((volume) => overlapping(volume, volumes).length > 0)).toEqual([expected, expected]);
});

test.each([
  ['pvc-u1', csi('vol-9'), true],
  ['pvc-u1', nfs('/export/prod-staging-pvc-u1'), true],
  ['pvc-u1', nfs('/export/prod/db'), false],
  ['pvc-u1', csi('h', { subPath: 'db' }), false],
  ['pvc-u0', csi('vol-9'), false],
])('%s on %j was made for its claim: %s', (name, source, expected) => {
  const metadata = { name, annotations: { 'pv.kubernetes.io/provisioned-by': 'disk' } };
  expect(isMadeForItsClaim({ metadata, spec: { ...source, claimRef: { name: 'staging', uid: 'u1' } } })).toBe(expected);
});
