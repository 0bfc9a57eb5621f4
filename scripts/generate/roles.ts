import {
  OPTIONAL_PERMISSIONS,
  PERMISSIONS,
  type PermissionGroup,
  type PermissionRule,
} from '../../src/model/permissions.ts';

type Grant = Omit<PermissionRule, 'scope'>;

const grant = (group: string, resource: string, verbs: string): Grant => ({ group, resource, verbs: verbs.split(' ') });

const needs = (...abilities: PermissionGroup[]): Grant[] => abilities.flatMap((ability) => PERMISSIONS[ability]);
const RESTART_EXTRAS = [
  ...OPTIONAL_PERMISSIONS.workloads,
  ...needs('deployment'),
  ...OPTIONAL_PERMISSIONS.checks,
  ...OPTIONAL_PERMISSIONS.restarts,
  ...OPTIONAL_PERMISSIONS.trail,
];
const COPYING = [...needs('operate', 'restart', 'place', 'swap', 'copy'), ...RESTART_EXTRAS];

const OPERATOR_GROUPS = [
  'monitoring.coreos.com',
  'rabbitmq.com',
  'elasticsearch.k8s.elastic.co',
  'logstash.k8s.elastic.co',
  'operator.victoriametrics.com',
  'k8s.mariadb.com',
  'postgres-operator.crunchydata.com',
  'upstream.pgv2.percona.com',
  'acid.zalan.do',
  'clickhouse.altinity.com',
  'clickhouse-keeper.altinity.com',
  'redis.redis.opstreelabs.in',
  'cassandra.datastax.com',
  'scylla.scylladb.com',
  'pxc.percona.com',
  'psmdb.percona.com',
  'infra.yaook.cloud',
  'yaook.cloud',
];

export const ROLES: Record<string, { purpose: string; grants: Grant[] }> = {
  status: {
    purpose: 'status and history. They change nothing.',
    grants: [
      grant('apps', 'statefulsets', 'get list watch'),
      ...['pods', 'persistentvolumeclaims', 'configmaps'].map((resource) => grant('', resource, 'get list watch')),
      ...['nodes', 'persistentvolumes'].map((resource) => grant('', resource, 'get list')),
      grant('apps', 'deployments', 'get list'),
      grant('batch', 'cronjobs', 'list'),
      grant('apps.kruise.io', 'statefulsets', 'list'),
      grant('', 'events', 'list'),
      grant('', 'namespaces', 'list'),
      grant('', 'pods/log', 'get'),
      grant('coordination.k8s.io', 'leases', 'get list'),
      grant('storage.k8s.io', 'storageclasses', 'list'),
      grant('storage.k8s.io', 'csinodes', 'list'),
      grant('snapshot.storage.k8s.io', 'volumesnapshots', 'list'),
    ],
  },
  usage: {
    purpose:
      'The volume usage in status. nodes/proxy gives access to the whole kubelet API: grant it to administrators only.',
    grants: [grant('', 'nodes/proxy', 'get')],
  },
  resize: {
    purpose:
      'resize in place, with restarts if needed. --allow-copy, --allow-shrink and a rebuild need the migrate role.',
    grants: [...needs('operate', 'template', 'restart', 'place'), ...RESTART_EXTRAS, ...OPTIONAL_PERMISSIONS.growth],
  },
  migrate: {
    purpose:
      'migrate, apply, and resize by a copy or a rebuild. It also covers resume and rollback of any operation but a rename.',
    grants: [...COPYING, ...needs('template', 'steer', 'pin', 'modify')],
  },
  relocate: {
    purpose: 'relocate and evacuate, with their resume and rollback. --allow-copy needs the migrate role.',
    grants: [...needs('operate', 'restart', 'place', 'steer', 'pin'), ...RESTART_EXTRAS],
  },
  rename: {
    purpose:
      'rename, with its resume, rollback and cleanup. It can bind any PV to any PVC: grant it to administrators only.',
    grants: [
      ...needs('operate', 'swap', 'place', 'steer', 'template', 'rename-deployment'),
      ...OPTIONAL_PERMISSIONS.checks,
      ...OPTIONAL_PERMISSIONS.trail,
      ...OPTIONAL_PERMISSIONS.workloads,
      grant('policy', 'poddisruptionbudgets', 'list'),
    ],
  },
  snapshot: {
    purpose:
      '--snapshot-first and --strategy snapshot. Grant it with the role of the command; --strategy snapshot needs the migrate role.',
    grants: [...needs('snapshot'), ...OPTIONAL_PERMISSIONS.snapshots],
  },
  cleanup: {
    purpose: 'cleanup. It can delete PVs, their data, and VolumeSnapshots.',
    grants: [
      ...needs('cleanup', 'cleanup-snapshots', 'deployment'),
      ...OPTIONAL_PERMISSIONS.trail,
      grant('', 'configmaps', 'list'),
    ],
  },
  secrets: {
    purpose:
      "Checking that a pod's Secrets have the keys that it needs. It can read every Secret: grant it to administrators only.",
    grants: [grant('', 'secrets', 'get')],
  },
  exec: {
    purpose: "--app and --app-file. Grant it with the command's role. It can run any command in a database's pods.",
    grants: needs('exec'),
  },
  detach: {
    purpose:
      '--detach and the watchdog, in addition to the role of the command. It can start a pod as any ServiceAccount: grant it to administrators only.',
    grants: [
      ...needs('detach', 'host-runner', 'make-namespace'),
      grant('rbac.authorization.k8s.io', 'clusterroles', 'patch'),
    ],
  },
  owners: {
    purpose: 'Reading the resources of operators and GitOps tools, and for --pause-owner and --pause-deployment.',
    grants: [
      ...OPERATOR_GROUPS.map((group) => grant(group, '*', 'get patch')),
      grant('apps', 'deployments', 'get patch'),
      grant('', 'pods', 'list'),
      grant('argoproj.io', 'applications', 'list'),
      grant('kustomize.toolkit.fluxcd.io', 'kustomizations', 'get'),
      grant('helm.toolkit.fluxcd.io', 'helmreleases', 'get'),
    ],
  },
};

const VERB_ORDER = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

export function roleManifest(name: string, { purpose, grants }: (typeof ROLES)[string]): string {
  const rules = [...Map.groupBy(grants, ({ group, resource }) => `${group} ${resource}`)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, same]) => {
      const [group, resource] = key.split(' ');
      const verbs = VERB_ORDER.filter((verb) => same.some((each) => each.verbs.includes(verb)));
      return `  - { apiGroups: ['${group}'], resources: ['${resource}'], verbs: [${verbs.join(', ')}] }`;
    });
  const header = [
    'apiVersion: rbac.authorization.k8s.io/v1',
    'kind: ClusterRole',
    'metadata:',
    `  name: sts-storage-${name}`,
  ];
  return [`# For ${purpose[0]?.toLowerCase()}${purpose.slice(1)}`, ...header, 'rules:', ...rules, ''].join('\n');
}
