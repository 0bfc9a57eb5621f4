import type * as objects from '../model/objects.ts';

/** A kind of object, and where the API serves it. `Shape` only carries the type. */
export interface Kind<Shape extends objects.KubeObject = objects.KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  scope: 'namespace' | 'cluster';
  shape?: Shape;
}

const define =
  (scope: Kind['scope']) =>
  <Shape extends objects.KubeObject>(apiVersion: string, kind: string, plural: string): Kind<Shape> => ({
    apiVersion,
    kind,
    plural,
    scope,
  });
const namespaced = define('namespace');
const global = define('cluster');
const STORAGE = 'storage.k8s.io/v1';
const RBAC = 'rbac.authorization.k8s.io/v1';
const SNAPSHOT = 'snapshot.storage.k8s.io/v1';

export const STATEFULSETS = namespaced<objects.StatefulSet>('apps/v1', 'StatefulSet', 'statefulsets');
export const KRUISE_STATEFULSETS = namespaced('apps.kruise.io/v1beta1', 'StatefulSet', 'statefulsets');
export const DEPLOYMENTS = namespaced<objects.Deployment>('apps/v1', 'Deployment', 'deployments');
export const PODS = namespaced<objects.Pod>('v1', 'Pod', 'pods');
export const CLAIMS = namespaced<objects.Claim>('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');
export const EVENTS = namespaced<objects.ClusterEvent>('v1', 'Event', 'events');
export const CONFIGMAPS = namespaced<objects.ConfigMap>('v1', 'ConfigMap', 'configmaps');
export const SECRETS = namespaced<objects.Secret>('v1', 'Secret', 'secrets');
export const SERVICES = namespaced<objects.Service>('v1', 'Service', 'services');
export const QUOTAS = namespaced<objects.ResourceQuota>('v1', 'ResourceQuota', 'resourcequotas');
export const LIMIT_RANGES = namespaced<objects.LimitRange>('v1', 'LimitRange', 'limitranges');
export const POD_DISRUPTION_BUDGETS = namespaced<objects.PodDisruptionBudget>(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);
export const LEASES = namespaced<objects.Lease>('coordination.k8s.io/v1', 'Lease', 'leases');
export const NETWORK_POLICIES = namespaced<objects.NetworkPolicy>(
  'networking.k8s.io/v1',
  'NetworkPolicy',
  'networkpolicies',
);
export const SNAPSHOTS = namespaced<objects.VolumeSnapshot>(SNAPSHOT, 'VolumeSnapshot', 'volumesnapshots');
export const JOBS = namespaced<objects.BatchJob>('batch/v1', 'Job', 'jobs');
export const CRON_JOBS = namespaced<objects.CronJob>('batch/v1', 'CronJob', 'cronjobs');
export const SERVICE_ACCOUNTS = namespaced<objects.KubeObject>('v1', 'ServiceAccount', 'serviceaccounts');
export const ROLES = namespaced<objects.Role>(RBAC, 'Role', 'roles');
export const ROLE_BINDINGS = namespaced<objects.RoleBinding>(RBAC, 'RoleBinding', 'rolebindings');

export const CLUSTER_ROLES = global<objects.Role>(RBAC, 'ClusterRole', 'clusterroles');
export const CLUSTER_ROLE_BINDINGS = global<objects.RoleBinding>(RBAC, 'ClusterRoleBinding', 'clusterrolebindings');
export const VOLUMES = global<objects.Volume>('v1', 'PersistentVolume', 'persistentvolumes');
export const NODES = global<objects.Node>('v1', 'Node', 'nodes');
export const NAMESPACES = global<objects.Namespace>('v1', 'Namespace', 'namespaces');
export const STORAGE_CLASSES = global<objects.StorageClass>(STORAGE, 'StorageClass', 'storageclasses');
export const CSI_NODES = global<objects.CsiNode>(STORAGE, 'CSINode', 'csinodes');
export const CSI_DRIVERS = global<objects.CsiDriver>(STORAGE, 'CSIDriver', 'csidrivers');
export const ATTACHMENTS = global<objects.VolumeAttachment>(STORAGE, 'VolumeAttachment', 'volumeattachments');
export const ATTRIBUTES_CLASSES = global<objects.VolumeAttributesClass>(
  STORAGE,
  'VolumeAttributesClass',
  'volumeattributesclasses',
);
export const SNAPSHOT_CONTENTS = global<objects.KubeObject>(
  SNAPSHOT,
  'VolumeSnapshotContent',
  'volumesnapshotcontents',
);
export const SNAPSHOT_CLASSES = global<objects.VolumeSnapshotClass>(
  SNAPSHOT,
  'VolumeSnapshotClass',
  'volumesnapshotclasses',
);
