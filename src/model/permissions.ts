import { appOf, NONE } from './app-names.ts';
import { namesSource, type Goal, type Settings } from './goal.ts';
import { mayStopPods, volumesOf, type Plan } from './plan.ts';
import type { RenameTarget } from './rename.ts';
import { addedTemplates } from './set-fields.ts';
import { TRAITS } from './volume-methods.ts';
import { SNAPSHOT_GROUP } from './volume-snapshots.ts';
import { kindOf } from './workload.ts';

export interface PermissionRule {
  group: string;
  resource: string;
  verbs: string[];
  scope: 'namespace' | 'cluster';
  /** Only the objects with these names. */
  names?: string[];
}

const rule =
  (scope: PermissionRule['scope']) =>
  (resource: string, verbs: string, group = ''): PermissionRule => ({
    group,
    resource,
    verbs: verbs.split(' '),
    scope,
  });
export const [here, everywhere] = [rule('namespace'), rule('cluster')];
const STORAGE = 'storage.k8s.io';
export const RBAC = 'rbac.authorization.k8s.io';

/** The permissions that each part of a plan needs. The roles in plugin/rbac are generated from this. */
export const PERMISSIONS = {
  operate: [
    here('statefulsets', 'get list watch', 'apps'),
    here('pods', 'get list watch patch'),
    here('persistentvolumeclaims', 'get list watch patch'),
    here('events', 'list'),
    here('configmaps', 'get create update'),
    here('leases', 'get create update patch delete', 'coordination.k8s.io'),
  ],
  /** For `deployment/NAME`. A Deployment is never changed. */
  deployment: [here('deployments', 'get list watch', 'apps')],
  template: [here('statefulsets', 'create delete patch', 'apps')],
  restart: [
    here('pods/eviction', 'create'),
    here('poddisruptionbudgets', 'list', 'policy'),
    everywhere('nodes', 'get list'),
    everywhere('persistentvolumes', 'get list'),
    everywhere('volumeattachments', 'get', STORAGE),
  ],
  place: [
    everywhere('nodes', 'get list'),
    everywhere('pods', 'list'),
    everywhere('persistentvolumeclaims', 'list'),
    everywhere('persistentvolumes', 'get list'),
    everywhere('storageclasses', 'get list', STORAGE),
    everywhere('csinodes', 'list', STORAGE),
  ],
  /** To stop, start, create and remove a Deployment for `rename`. */
  'rename-deployment': [here('deployments', 'get list watch create patch delete', 'apps')],
  steer: [here('pods', 'create delete')],
  cordon: [everywhere('nodes', 'patch')],
  pin: [here('statefulsets', 'patch', 'apps')],
  swap: [here('persistentvolumeclaims', 'create delete'), everywhere('persistentvolumes', 'get list patch')],
  copy: [
    here('pods', 'create delete'),
    here('pods/log', 'get'),
    here('secrets', 'create delete'),
    here('networkpolicies', 'get create delete', 'networking.k8s.io'),
  ],
  snapshot: [
    here('volumesnapshots', 'get list create delete', SNAPSHOT_GROUP),
    everywhere('volumesnapshotclasses', 'list', SNAPSHOT_GROUP),
  ],
  'cleanup-snapshots': [here('volumesnapshots', 'get list delete', SNAPSHOT_GROUP)],
  modify: [everywhere('volumeattributesclasses', 'list', STORAGE)],
  cleanup: [
    here('statefulsets', 'get list', 'apps'),
    here('pods', 'get list'),
    here('persistentvolumeclaims', 'get list delete'),
    here('configmaps', 'get'),
    here('leases', 'get create update patch delete', 'coordination.k8s.io'),
    everywhere('persistentvolumes', 'get list patch'),
  ],
  /** Opening a WebSocket needs `get`, and from Kubernetes 1.35 also `create`. */
  exec: [here('pods/exec', 'get create')],
  stop: [here('leases', 'get patch', 'coordination.k8s.io'), here('configmaps', 'get')],
  /** In each namespace that a runner works in. */
  detach: [
    here('configmaps', 'get list create patch'),
    here('roles', 'create', RBAC),
    here('rolebindings', 'create', RBAC),
  ],
  /** In the runner's own namespace. */
  'host-runner': [
    everywhere('clusterroles', 'get list create delete', RBAC),
    everywhere('clusterrolebindings', 'create', RBAC),
    here('roles', 'create', RBAC),
    here('rolebindings', 'create', RBAC),
    here('serviceaccounts', 'create'),
    here('secrets', 'create'),
    here('configmaps', 'get create patch'),
    here('jobs', 'create', 'batch'),
    here('pods', 'get list'),
    here('leases', 'get create update patch delete', 'coordination.k8s.io'),
  ],
  'make-namespace': [everywhere('namespaces', 'create')],
} satisfies Record<string, PermissionRule[]>;

/** Optional permissions: a command uses them if it has them, and still works if it doesn't. */
export const OPTIONAL_PERMISSIONS = {
  checks: [
    here('configmaps', 'list'),
    everywhere('csidrivers', 'list', STORAGE),
    here('limitranges', 'list'),
    here('resourcequotas', 'list'),
    here('services', 'list'),
    everywhere('namespaces', 'get list'),
    everywhere('nodes', 'get list'),
    everywhere('persistentvolumes', 'get'),
    everywhere('volumesnapshotclasses', 'list', SNAPSHOT_GROUP),
    everywhere('storageclasses', 'get list', STORAGE),
    everywhere('volumeattributesclasses', 'list', STORAGE),
  ],
  /** To find other workloads that mount a PVC by `claimName`: before it is replaced, and to say what a fleet leaves out. */
  workloads: [here('deployments', 'list', 'apps'), here('cronjobs', 'list', 'batch')],
  /** To protect nodes from autoscalers, to keep a replica on its node, and to start a pod that OrderedReady blocks. */
  restarts: [everywhere('nodes', 'patch'), here('pods', 'create delete'), here('pods/binding', 'create')],
  /** The movers of a prepared copy must be deleted before their disk can be expanded offline. */
  growth: [here('pods', 'delete')],
  /** To make the CSI snapshotter check whether a snapshot is ready, without its back-off. */
  snapshots: [everywhere('volumesnapshotcontents', 'patch', SNAPSHOT_GROUP)],
  trail: [here('events', 'list create'), here('configmaps', 'get create update')],
} satisfies Record<string, PermissionRule[]>;

export type PermissionGroup = keyof typeof PERMISSIONS;

const TO_RENAME = {
  statefulset: ['template', 'steer'],
  deployment: ['rename-deployment', 'steer'],
  pvc: [],
} as const;

/** What a rename needs, in each of its namespaces. */
export const renamePermissionGroups = (ends: RenameTarget[]): PermissionGroup[] => [
  'operate',
  'swap',
  ...new Set(ends.flatMap(({ name }) => TO_RENAME[kindOf(name)])),
];

/** What is needed to read this workload, beyond the permissions for a StatefulSet. */
export const groupsToRead = (name = ''): PermissionGroup[] => (kindOf(name) === 'deployment' ? ['deployment'] : []);

export function permissionGroupsFor(plan: Plan, settings: Partial<Settings>): PermissionGroup[] {
  if (plan.rename) return renamePermissionGroups([plan.rename.from, plan.rename.to]);
  const volumes = volumesOf(plan);
  const moves = plan.replicas.some(({ to }) => to);
  const restarts = mayStopPods(plan, settings);
  const isDeployment = kindOf(plan.name) === 'deployment';
  const change = plan.template?.set;
  const addsVolumes = change && (change.renames !== undefined || addedTemplates(change).length > 0);
  const needed: Partial<Record<PermissionGroup, unknown>> = {
    operate: true,
    deployment: isDeployment,
    template: plan.template,
    restart: restarts,
    exec: restarts && (settings.appFile ?? appOf(plan, settings) !== NONE),
    place: moves,
    // The controller may not be able to create the next pod, or its new PVCs.
    // A Deployment is held with a pod of ours.
    steer: moves || addsVolumes || (restarts && isDeployment),
    swap: addsVolumes,
    cordon: plan.cordons ?? (moves && plan.command === 'evacuate'),
    pin: plan.pin,
    snapshot: plan.backups,
  };
  const forVolumes: PermissionGroup[] = volumes.flatMap(({ action }) => TRAITS[action].abilities);
  return (Object.keys(PERMISSIONS) as PermissionGroup[]).filter(
    (ability) => needed[ability] || forVolumes.includes(ability),
  );
}

/** Guesses the permissions that a goal needs, for a user who may read too little for a plan to be made. */
export function likelyPermissionGroups(goal: Goal): PermissionGroup[] {
  const { command, where, volumes = [], claimsOnly, strategy } = goal;
  // A manifest states every field, whether or not it changes.
  if (command === 'apply') return ['operate', 'template'];
  const replaces = volumes.some(({ storageClass, accessMode }) => (storageClass ?? accessMode) !== undefined);
  const abilities: PermissionGroup[] = ['operate'];
  if ((volumes.some(({ size }) => size) || replaces) && !claimsOnly) abilities.push('template');
  if (command !== 'resize') abilities.push('restart');
  if (where) abilities.push('steer');
  if (command === 'evacuate' || (where && namesSource(where))) abilities.push('cordon');
  const method = TRAITS[strategy].staged ? TRAITS[strategy] : TRAITS.copy;
  if (replaces) abilities.push(...method.abilities.filter((ability) => ability !== 'place'));
  return abilities;
}
