import { listAt, valueAt, type FieldPath } from '../../model/json.ts';
import type { CustomObject, StatefulSet } from '../../model/objects.ts';
import { templatesOf } from '../../model/replicas.ts';
import type { Field } from './change.ts';

/** A resource embeds a whole claim, or else has a field of its own for some of what a claim states. */
export type StoragePaths = { claim: FieldPath } | Partial<Record<Field, FieldPath>>;

export interface PauseSwitch {
  path: FieldPath;
  value: string | true;
  /** Set where the key pauses by being there, whatever it holds. */
  anyValue?: true;
  /** The switch that takes its place in later versions. We can't tell which version runs, so we set both. */
  successor?: { path: FieldPath; value: string };
}

export interface Operator {
  name: string;
  group: RegExp;
  /** Absent means every kind of the group. */
  kinds?: string[];
  pause: PauseSwitch;
  /**
   * What it does, unless paused, when its resource and the claim templates differ. One that `waits` suits both
   * routes. The others must be paused before the resource is edited.
   */
  onDifference: 'waits' | 'recreates' | 'deletes-pods';
  /** It expands the claims by itself when its resource asks for more. */
  growsClaims?: true;
  /** It adds no label or annotation of its own to an embedded claim. */
  copiesMetadata?: true;
  /** What its webhook won't let change in the resource. */
  forbids?: ('class' | 'shrink')[];
  /** Where the resource states what one claim template holds. */
  locate(resource: CustomObject, set: StatefulSet, template: string): StoragePaths | undefined;
}

const claimAt = (...claim: FieldPath): StoragePaths => ({ claim });

function claimInList(resource: CustomObject, path: FieldPath, template: string): StoragePaths | undefined {
  const index = listAt(resource, path).findIndex((claim) => valueAt(claim, ['metadata', 'name']) === template);
  return index < 0 ? undefined : claimAt(...path, index);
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

export const OPERATORS: Operator[] = [
  {
    name: 'Yaook',
    group: /(^|\.)yaook\.cloud$/,
    pause: { path: ['metadata', 'annotations', 'state.yaook.cloud/pause'], value: 'sts-storage', anyValue: true },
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
    onDifference: 'deletes-pods',
    copiesMetadata: true,
    locate: (_, set) => ifOnlyTemplate(set, claimAt('spec', 'storage', 'volumeClaimTemplate')),
  },
  {
    name: 'the RabbitMQ cluster operator',
    group: /^rabbitmq\.com$/,
    kinds: ['RabbitmqCluster'],
    pause: { path: ['metadata', 'labels', 'rabbitmq.com/pauseReconciliation'], value: 'true' },
    onDifference: 'waits',
    growsClaims: true,
    locate(resource, _, template) {
      const overrides = ['spec', 'override', 'statefulSet', 'spec', 'volumeClaimTemplates'];
      if (listAt(resource, overrides).length > 0) return claimInList(resource, overrides, template);
      return { size: ['spec', 'persistence', 'storage'], storageClass: ['spec', 'persistence', 'storageClassName'] };
    },
  },
  {
    name: 'ECK',
    group: /^(elasticsearch|logstash)\.k8s\.elastic\.co$/,
    pause: {
      path: ['metadata', 'annotations', 'eck.k8s.elastic.co/managed'],
      value: 'false',
      successor: { path: ['metadata', 'annotations', 'eck.k8s.elastic.co/pause-orchestration'], value: 'true' },
    },
    onDifference: 'waits',
    growsClaims: true,
    forbids: ['class'],
    locate(resource, set, template) {
      if (resource.kind === 'Logstash') return claimInList(resource, ['spec', 'volumeClaimTemplates'], template);
      const index = listAt(resource, ['spec', 'nodeSets']).findIndex(
        (nodeSet) => `${resource.metadata.name}-es-${valueAt(nodeSet, ['name'])}` === set.metadata.name,
      );
      return claimInList(resource, ['spec', 'nodeSets', index, 'volumeClaimTemplates'], template);
    },
  },
  {
    name: 'the VictoriaMetrics operator',
    group: /^operator\.victoriametrics\.com$/,
    pause: { path: ['spec', 'paused'], value: true },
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
    onDifference: 'recreates',
    growsClaims: true,
    forbids: ['class', 'shrink'],
    locate: (_resource, _set, template) =>
      template === 'storage'
        ? { size: ['spec', 'storage', 'size'], storageClass: ['spec', 'storage', 'storageClassName'] }
        : undefined,
  },
];

export const operatorFor = (group: string, kind: string): Operator | undefined =>
  OPERATORS.find((operator) => operator.group.test(group) && (operator.kinds?.includes(kind) ?? true));

export function isSwitchedOff(resource: CustomObject, { path, value, anyValue, successor }: PauseSwitch): boolean {
  if (successor && isSwitchedOff(resource, successor)) return true;
  const found = valueAt(resource, path);
  return anyValue ? found !== undefined : found === value;
}
