import { listAt, valueAt, type FieldPath } from '../../../model/json.ts';
import type { CustomObject, StatefulSet } from '../../../model/objects.ts';
import { templatesOf } from '../../../model/replicas.ts';
import type { Operator, StoragePaths } from './operators.ts';

// How each operator behaves, according to its source code. The manual says which of them were also tested.

const claimAt = (...claim: FieldPath): StoragePaths => ({ claim });

function claimInList(resource: CustomObject, path: FieldPath, template: string): StoragePaths | undefined {
  const index = listAt(resource, path).findIndex((claim) => valueAt(claim, ['metadata', 'name']) === template);
  return index < 0 ? undefined : claimAt(...path, index);
}

/** For a resource that embeds only a PVC's spec. */
const specAt = (...spec: FieldPath): StoragePaths => ({
  size: [...spec, 'resources', 'requests', 'storage'],
  storageClass: [...spec, 'storageClassName'],
  attributesClass: [...spec, 'volumeAttributesClassName'],
});

function itemNamed(resource: CustomObject, list: FieldPath, name: string | undefined): FieldPath | undefined {
  const index = listAt(resource, list).findIndex((item) => valueAt(item, ['name']) === name);
  return index < 0 ? undefined : [...list, index];
}

const ifOnlyTemplate = (set: StatefulSet, paths: StoragePaths): StoragePaths | undefined =>
  templatesOf(set).length === 1 ? paths : undefined;

/** For each kind, the places of its StatefulSets in the spec, by the component that is in their names. */
const VICTORIA_COMPONENTS = new Map<string, Record<string, string>>([
  ['VMCluster', { vmstorage: 'vmstorage', vmselect: 'vmselect' }],
  ['VLCluster', { vlstorage: 'vlstorage' }],
  ['VTCluster', { vtstorage: 'storage' }],
]);
const VICTORIA_SINGLES = ['VMAlertmanager', 'VMAgent', 'VLAgent', 'VMAnomaly'];

function victoriaPart({ kind = '', metadata, spec }: CustomObject, set: StatefulSet): FieldPath | undefined {
  if (VICTORIA_SINGLES.includes(kind)) return ['spec'];
  const nameOf = (component: string): string =>
    spec?.useLegacyNaming ? `${metadata.name}-${component}` : `${component}-${metadata.name}`;
  const components = Object.entries(VICTORIA_COMPONENTS.get(kind) ?? {});
  const [, key] = components.find(([component]) => nameOf(component) === set.metadata.name) ?? [];
  return key ? ['spec', key] : undefined;
}

const ECK = {
  name: 'ECK',
  pause: {
    path: ['metadata', 'annotations', 'eck.k8s.elastic.co/managed'],
    value: 'false',
    successor: {
      path: ['metadata', 'annotations', 'eck.k8s.elastic.co/pause-orchestration'],
      value: 'true',
      condition: 'OrchestrationPaused',
    },
  },
  onDifference: 'waits',
  growsClaims: true,
  forbids: ['class'],
} satisfies Partial<Operator>;

const PERCONA_VOLUME = ['volumeSpec', 'persistentVolumeClaim'];

/** A replica set has up to three StatefulSets with data. */
function mongoPart(resource: CustomObject, { metadata: { name } }: StatefulSet): FieldPath | undefined {
  for (const [suffix, part] of Object.entries({ '': [], '-nv': ['nonvoting'], '-hidden': ['hidden'] })) {
    const replset = name.endsWith(suffix)
      ? name.slice(resource.metadata.name.length + 1, name.length - suffix.length)
      : '';
    const found =
      replset === 'cfg' ? ['spec', 'sharding', 'configsvrReplSet'] : itemNamed(resource, ['spec', 'replsets'], replset);
    if (found) return [...found, ...part];
  }
  return undefined;
}

const opstreeRedis = (kind: string, need: Operator['need']): Operator => ({
  name: "OT's Redis operator",
  group: /^redis\.redis\.opstreelabs\.in$/,
  kinds: [kind],
  pause: { path: ['metadata', 'annotations', `${kind.toLowerCase()}.opstreelabs.in/skip-reconcile`], value: 'true' },
  need,
  // It deletes the pods only if the custom resource has the recreate-statefulset annotation.
  onDifference: 'deletes-pods',
  growsClaims: true,
  locate: (_resource, _set, template) =>
    specAt('spec', 'storage', template === 'node-conf' ? 'nodeConfVolumeClaimTemplate' : 'volumeClaimTemplate', 'spec'),
});

const OPERATORS: Operator[] = [
  {
    name: 'Yaook',
    group: /(^|\.)yaook\.cloud$/,
    pause: { path: ['metadata', 'annotations', 'state.yaook.cloud/pause'], value: 'sts-storage', anyValue: true },
    need: 'unknown',
    onDifference: 'waits',
    locate: ({ kind, spec }, set) =>
      kind === 'MySQLService' || kind === 'AMQPServer' || spec?.storageSize !== undefined
        ? ifOnlyTemplate(set, { size: ['spec', 'storageSize'], storageClass: ['spec', 'storageClassName'] })
        : undefined,
  },
  {
    name: 'the Prometheus operator',
    group: /^monitoring\.coreos\.com$/,
    kinds: ['Prometheus', 'PrometheusAgent', 'Alertmanager', 'ThanosRuler'],
    pause: { path: ['spec', 'paused'], value: true },
    need: 'none',
    onDifference: 'deletes-pods',
    copiesMetadata: true,
    locate: (_, set) => ifOnlyTemplate(set, claimAt('spec', 'storage', 'volumeClaimTemplate')),
  },
  {
    name: 'the RabbitMQ cluster operator',
    group: /^rabbitmq\.com$/,
    kinds: ['RabbitmqCluster'],
    pause: { path: ['metadata', 'labels', 'rabbitmq.com/pauseReconciliation'], value: 'true' },
    need: 'none',
    onDifference: 'waits',
    growsClaims: true,
    locate(resource, _, template) {
      const overrides = ['spec', 'override', 'statefulSet', 'spec', 'volumeClaimTemplates'];
      if (listAt(resource, overrides).length > 0) return claimInList(resource, overrides, template);
      return { size: ['spec', 'persistence', 'storage'], storageClass: ['spec', 'persistence', 'storageClassName'] };
    },
  },
  {
    ...ECK,
    group: /^elasticsearch\.k8s\.elastic\.co$/,
    need: { neededFor: 'start', why: 'a pod that stops registers a node shutdown, which only ECK clears' },
    locate(resource, { metadata }, template) {
      const nodeSet = itemNamed(
        resource,
        ['spec', 'nodeSets'],
        metadata.name.slice(`${resource.metadata.name}-es-`.length),
      );
      return nodeSet && claimInList(resource, [...nodeSet, 'volumeClaimTemplates'], template);
    },
  },
  {
    ...ECK,
    group: /^logstash\.k8s\.elastic\.co$/,
    need: 'none',
    locate: (resource, _, template) => claimInList(resource, ['spec', 'volumeClaimTemplates'], template),
  },
  {
    name: 'the VictoriaMetrics operator',
    group: /^operator\.victoriametrics\.com$/,
    pause: { path: ['spec', 'paused'], value: true },
    need: 'none',
    onDifference: 'recreates',
    growsClaims: true,
    locate(resource, set, template) {
      const part = victoriaPart(resource, set);
      const storage = resource.kind === 'VMAgent' ? 'statefulStorage' : 'storage';
      return (
        part &&
        (claimInList(resource, [...part, 'claimTemplates'], template) ??
          claimAt(...part, storage, 'volumeClaimTemplate'))
      );
    },
  },
  {
    name: 'the MariaDB operator',
    group: /^k8s\.mariadb\.com$/,
    kinds: ['MariaDB'],
    pause: { path: ['spec', 'suspend'], value: true },
    need: { neededFor: 'failover', why: 'only the operator promotes a replica, and recovers a Galera cluster' },
    onDifference: 'recreates',
    growsClaims: true,
    forbids: ['class', 'shrink'],
    locate: (_resource, _set, template) =>
      template === 'storage'
        ? { size: ['spec', 'storage', 'size'], storageClass: ['spec', 'storage', 'storageClassName'] }
        : undefined,
  },
  {
    name: "Crunchy's PostgreSQL operator",
    // Percona's PostgreSQL operator is a fork of it.
    group: /^(postgres-operator\.crunchydata\.com|upstream\.pgv\d+\.percona\.com)$/,
    kinds: ['PostgresCluster'],
    pause: { path: ['spec', 'paused'], value: true },
    parentPause: 'spec.unmanaged',
    need: 'none',
    onDifference: 'waits',
    growsClaims: true,
    makesClaimsFrom: 'the dataVolumeClaimSpec or walVolumeClaimSpec of its instance set',
    locate: () => undefined,
  },
  {
    name: "Zalando's PostgreSQL operator",
    group: /^acid\.zalan\.do$/,
    kinds: ['postgresql'],
    // The operator ignores a custom resource whose annotation names another controller.
    pause: { path: ['metadata', 'annotations', 'acid.zalan.do/controller'], value: 'sts-storage' },
    need: 'none',
    onDifference: 'recreates',
    growsClaims: true,
    locate: (_, set) =>
      ifOnlyTemplate(set, { size: ['spec', 'volume', 'size'], storageClass: ['spec', 'volume', 'storageClass'] }),
  },
  {
    name: "Altinity's ClickHouse operator",
    group: /^clickhouse(-keeper)?\.altinity\.com$/,
    pause: { path: ['spec', 'suspend'], value: 'true' },
    need: 'none',
    onDifference: 'deletes-pods',
    growsClaims: true,
    locate(resource, _, template) {
      const claim = itemNamed(resource, ['spec', 'templates', 'volumeClaimTemplates'], template);
      return claim && { claim };
    },
  },
  opstreeRedis('Redis', 'none'),
  opstreeRedis('RedisCluster', 'none'),
  opstreeRedis('RedisReplication', {
    neededFor: 'failover',
    why: 'only the operator attaches a restarted pod to the master, and points the master Service at it',
  }),
  {
    name: 'cass-operator',
    group: /^cassandra\.datastax\.com$/,
    kinds: ['CassandraDatacenter'],
    need: { neededFor: 'start', why: 'only the operator starts Cassandra in a new pod' },
    onDifference: 'recreates',
    growsClaims: true,
    // Its webhook runs in the operator's pod, so the resource can't be edited while that is scaled to zero.
    forbids: ['class', 'shrink', 'grow'],
    workaround:
      'It grows the PVCs itself if you annotate the resource with cassandra.datastax.com/allow-storage-changes=true and raise the size there. For another change, add a datacenter.',
    locate: (_resource, _set, template) =>
      template === 'server-data' ? specAt('spec', 'storageConfig', 'cassandraDataVolumeClaimSpec') : undefined,
  },
  {
    name: 'the Scylla operator',
    group: /^scylla\.scylladb\.com$/,
    need: { neededFor: 'start', why: 'a new pod waits for a ConfigMap that the operator writes for it' },
    onDifference: 'waits',
    forbids: ['class', 'shrink', 'grow'],
    workaround: 'Add a rack with the new storage, and remove the old one.',
    locate: () => undefined,
  },
  // In Percona's resources, spec.pause stops the database, not the operator.
  {
    name: "Percona's XtraDB Cluster operator",
    group: /^pxc\.percona\.com$/,
    kinds: ['PerconaXtraDBCluster'],
    need: 'none',
    onDifference: 'recreates',
    growsClaims: true,
    locate(_resource, _set, template) {
      const part = { datadir: 'pxc', proxydata: 'proxysql' }[template];
      return part ? specAt('spec', part, ...PERCONA_VOLUME) : undefined;
    },
  },
  {
    name: "Percona's MongoDB operator",
    group: /^psmdb\.percona\.com$/,
    kinds: ['PerconaServerMongoDB'],
    need: 'none',
    onDifference: 'recreates',
    growsClaims: true,
    locate(resource, set, template) {
      const part = template === 'mongod-data' ? mongoPart(resource, set) : undefined;
      return part && specAt(...part, ...PERCONA_VOLUME);
    },
  },
];

export const operatorFor = (group: string, kind: string): Operator | undefined =>
  OPERATORS.find((operator) => operator.group.test(group) && (operator.kinds?.includes(kind) ?? true));
