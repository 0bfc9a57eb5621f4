import { groupOf } from '../../../src/planning/plan/owners/detect.ts';
import { operatorFor } from '../../../src/planning/plan/owners/known-operators.ts';

export const address = { namespace: 'prod', connectionFlags: ['--context', 'eu-1'] };

export const claimSpec = (size, storageClassName?) => ({
  accessModes: ['ReadWriteOnce'],
  storageClassName,
  resources: { requests: { storage: size } },
});

export const setWith = ({
  name = 'db',
  template = 'data',
  size = '1Gi',
  storageClass = 'standard',
  ...metadata
} = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name, namespace: 'prod', ...metadata },
  spec: { volumeClaimTemplates: [{ metadata: { name: template }, spec: claimSpec(size, storageClass) }] },
});

export const changeTo = (to, template = 'data') => {
  const from = { size: '1Gi', storageClass: 'standard' };
  return [{ template, from, to: { ...from, ...to } }];
};

export const ownerOf = (apiVersion, kind, spec, metadata = {}) => ({
  ref: { apiVersion, kind, name: 'main', uid: 'u1' },
  operator: operatorFor(groupOf(apiVersion), kind),
  resource: { apiVersion, kind, metadata: { name: 'main', ...metadata }, spec },
});

export const yaook = (storageSize, metadata?) =>
  ownerOf('infra.yaook.cloud/v1', 'MySQLService', { storageSize, storageClassName: 'standard' }, metadata);

export const embedding = (volumeClaimTemplate) =>
  ownerOf('monitoring.coreos.com/v1', 'Prometheus', { storage: { volumeClaimTemplate } });

export const prometheus = (size) => embedding({ spec: claimSpec(size, 'standard') });

export const unknown = () => ownerOf('example.test/v1', 'Database', { disk: { size: '1Gi' }, memory: '1Gi' });

export const intentOf = (more = {}) => ({
  address,
  set: setWith(),
  changes: changeTo({ size: '2Gi' }),
  replacesVolumes: false,
  ...more,
});

export const PIN = { requirements: [{ key: 'pool', operator: 'In', values: ['new'] }], tolerations: [] };

export const verdicts = ({ findings }) => findings.map(({ id, severity }) => `${severity} ${id}`);

/** The release `shop` of the chart `store`. `sets` has the options of `setWith` for each name, and the `file`. */
export const releaseOf = (values, sets, more = {}) => ({
  name: 'shop',
  namespace: 'prod',
  chart: { name: 'store', version: '1.2.3' },
  values,
  userValues: {},
  files: new Map(),
  subcharts: [],
  rendered: Object.entries(sets).map(([name, { file = 'templates/statefulset.yaml', ...options }]) => ({
    set: setWith({ name, ...options }),
    file,
  })),
  ...more,
});
